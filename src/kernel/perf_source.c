#include "kernel/perf_source.h"

#include <asm/perf_regs.h>
#include <time.h>

#include "base/text.h"
#include "trace/loss.h"

#if defined(__x86_64__)
/* rax to rsp, rip, and r8 to r15. */
#define REGISTER_MASK 0xff01ffUL

static void read_registers(struct cursor *c, struct raw_stack *stack)
{
	static const uint8_t dwarf_numbers[] = { 0, 3, 2, 1, 4, 5, 6, 7 };

	for (size_t i = 0; i < ARRAY_SIZE(dwarf_numbers); i++)
		stack->general[dwarf_numbers[i]] = cursor_u64(c);
	stack->ip = cursor_u64(c);
	for (size_t i = ARRAY_SIZE(dwarf_numbers); i < ARRAY_SIZE(stack->general); i++)
		stack->general[i] = cursor_u64(c);
	stack->fp = stack->general[6];
	stack->sp = stack->general[7];
}
#elif defined(__aarch64__)
#define REGISTER_MASK (0xfUL << PERF_REG_ARM64_X29)

static void read_registers(struct cursor *c, struct raw_stack *stack)
{
	stack->fp = cursor_u64(c);
	stack->link = cursor_u64(c);
	stack->sp = cursor_u64(c);
	stack->ip = cursor_u64(c);
}
#else
#error "dntrace supports x86-64 and arm64"
#endif

/* Every record carries these: at the start of a sample, and at the end of any other. */
#define COMMON_ITEMS (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)
#define COMMON_SIZE 32

enum ring_class perf_source_ring(const struct perf_source *source)
{
	switch (source->kind) {
	case SOURCE_TASKS:
		return RING_TASKS;
	case SOURCE_SWITCHES:
		return RING_SWITCHES;
	case SOURCE_WAKEUPS:
	case SOURCE_HOST_IDS:
		return RING_WAKEUPS;
	case SOURCE_SWITCH_STACKS:
		return RING_SWITCH_STACKS;
	case SOURCE_CPU:
		return RING_SAMPLES;
	default:
		return source->stacks ? RING_EVENTS : RING_PLAIN_EVENTS;
	}
}

const char *ring_class_name(enum ring_class class)
{
	static const char *const names[RING_CLASSES] = {
		[RING_TASKS] = LOST_TASKS,
		[RING_SWITCHES] = LOST_SWITCHES,
		[RING_WAKEUPS] = LOST_WAKEUPS,
		[RING_SAMPLES] = LOST_SAMPLES,
		[RING_SWITCH_STACKS] = LOST_SWITCH_STACKS,
		[RING_EVENTS] = LOST_PERF_EVENTS,
		[RING_PLAIN_EVENTS] = LOST_PLAIN_PERF_EVENTS,
	};
	return names[class];
}

static bool has_raw(const struct perf_source *source)
{
	return source->type == PERF_TYPE_TRACEPOINT ||
	       (source->is_filtered && source->kind != SOURCE_CPU);
}

/*
 * Returns true if samples carry their period. Asking for the period also makes the kernel write one
 * sample each time a tracepoint fires. Otherwise sched_stat_runtime, which counts nanoseconds,
 * would give a sample for each nanosecond.
 */
static bool has_period(const struct perf_source *source)
{
	return source->frequency || has_raw(source);
}

void perf_source_attributes(const struct perf_source *source, struct perf_event_attr *attr)
{
	bool tasks = source->kind == SOURCE_TASKS;

	*attr = (struct perf_event_attr){
		.size = sizeof(*attr),
		.type = source->type,
		.config = source->config,
		.sample_period = source->frequency ?: source->period,
		.freq = source->frequency != 0,
		.sample_type = COMMON_ITEMS | (has_period(source) ? PERF_SAMPLE_PERIOD : 0) |
			       (has_raw(source) ? PERF_SAMPLE_RAW : 0),
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.exclude_kernel = source->user_only,
		.exclude_hv = source->user_only,
		/* The kernel's part of a runtime event's stack is only ever the write() call. */
		.exclude_callchain_kernel = source->user_only || source->kind == SOURCE_USER_EVENTS,
		.mmap = tasks,
		.mmap2 = tasks,
		.mmap_data = source->reservations,
		.comm = tasks,
		.comm_exec = tasks,
		.task = tasks,
		.context_switch = source->kind == SOURCE_SWITCHES && !source->is_filtered,
	};
	if (source->stacks) {
		attr->sample_type |=
			PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
		attr->sample_regs_user = REGISTER_MASK;
		attr->sample_stack_user = source->copy_size;
	}
}

