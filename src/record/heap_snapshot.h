/*
 * heap_snapshot.h - make a runtime walk its heap, and pass the walk's events to a sink.
 *
 * The runtime stops all its threads for the walk, and keeps the events in its own memory until they
 * have been read. docs/memory.md has the figures behind the estimates.
 */
#pragma once

#include "kernel/memory_room.h"
#include "record/target.h"
#include "trace/record.h"

/* What a snapshot is expected to cost the target. */
struct heap_estimate {
	uint64_t pause_ns, extra_bytes;
	struct memory_room room;
	uint64_t allowed_bytes; /* the part of the room that the snapshot may take */
};

struct heap_snapshot_params {
	const struct target *target;
	uint64_t buffer_bytes; /* Past this, the runtime drops events. 0 stands for no limit. */
	int stop_fd;	       /* The snapshot is given up once this is readable. */
	struct tables *tables;
	struct sink *sink;
};

/* It reads only /proc and the cgroup's files. */
struct heap_estimate heap_snapshot_estimate(pid_t pid);

/* This forks, so call it before starting threads. */
struct error *heap_snapshot_take(const struct heap_snapshot_params *params);
