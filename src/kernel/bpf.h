/*
 * bpf.h - assemble and load the few dozen instructions of our BPF programs.
 *
 * They read no kernel structure, so they need neither a compiler nor the kernel's type information.
 */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"

/* A zeroed struct is an empty program. */
struct bpf_program {
	VEC(struct bpf_insn) code;
	VEC(size_t) exits; /* the jumps that bpf_finish() has yet to aim */
};

enum { R0, R1, R2, R3, R4, R5, R6, R7, R8, R9, FRAME };

/* `op` is one such as BPF_MOV or BPF_ADD. The first takes a number, and the second a register. */
void bpf_compute(struct bpf_program *p, uint8_t op, int to, int32_t number);
void bpf_combine(struct bpf_program *p, uint8_t op, int to, int from);
/* These two move 64 bits. */
void bpf_load(struct bpf_program *p, int to, int base, int16_t offset);
void bpf_store(struct bpf_program *p, int base, int16_t offset, int from);
/* Stores after all earlier stores and before all later ones. `from` loses its value. */
void bpf_publish(struct bpf_program *p, int base, int16_t offset, int from);
void bpf_call(struct bpf_program *p, enum bpf_func_id helper);
void bpf_load_map(struct bpf_program *p, int to, int map);
/* Gives an address within the value of an array that has one entry. */
void bpf_load_address(struct bpf_program *p, int to, int map, size_t offset);
/* Jumps if `left` compares so with `right`, to the bpf_land() that is given the result. */
size_t bpf_jump(struct bpf_program *p, uint8_t op, int left, int right);
size_t bpf_jump_on_number(struct bpf_program *p, uint8_t op, int left, int32_t number);
void bpf_land(struct bpf_program *p, size_t jump);
/* Makes a jump end the program, with the result 0. */
void bpf_exit_by(struct bpf_program *p, size_t jump);

/* These return a descriptor, or -1 with errno set. bpf_finish() frees the program. */
int bpf_finish(struct bpf_program *p, enum bpf_prog_type type, int32_t result);
int bpf_new_map(enum bpf_map_type type, uint32_t value_size, uint32_t entries, uint32_t flags);
int bpf_attach_raw_tracepoint(int program, const char *name);
/* Returns an array whose one entry is these bytes, and can never change. */
int bpf_new_constant(const void *bytes, uint32_t size);
bool bpf_map_set(int map, uint32_t key, const void *value);
/* Runs a program once, in this thread. */
bool bpf_run(int program);