static bool set_cache_counter(struct perf_source *source, const char *name)
{
	static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
					      "iTLB",	   "branch",	"node" };
	static const char *const counts[] = { "loads",	     "stores",	     "prefetches",
					      "load-misses", "store-misses", "prefetch-misses" };

	for (size_t i = 0; i < ARRAY_SIZE(caches) * ARRAY_SIZE(counts); i++) {
		size_t cache = i / ARRAY_SIZE(counts), count = i % ARRAY_SIZE(counts);
		auto_free char *known = xasprintf("%s-%s", caches[cache], counts[count]);
		if (strcasecmp(name, known) == 0) {
			source->type = PERF_TYPE_HW_CACHE;
			source->config = cache | (count % 3) << 8 | (count / 3) << 16;
			return true;
		}
	}
	return false;
}

bool perf_source_set_counter(struct perf_source *source, const char *name)
{
#define HARDWARE(id, ...)                               \
	{                                               \
		PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id, \
		{                                       \
			__VA_ARGS__                     \
		}                                       \
	}
#define SOFTWARE(id, ...)                               \
	{                                               \
		PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id, \
		{                                       \
			__VA_ARGS__                     \
		}                                       \
	}
	static const struct {
		uint32_t type, config;
		const char *names[2];
	} counters[] = {
		HARDWARE(CPU_CYCLES, "cpu-cycles", "cycles"),
		HARDWARE(INSTRUCTIONS, "instructions"),
		HARDWARE(CACHE_REFERENCES, "cache-references"),
		HARDWARE(CACHE_MISSES, "cache-misses"),
		HARDWARE(BRANCH_INSTRUCTIONS, "branch-instructions", "branches"),
		HARDWARE(BRANCH_MISSES, "branch-misses"),
		HARDWARE(BUS_CYCLES, "bus-cycles"),
		HARDWARE(STALLED_CYCLES_FRONTEND, "stalled-cycles-frontend",
			 "idle-cycles-frontend"),
		HARDWARE(STALLED_CYCLES_BACKEND, "stalled-cycles-backend", "idle-cycles-backend"),
		HARDWARE(REF_CPU_CYCLES, "ref-cycles"),
		SOFTWARE(CPU_CLOCK, "cpu-clock"),
		SOFTWARE(TASK_CLOCK, "task-clock"),
		SOFTWARE(PAGE_FAULTS, "page-faults", "faults"),
		SOFTWARE(CONTEXT_SWITCHES, "context-switches", "cs"),
		SOFTWARE(CPU_MIGRATIONS, "cpu-migrations", "migrations"),
		SOFTWARE(PAGE_FAULTS_MIN, "minor-faults"),
		SOFTWARE(PAGE_FAULTS_MAJ, "major-faults"),
		SOFTWARE(ALIGNMENT_FAULTS, "alignment-faults"),
		SOFTWARE(EMULATION_FAULTS, "emulation-faults"),
	};

	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		if (strcasecmp(name, counters[i].names[0]) == 0 ||
		    (counters[i].names[1] && strcasecmp(name, counters[i].names[1]) == 0)) {
			source->type = counters[i].type;
			source->config = counters[i].config;
			return true;
		}
	}
	source->type = PERF_TYPE_RAW;
	return (*name == 'r' && text_to_u64(name + 1, 16, &source->config)) ||
	       set_cache_counter(source, name);
}

uint64_t kernel_event_id(struct cursor record)
{
	bool is_sample = cursor_peek(record, 0, sizeof(uint32_t)) == PERF_RECORD_SAMPLE;
	return cursor_peek(record, is_sample ? sizeof(struct perf_event_header) : record.len - 8,
			   8);
}

static void read_common(struct cursor *c, struct kernel_event *event)
{
	event->pid = cursor_u32(c);
	event->tid = cursor_u32(c);
	event->time = cursor_u64(c);
	event->cpu = (uint32_t)cursor_u64(c);
}

/* Reads a call chain, in which the kernel part and the user part each follow a marker. */
static void read_chain(struct cursor *c, struct raw_stack *stack)
{
	uint64_t count = cursor_u64(c);
	const uint64_t *entries =
		cursor_take(c, count <= UINT16_MAX ? count * sizeof(*entries) : SIZE_MAX);
	struct address_list *part = NULL;

	for (size_t i = 0; entries && i < count; i++) {
		if (entries[i] < (uint64_t)PERF_CONTEXT_MAX) {
			if (part)
				part->len++;
			continue;
		}
		part = entries[i] == (uint64_t)PERF_CONTEXT_KERNEL ? &stack->kernel :
		       entries[i] == (uint64_t)PERF_CONTEXT_USER   ? &stack->user :
								     NULL;
		if (part)
			*part = (struct address_list){ &entries[i + 1], 0 };
		/* The user part is last and seldom needed, so do not read its memory. */
		if (part == &stack->user) {
			part->len = count - i - 1;
			return;
		}
	}
}

