/* live_object.h - the model's types for the sampled allocations that are still alive. */
#pragma once

#include "trace/frame.h"

struct live_object {
	uint64_t address, next_address; /* The latter is 0 until the open collection reports it. */
	uint64_t bytes;			/* how much this sample stands for */
	uint64_t time;
	uint32_t tid;
	uint32_t old_since; /* the first collection that began with it in generation 2, or 0 */
	bool has_survived;
	const char *type;
	uint32_t depth;
	const struct location *frames[];
};

typedef VEC(struct live_object *) live_object_list;

struct heap_region {
	uint64_t start, end;
	uint8_t generation;
};

struct open_collection {
	uint32_t number, generation;
	bool is_open, has_regions, is_prepared;
	bool is_concurrent;	    /* The threads have run since it began. */
	live_object_list condemned; /* by address */
};

/* A zeroed struct is empty. live_heap.c sets all members. */
struct live_heap {
	live_object_list young, old;
	struct open_collection foreground, background;
	VEC(struct heap_region) regions;
	struct open_collection *describing; /* the collection whose regions are coming, or NULL */
	bool is_followed;		    /* The runtime has said where its generations are. */
	bool is_off;			    /* A collection has passed without that. */
	uint64_t discarded_at; /* when loss or the limit last made us drop objects, or 0 */
	uint64_t last_full_collection;
};
