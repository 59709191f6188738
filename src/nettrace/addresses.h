/*
 * addresses.h - give frames the made-up addresses that a file's stacks hold, and declare each one's
 * module, function and line before its first use. docs/trace-format.md has the layout.
 */
#pragma once

#include "nettrace/derived.h"

/* A zeroed struct is empty. */
struct addresses {
	VEC(struct module_addresses) modules;	  /* by module index */
	VEC(struct function_addresses) functions; /* by function index */
	VEC(uint64_t) locations;		  /* by location index; 0 until it is declared */
	VEC(bool) has_pdb, has_document;	  /* by their indices */
	struct map processes;
	uint64_t next_id;
	VEC(uint64_t) stack;
};

struct module_addresses {
	bool is_declared;
	uint32_t spans; /* how many of the upper half's are taken */
};

struct function_addresses {
	uint64_t own;
	uint64_t span; /* where its locations are, if it has a name; 0 until one needs it */
	uint32_t used; /* how many addresses of the span are taken, beside the first */
};

/* Returns the id of `stack` in the process of `at`, or 0 if it is empty. `out` must have no
 * payload. */
uint32_t addresses_stack_id(struct addresses *addresses, struct derived *out, struct stack stack,
			    const struct record *at);
void addresses_forget_process(struct addresses *addresses, uint32_t pid);
void addresses_deinit(struct addresses *addresses);
