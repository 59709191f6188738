#include "kernel/bpf.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

static size_t put(struct bpf_program *p, uint8_t code, int to, int from, int16_t offset,
		  int32_t number)
{
	vec_push(&p->code, (struct bpf_insn){ code, to, from, offset, number });
	return p->code.len - 1;
}

void bpf_compute(struct bpf_program *p, uint8_t op, int to, int32_t number)
{
	put(p, BPF_ALU64 | op, to, 0, 0, number);
}

void bpf_combine(struct bpf_program *p, uint8_t op, int to, int from)
{
	put(p, BPF_ALU64 | op | BPF_X, to, from, 0, 0);
}

void bpf_load(struct bpf_program *p, int to, int base, int16_t offset)
{
	put(p, BPF_LDX | BPF_MEM | BPF_DW, to, base, offset, 0);
}

void bpf_store(struct bpf_program *p, int base, int16_t offset, int from)
{
	put(p, BPF_STX | BPF_MEM | BPF_DW, base, from, offset, 0);
}

void bpf_publish(struct bpf_program *p, int base, int16_t offset, int from)
{
	put(p, BPF_STX | BPF_ATOMIC | BPF_DW, base, from, offset, BPF_XCHG);
}

void bpf_call(struct bpf_program *p, enum bpf_func_id helper)
{
	put(p, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

void bpf_load_map(struct bpf_program *p, int to, int map)
{
	put(p, BPF_DW, to, BPF_PSEUDO_MAP_FD, 0, map);
	put(p, 0, 0, 0, 0, 0);
}

void bpf_load_address(struct bpf_program *p, int to, int map, size_t offset)
{
	put(p, BPF_DW, to, BPF_PSEUDO_MAP_VALUE, 0, map);
	put(p, 0, 0, 0, 0, (int32_t)offset);
}

size_t bpf_jump(struct bpf_program *p, uint8_t op, int left, int right)
{
	return put(p, BPF_JMP | op | BPF_X, left, right, 0, 0);
}

size_t bpf_jump_on_number(struct bpf_program *p, uint8_t op, int left, int32_t number)
{
	return put(p, BPF_JMP | op, left, 0, 0, number);
}

void bpf_land(struct bpf_program *p, size_t jump)
{
	p->code.at[jump].off = (int16_t)(p->code.len - jump - 1);
}

void bpf_exit_by(struct bpf_program *p, size_t jump)
{
	vec_push(&p->exits, jump);
}

static void put_return(struct bpf_program *p, int32_t result)
{
	bpf_compute(p, BPF_MOV, R0, result);
	put(p, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

int bpf_finish(struct bpf_program *p, enum bpf_prog_type type, int32_t result)
{
	union bpf_attr attr;

	put_return(p, result);
	vec_each(jump, &p->exits)
		bpf_land(p, *jump);
	put_return(p, 0);
	memset(&attr, 0, sizeof(attr));
	attr.prog_type = type;
	attr.insn_cnt = p->code.len;
	attr.insns = (uintptr_t)p->code.at;
	attr.license = (uintptr_t) "Dual MIT/GPL";
	memcpy(attr.prog_name, "dntrace", sizeof("dntrace"));

	int fd = bpf(BPF_PROG_LOAD, &attr), errnum = errno;

	vec_free(&p->code);
	vec_free(&p->exits);
	errno = errnum;
	return fd;
}

int bpf_new_map(enum bpf_map_type type, uint32_t value_size, uint32_t entries, uint32_t flags)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.map_type = type;
	attr.key_size = sizeof(uint32_t);
	attr.value_size = value_size;
	attr.max_entries = entries;
	attr.map_flags = flags;
	return bpf(BPF_MAP_CREATE, &attr);
}

int bpf_attach_raw_tracepoint(int program, const char *name)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.raw_tracepoint.name = (uintptr_t)name;
	attr.raw_tracepoint.prog_fd = program;
	return bpf(BPF_RAW_TRACEPOINT_OPEN, &attr);
}

bool bpf_map_set(int map, uint32_t key, const void *value)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.map_fd = map;
	attr.key = (uintptr_t)&key;
	attr.value = (uintptr_t)value;
	return bpf(BPF_MAP_UPDATE_ELEM, &attr) == 0;
}

int bpf_new_constant(const void *bytes, uint32_t size)
{
	int map = bpf_new_map(BPF_MAP_TYPE_ARRAY, size, 1, BPF_F_RDONLY_PROG);
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.map_fd = map;
	if (!bpf_map_set(map, 0, bytes) || bpf(BPF_MAP_FREEZE, &attr) < 0)
		close_if_open(&map);
	return map;
}

bool bpf_run(int program)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.test.prog_fd = program;
	return bpf(BPF_PROG_TEST_RUN, &attr) == 0;
}