static void read_sample(struct cursor *c, const struct perf_source *source,
			struct kernel_event *event)
{
	struct raw_stack *stack = &event->stack;

	cursor_u64(c);
	read_common(c, event);
	event->count = has_period(source) ? cursor_u64(c) : source->period;
	if (source->stacks)
		read_chain(c, stack);
	if (has_raw(source))
		event->data = cursor_split(c, cursor_u32(c));
	if (!source->stacks)
		return;
	uint64_t abi = cursor_u64(c);
	if (abi != PERF_SAMPLE_REGS_ABI_NONE)
		read_registers(c, stack);
	stack->has_registers = abi == PERF_SAMPLE_REGS_ABI_64;
	stack->copy = cursor_split(c, cursor_u64(c));
	uint64_t filled = stack->copy.len ? cursor_u64(c) : 0;
	stack->copy.len = MIN(stack->copy.len, filled);
}

static void read_text(struct cursor *c, struct kernel_event *event)
{
	const char *text = cursor_string(c);
	event->data = cursor_over(text, strlen(text) + 1);
}

/* Reads the body of a PERF_RECORD_MMAP2, and returns the mapping's protection. */
static uint32_t read_mapping(struct cursor *c, struct kernel_event *event)
{
	cursor_u64(c);
	event->mapping.start = cursor_u64(c);
	event->mapping.end = event->mapping.start + cursor_u64(c);
	event->mapping.offset = cursor_u64(c);
	cursor_u64(c); /* the device */
	event->mapping.inode = cursor_u64(c);
	cursor_u64(c); /* the inode's generation */
	/* The cast drops the flags, which follow the protection. */
	uint32_t protection = (uint32_t)cursor_u64(c);
	read_text(c, event);
	return protection;
}

bool kernel_event_parse(struct cursor c, const struct perf_source *source,
			struct kernel_event *event)
{
	uint32_t type = cursor_u32(&c);
	uint16_t misc = cursor_u16(&c);

	cursor_u16(&c);
	*event = (struct kernel_event){ .type = KERNEL_SAMPLE, .source = source };
	if (type == PERF_RECORD_SAMPLE) {
		read_sample(&c, source, event);
		return !c.failed;
	}
	struct cursor body = cursor_split(&c, cursor_left(&c) - COMMON_SIZE);
	read_common(&c, event);
	switch (type) {
	case PERF_RECORD_MMAP2:
		event->type =
			misc & PERF_RECORD_MISC_MMAP_DATA ? KERNEL_RESERVATION : KERNEL_MAPPING;
		/*
		 * Of the data mappings, keep only those of a memfd with no access. The runtime's
		 * writable views of its memfd are short-lived.
		 */
		if ((read_mapping(&body, event) ||
		     !text_starts((const char *)event->data.data, "/memfd:")) &&
		    event->type == KERNEL_RESERVATION)
			return false;
		break;
	case PERF_RECORD_COMM:
		event->type = misc & PERF_RECORD_MISC_COMM_EXEC ? KERNEL_EXEC : KERNEL_NAME;
		event->pid = cursor_u32(&body);
		event->tid = cursor_u32(&body);
		read_text(&body, event);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		event->type = type == PERF_RECORD_FORK ? KERNEL_FORK : KERNEL_EXIT;
		event->pid = cursor_u32(&body);
		event->parent.pid = cursor_u32(&body);
		event->tid = cursor_u32(&body);
		event->parent.tid = cursor_u32(&body);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		event->type =
			misc & PERF_RECORD_MISC_SWITCH_OUT ? KERNEL_SWITCH_OUT : KERNEL_SWITCH_IN;
		event->preempted = misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
		break;
	case PERF_RECORD_LOST:
		event->type = KERNEL_LOST;
		cursor_u64(&body);
		event->count = cursor_u64(&body);
		break;
	case PERF_RECORD_THROTTLE:
		event->type = KERNEL_THROTTLE;
		break;
	default:
		return false;
	}
	return !body.failed && !c.failed;
}

size_t kernel_event_extent(const struct kernel_event *event)
{
	return raw_stack_extent(&event->stack) + event->data.len;
}

void kernel_event_move(struct kernel_event *event, void *storage)
{
	uint8_t *at = raw_stack_move(&event->stack, storage);

	event->data.data = move_bytes(&at, event->data.data, event->data.len);
}
