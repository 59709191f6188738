/*
 * shared_memory.h - the memory through which dntrace talks to its profiler library.
 *
 * It is a memfd. An attached library creates it, and dntrace opens it through /proc/PID/fd, so no
 * socket or file is needed. For a command, dntrace creates it, and all the command's processes
 * count into it. dntrace holds a POSIX lock on it for as long as it wants probes. The kernel drops
 * that lock however dntrace ends, and the library then reverts the methods.
 *
 * A library stays in its process for good, and later releases of dntrace will meet it. So any
 * change here needs a new PROBES_VERSION. Neither side trusts what the other has written.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"

#define PROBES_VERSION 1
#define OLDEST_PROBED_RUNTIME 8
#define PROBES_CLASS_ID                                         \
	{                                                       \
		0x646e7472, 0x6163, 0x4065,                     \
		{                                               \
			0x80, 'p', 'r', 'o', 'b', 'e', 's', '!' \
		}                                               \
	}
#define PROBES_MEMORY_NAME "dntrace-probes"
/* In a command's environment, this is the path of the memory that dntrace has created. */
#define PROBES_MEMORY_VARIABLE "DNTRACE_PROBES"

#define MAX_PROBED_METHODS 20000
#define MAX_PATTERN_BYTES 16384
#define MAX_SLOW_CALLS_PER_SECOND 1000
/* The first few methods have counters for each of this many groups of CPUs, to spare their caches.
 */
#define COUNTER_SHARDS 16
#define SHARDED_METHODS 64

/* Each power of two of nanoseconds is split into 2^LATENCY_BITS buckets, up to about 20 hours. */
#define LATENCY_BITS 5
#define LATENCY_BUCKETS ((46 - LATENCY_BITS + 1) << LATENCY_BITS)

struct probe_counters {
	_Alignas(CACHE_LINE) _Atomic uint64_t entered;
	_Atomic uint64_t exceptions, total_ns, max_ns, slow_calls, unreported_slow_calls;
	_Atomic uint64_t buckets[LATENCY_BUCKETS];
};

/* The strings are offsets into `text`, where 0 is "". The runtime spells them as in its events. */
struct probed_method {
	uint32_t assembly, type, name, signature;
	_Atomic uint32_t refusal; /* why it has no probes, or 0 */
	uint8_t returns_early; /* It returns a task or an iterator, whose work may go on afterwards.
				*/
	_Atomic uint8_t is_described;
};

struct probes_memory {
	uint32_t version;

	/*
	 * dntrace raises `request`, to an odd number for "add probes" and an even one for "revert",
	 * and wakes it as a futex. The library copies it to `answered` when that is done.
	 */
	_Atomic uint32_t request, answered;
	_Atomic uint32_t processes; /* how many have taken the request */

	/* Each request to add probes starts with zeroes from here on, but for the settings. */
	uint64_t slower_than;		  /* in ns; 0 if slow calls are not to be reported */
	char patterns[MAX_PATTERN_BYTES]; /* strings, the last of which is empty */

	_Atomic uint32_t method_count; /* It may exceed MAX_PROBED_METHODS, by the number of those
					  left out. */
	_Atomic uint32_t
		missed_inliners; /* callers that have inlined a method, and cannot be recompiled */
	_Atomic uint32_t text_size;
	_Atomic uint32_t failure; /* the text of an error that concerns all methods, or 0 */
	struct probed_method methods[MAX_PROBED_METHODS];
	char text[16 * MIB];
	struct probe_counters counters[SHARDED_METHODS * (COUNTER_SHARDS - 1) + MAX_PROBED_METHODS];
};

static inline uint32_t probes_shard_count(uint32_t method)
{
	return method < SHARDED_METHODS ? COUNTER_SHARDS : 1;
}

/* Returns the index in `counters` of the method's first shard. */
static inline uint32_t probes_first_shard(uint32_t method)
{
	return method + MIN(method, SHARDED_METHODS) * (COUNTER_SHARDS - 1);
}

static inline uint32_t latency_bucket(uint64_t ns)
{
	int shift = MAX(63 - __builtin_clzl(ns | 1) - LATENCY_BITS, 0);

	return MIN((shift << LATENCY_BITS) + (ns >> shift), LATENCY_BUCKETS - 1);
}

/* Returns the shortest duration that falls into `bucket`. */
static inline uint64_t latency_bucket_start(uint32_t bucket)
{
	uint32_t shift = MAX(bucket >> LATENCY_BITS, 1) - 1;

	return (uint64_t)(bucket - (shift << LATENCY_BITS)) << shift;
}
