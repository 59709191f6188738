/*
 * process_memory.h - read the code that a runtime has generated, without stopping or tracing it.
 *
 * /proc/PID/mem has all of it, but needs ptrace permission and is gone once the process exits. With
 * W^X on, the default, the runtime keeps code and its headers in a memfd, which has neither
 * drawback.
 */
#pragma once

#include "base/proc.h"

#define JIT_MEMFD "/memfd:doublemapper"

struct memfd_view {
	uint64_t start, end, offset;
};

struct process_memory {
	pid_t pid;
	int mem, memfd;
	VEC(struct memfd_view) views;
	uint64_t refreshed_at;
};

void process_memory_open(struct process_memory *memory, pid_t pid);
void process_memory_close(struct process_memory *memory);
bool process_memory_read(struct process_memory *memory, uint64_t address, void *out, size_t len);
/*
 * These two keep the memfd's views up to date, so that code can be read after the process exits.
 * The first takes the address of newly mapped code, and the second a view that perf has reported.
 */
void process_memory_note_code(struct process_memory *memory, uint64_t address);
void process_memory_add_view(struct process_memory *memory, struct memfd_view view);
