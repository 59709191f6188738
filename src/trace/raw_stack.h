/* raw_stack.h - what the kernel knows of a thread's stack at one moment, before any unwinding. */
#pragma once

#include "base/alloc.h"
#include "base/cursor.h"

/*
 * Under overload, stack copies are shortened to this many bytes. That is enough to unwind out of a
 * leaf function, and then continue with the kernel's frame-pointer chain.
 */
#define SHORT_COPY 256

struct address_list {
	const uint64_t *at; /* leaf first */
	uint32_t len;
};

struct raw_stack {
	struct address_list kernel;
	struct address_list user; /* the instruction pointer, then the frame-pointer chain */
	bool has_registers;	  /* false for a thread that has left user space for good */
	/* True for a waiting thread's stack from /proc, which gives no other registers. */
	bool only_ip_and_sp;
	uint64_t ip, sp, fp;
	uint64_t link;	      /* arm64 only */
	uint64_t general[16]; /* x86-64 only, by DWARF number */
	struct cursor copy;   /* of the user stack, from `sp` up */
};

/* Returns the number of bytes that `stack` borrows. */
static inline size_t raw_stack_extent(const struct raw_stack *stack)
{
	return (stack->kernel.len + stack->user.len) * sizeof(uint64_t) + stack->copy.len;
}

/*
 * Copies the borrowed bytes to `storage`, which must be aligned to 8, and points `stack` at the
 * copy. Returns the end of the copy.
 */
static inline void *raw_stack_move(struct raw_stack *stack, void *storage)
{
	uint8_t *at = storage;

	stack->kernel.at = move_bytes(&at, stack->kernel.at, stack->kernel.len * sizeof(uint64_t));
	stack->user.at = move_bytes(&at, stack->user.at, stack->user.len * sizeof(uint64_t));
	stack->copy.data = move_bytes(&at, stack->copy.data, stack->copy.len);
	return at;
}
