/* perf_source.h - describe one perf event to open, and parse the records that it writes. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "trace/raw_stack.h"
#include "trace/schema.h"

enum source_kind {
	SOURCE_TASKS, /* mappings, names, and the start and end of threads */
	SOURCE_SWITCHES,
	SOURCE_SWITCH_STACKS,
	SOURCE_WAKEUPS,
	SOURCE_HOST_IDS, /* Pairs the host's thread ids, which tracepoints use, with ours. */
	SOURCE_CPU,
	SOURCE_COUNTER,
	SOURCE_TRACEPOINT,
	SOURCE_USER_EVENTS,
};

/* Each class has its own ring on every CPU, so that a flood in one loses nothing in the others. */
enum ring_class {
	RING_TASKS,
	RING_SWITCHES,
	RING_WAKEUPS,
	RING_SAMPLES,
	RING_SWITCH_STACKS,
	RING_EVENTS,
	RING_PLAIN_EVENTS,
	RING_CLASSES,
};

struct perf_source {
	enum source_kind kind;
	char *name;
	uint32_t type; /* `type` and `config` are as in perf_event_attr. */
	uint64_t config;
	uint64_t period;    /* The counts per sample, if `frequency` is 0. */
	uint32_t frequency; /* The samples per second, or 0. */
	const char *filter; /* A filter on a tracepoint's fields, or NULL. */
	bool stacks;
	uint32_t copy_size; /* The bytes of user stack to copy with each sample. */
	bool reservations;  /* SOURCE_TASKS also reports KERNEL_RESERVATION. */
	bool user_only;	    /* Exclude the kernel, as an unprivileged user must. */
	bool cpu_wide;	  /* Open it for each CPU, not each thread; the consumer filters by pid. */
	bool is_filtered; /* target_filter.h has adopted it. */

	/* The source's creator sets these for the consumer of its events; kernel/ ignores them. */
	const struct schema *schema;
	const char *provider;
};

enum kernel_event_type {
	KERNEL_SAMPLE,
	KERNEL_MAPPING,
	KERNEL_RESERVATION, /* A runtime reserved part of its memfd for code or data. */
	KERNEL_NAME,
	KERNEL_EXEC,
	KERNEL_FORK,
	KERNEL_EXIT,
	KERNEL_SWITCH_IN,
	KERNEL_SWITCH_OUT,
	KERNEL_WAKEUP, /* The wake-up filter makes these from samples of SOURCE_WAKEUPS. */
	KERNEL_LOST,
	KERNEL_THROTTLE,
	KERNEL_LONG_WAIT, /* The thread has been off the CPU for a while, and its stack was not
			     copied. */
};

struct kernel_event {
	enum kernel_event_type type;
	uint32_t pid, tid, cpu;
	uint64_t time;
	const struct perf_source *source;
	bool in_ring; /* The bytes that the event points to stay valid until perf_reclaim(). */
	union {
		uint64_t count; /* a sample's period, or the number lost */
		struct {
			uint32_t pid, tid;
		} parent;
		bool preempted;
		struct {
			uint32_t pid, tid;
		} waker;
		struct {
			uint64_t start, end, offset, inode;
		} mapping;
	};
	struct cursor data; /* a tracepoint's raw record, or a path or name with its NUL */
	struct raw_stack stack;
};

/* A KERNEL_LOST event has only `count`, `time`, and a `source` that uses the overflowed ring. */
typedef void kernel_event_handler(void *context, struct kernel_event *event);

enum ring_class perf_source_ring(const struct perf_source *source);

/* The kernel counts only whole batches of such a source as lost. switch_log.h counts the switches.
 */
static inline bool perf_source_is_batched(const struct perf_source *source)
{
	return source->is_filtered && source->kind == SOURCE_SWITCHES;
}

/* Returns the name of what a trace loses when a ring of this class overflows. */
const char *ring_class_name(enum ring_class class);
void perf_source_attributes(const struct perf_source *source, struct perf_event_attr *attr);

/* Sets `type` and `config` for one of perf's hardware, cache, raw or software event names. */
bool perf_source_set_counter(struct perf_source *source, const char *name);

/* Returns the id of the perf event that wrote `record`, which starts with its header. */
uint64_t kernel_event_id(struct cursor record);
/* Returns false if the record is malformed or of no interest. `ret` points into the record. */
bool kernel_event_parse(struct cursor record, const struct perf_source *source,
			struct kernel_event *ret);
/* Returns the number of bytes that `event` points to. */
size_t kernel_event_extent(const struct kernel_event *event);
/* Copies the bytes that `event` points to into the 8-aligned `storage`, and points it there. */
void kernel_event_move(struct kernel_event *event, void *storage);

typedef VEC(struct perf_source) perf_source_list;
