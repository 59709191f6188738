/* perf_source.h - one thing to ask the kernel for, and the events that come of it. */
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
	SOURCE_HOST_IDS, /* tells the ids that tracepoints use from those of our pid namespace */
	SOURCE_CPU,
	SOURCE_COUNTER,
	SOURCE_TRACEPOINT,
	SOURCE_USER_EVENTS,
};

/* Each has its own ring on every CPU, so that a flood in one costs the others nothing. */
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
	uint32_t type; /* as in perf_event_attr */
	uint64_t config;
	uint64_t period;    /* one sample for this many counts, */
	uint32_t frequency; /* unless this many a second are asked for */
	const char *filter; /* on a tracepoint's fields, or NULL */
	bool stacks;
	uint32_t copy_size;
	bool reservations; /* for SOURCE_TASKS */
	bool user_only;	   /* all that an unprivileged user gets */
	bool cpu_wide; /* opened for each CPU, not for each thread; the consumer selects by pid */

	/* For the consumer. */
	const struct schema *schema;
	const char *provider;
};

enum kernel_event_type {
	KERNEL_SAMPLE,
	KERNEL_MAPPING,
	KERNEL_RESERVATION, /* of part of a runtime's memfd, for code or data */
	KERNEL_NAME,
	KERNEL_EXEC,
	KERNEL_FORK,
	KERNEL_EXIT,
	KERNEL_SWITCH_IN,
	KERNEL_SWITCH_OUT,
	KERNEL_WAKEUP, /* made from samples of SOURCE_WAKEUPS */
	KERNEL_LOST,
	KERNEL_THROTTLE,
};

struct kernel_event {
	enum kernel_event_type type;
	uint32_t pid, tid, cpu;
	uint64_t time;
	const struct perf_source *source;
	bool in_ring; /* what it borrows outlasts the drain, until perf_reclaim() */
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

enum ring_class perf_source_ring(const struct perf_source *source);
/* What is missing from a trace when that ring overflows. */
const char *ring_class_name(enum ring_class class);
void perf_source_attributes(const struct perf_source *source, struct perf_event_attr *attr);

/* Sets `type` and `config` for one of perf's hardware, cache, raw or software event names. */
bool perf_source_set_counter(struct perf_source *source, const char *name);

/* The id of the perf event that wrote `record`, which starts with its perf_event_header. */
uint64_t kernel_event_id(struct cursor record);
/* False if the record is malformed or of no interest. `ret` borrows the record. */
bool kernel_event_parse(struct cursor record, const struct perf_source *source,
			struct kernel_event *ret);
/* The bytes that `event` borrows, and a move of those bytes to `storage`, which is 8-aligned. */
size_t kernel_event_extent(const struct kernel_event *event);
void kernel_event_move(struct kernel_event *event, void *storage);
