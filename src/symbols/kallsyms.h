/* kallsyms.h - names for kernel addresses. */
#pragma once

#include "trace/frame.h"

struct kernel_symbol {
	uint64_t start;
	uint32_t name;	/* the name's offset in `names`; the module's name follows it */
	uint32_t frame; /* its index in `frames` plus 1, or 0 until it is looked up */
};

/* Starts out zeroed, and loads /proc/kallsyms on first use, unless it has been given `ask`. */
struct kallsyms {
	/* It returns "NAME", "NAME [MODULE]" or NULL. */
	const char *(*ask)(void *context, uint64_t address);
	void *context;
	struct map answers; /* from an address to its frame */
	bool loaded;
	VEC(struct kernel_symbol) symbols;
	struct buf names;
	location_list frames;
	struct recent_address {
		uint64_t address;
		const struct location *frame;
	} recent[1021];
};

/* Returns the frame for a kernel address. It has no name if the kernel hides its addresses. */
const struct location *kallsyms_frame(struct kallsyms *table, struct frames *frames,
				      uint64_t address);
void kallsyms_deinit(struct kallsyms *table);
/* Returns true if the kernel shows us its addresses. */
bool kallsyms_are_visible(void);
