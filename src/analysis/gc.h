/* gc.h - collections, the pauses that they cause, and what the collecting threads did meanwhile. */
#pragma once

#include "analysis/threads.h"

#define GENERATIONS 3

struct gc_pause {
	uint32_t pid, tid;
	uint64_t start, end; /* from the request to stop the threads until they are let go */
	uint64_t suspend_ns; /* until the last of them had stopped */
	uint32_t number, generation, reason;
	uint8_t started[GENERATIONS]; /* collections that began in it; a background one has two
					 pauses */
	bool background;
	uint32_t gc_threads;
	uint64_t gc_thread_ns[FIRST_BLOCKED_STATE + 1]; /* running, runnable, blocked */
	uint64_t budget; /* the bytes that may be allocated before the next one */
};

/* Start it zeroed but for the first two members. */
struct gc {
	void (*on_pause)(void *context, const struct gc_pause *pause);
	void *context;
	struct map processes;
};

void gc_add(struct gc *gc, const struct threads *threads, const struct record *record);
void gc_deinit(struct gc *gc);
const char *gc_reason_name(uint32_t reason);
bool gc_reason_is_allocation(uint32_t reason);
bool gc_reason_is_large_object(uint32_t reason);
bool gc_reason_is_induced(uint32_t reason);
