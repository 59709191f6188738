#include "kernel/symbol_query.h"

#include <sys/mman.h>

#include "base/log.h"
#include "base/text.h"
#include "kernel/bpf.h"

struct exchange {
	uint64_t address;
	char name[KIB];
};

struct symbol_query {
	int program;
	struct exchange *shared;
};

static int load_program(int shared)
{
	auto_close int format = bpf_new_constant("%ps", sizeof("%ps"));
	struct bpf_program p = { 0 };

	bpf_load_address(&p, R1, shared, offsetof(struct exchange, name));
	bpf_compute(&p, BPF_MOV, R2, sizeof(((struct exchange *)NULL)->name));
	bpf_load_address(&p, R3, format, 0);
	bpf_load_address(&p, R4, shared, offsetof(struct exchange, address));
	bpf_compute(&p, BPF_MOV, R5, sizeof(uint64_t));
	bpf_call(&p, BPF_FUNC_snprintf);
	return bpf_finish(&p, BPF_PROG_TYPE_RAW_TRACEPOINT, 0);
}

struct symbol_query *symbol_query_open(void)
{
	auto_close int map =
		bpf_new_map(BPF_MAP_TYPE_ARRAY, sizeof(struct exchange), 1, BPF_F_MMAPABLE);
	struct symbol_query query = { load_program(map), MAP_FAILED };

	if (query.program >= 0 && bpf_run(query.program))
		query.shared = mmap(NULL, sizeof(*query.shared), PROT_READ | PROT_WRITE, MAP_SHARED,
				    map, 0);
	if (query.shared != MAP_FAILED)
		return memcpy(xmalloc(sizeof(query)), &query, sizeof(query));
	log_debug(DEBUG_PERF, "BPF cannot name the kernel's functions: %m");
	close_if_open(&query.program);
	return NULL;
}

const char *symbol_query_run(struct symbol_query *query, uint64_t address)
{
	char *name = query->shared->name;

	query->shared->address = address;
	*name = '\0';
	/* Where the kernel has no name, it prints the address, which must not get into a trace. */
	return bpf_run(query->program) && *name && !text_starts(name, "0x") ? name : NULL;
}

void symbol_query_close(struct symbol_query *query)
{
	if (!query)
		return;
	munmap(query->shared, sizeof(*query->shared));
	close(query->program);
	free(query);
}
