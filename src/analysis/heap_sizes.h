/* heap_sizes.h - the size of each heap after each collection. */
#pragma once

#include "clr/events.h"
#include "model/entities.h"

struct heap_size {
	const struct process *process;
	uint64_t time;
	uint32_t number, generation;
	uint64_t sizes[HEAP_PARTS];
	uint64_t promoted, free_bytes;
};

/* A zeroed struct is empty. */
struct heap_sizes {
	VEC(struct heap_size) list;
	VEC(struct heap_size) pending; /* by process index: what is known of its next one */
};

/* Memory that keeps surviving full collections. */
struct heap_growth {
	const struct heap_size *first, *last; /* NULL if there is none */
	size_t collections;
};

void heap_sizes_add(struct heap_sizes *sizes, const struct process *process, uint64_t time,
		    const struct clr_event *event);
/* Returns the bytes that the objects take. */
uint64_t heap_size_used(const struct heap_size *size);
/* docs/memory.md has the rule. */
struct heap_growth heap_sizes_growth(const struct heap_sizes *sizes, const struct process *process);
void heap_sizes_deinit(struct heap_sizes *sizes);
