#include "kernel/target_filter.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/log.h"
#include "kernel/bpf.h"
#include "kernel/switch_log.h"

/* The kernel's PID_MAX_LIMIT. */
#define MAX_PIDS (1 << 22)
/* Threads whose ids are a multiple of this apart share a slot, which only costs more copies. */
#define THREAD_SLOTS 16384
/* A thread gets a copy for each COPY_INTERVAL, and can save up for COPY_BURST. */
#define COPY_INTERVAL (4 * MILLISECOND)
#define COPY_BURST (1200 * MILLISECOND)
/* Once it has used that up, it gets one only for each SLOW_COPY_INTERVAL, until it calms down. */
#define SLOW_COPY_INTERVAL (32 * MILLISECOND)
/* A copy that is made up later than this could come after its switch has been written. */
#define LONG_WAIT (100 * MILLISECOND)
#define SCAN_INTERVAL (40 * MILLISECOND)

struct thread_slot {
	uint64_t ids; /* pid << 32 | tid */
	uint64_t paid_until;
	uint64_t skipped_at; /* the time of a switch-out that has no copy, or 0 */
	uint64_t reported;   /* the last `skipped_at` that target_filter_find_long_waits() has
				reported */
};

/* The programs reach this by its address, since a lookup in a map is a call at every switch. */
struct shared_memory {
	uint64_t targets[MAX_PIDS / 64]; /* a bit for each pid */
	volatile struct thread_slot threads[THREAD_SLOTS];
	struct switch_batch batches[]; /* one for each CPU */
};

struct target_filter {
	int memory, switches, stacks; /* maps */
	int sample_program, links[2];
	struct shared_memory *shared;
	uint32_t cpus;
	struct switch_log *logs; /* one for each CPU, or NULL unless switches are followed */
	uint64_t scanned_at;
};

#define SLOT(member) ((int16_t)offsetof(struct thread_slot, member))
#define ENTRY(member) ((int16_t)offsetof(struct switch_batch, entries[0].member))
#define SCRATCH (-8)

/* The programs keep their argument, the thread's ids, its slot and the time in these registers. */
enum { CONTEXT = R6, IDS = R7, THREAD = R8, NOW = R9 };

static size_t shared_size(const struct target_filter *f)
{
	return sizeof(*f->shared) + f->cpus * sizeof(*f->shared->batches);
}

/* Points `to` at an element of the shared array at `offset`. R1 has its index, and is changed. */
static void put_element(struct bpf_program *p, const struct target_filter *f, int to, size_t offset,
			size_t size)
{
	bpf_compute(p, BPF_MUL, R1, (int32_t)size);
	bpf_load_address(p, to, f->memory, offset);
	bpf_combine(p, BPF_ADD, to, R1);
}

static void put_target_check(struct bpf_program *p, const struct target_filter *f)
{
	bpf_combine(p, BPF_MOV, CONTEXT, R1);
	bpf_call(p, BPF_FUNC_get_current_pid_tgid);
	bpf_combine(p, BPF_MOV, IDS, R0);
	bpf_compute(p, BPF_RSH, R0, 32);
	bpf_combine(p, BPF_MOV, R1, R0);
	bpf_compute(p, BPF_RSH, R1, 6);
	bpf_compute(p, BPF_AND, R1, MAX_PIDS / 64 - 1);
	put_element(p, f, R2, offsetof(struct shared_memory, targets), sizeof(uint64_t));
	bpf_load(p, R2, R2, 0);
	bpf_compute(p, BPF_AND, R0, 63);
	bpf_combine(p, BPF_RSH, R2, R0);
	bpf_compute(p, BPF_AND, R2, 1);
	bpf_exit_by(p, bpf_jump_on_number(p, BPF_JEQ, R2, 0));
}

static void put_find_thread(struct bpf_program *p, const struct target_filter *f)
{
	bpf_combine(p, BPF_MOV, R1, IDS);
	bpf_compute(p, BPF_AND, R1, THREAD_SLOTS - 1);
	put_element(p, f, THREAD, offsetof(struct shared_memory, threads),
		    sizeof(struct thread_slot));
}

static void put_read_clock(struct bpf_program *p)
{
	bpf_call(p, BPF_FUNC_ktime_get_ns);
	bpf_combine(p, BPF_MOV, NOW, R0);
}

/* Writes a sample whose payload is the `size` bytes at R4. */
static void put_output(struct bpf_program *p, int map, size_t size)
{
	bpf_combine(p, BPF_MOV, R1, CONTEXT);
	bpf_load_map(p, R2, map);
	bpf_compute(p, BPF_MOV, R3, -1);
	bpf_compute(p, BPF_RSH, R3, 32); /* BPF_F_CURRENT_CPU */
	bpf_compute(p, BPF_MOV, R5, (int32_t)size);
	bpf_call(p, BPF_FUNC_perf_event_output);
}

/* Copies the stack. The payload is the register `time`, which has the time of the switch-out. */
static void put_copy(struct bpf_program *p, const struct target_filter *f, int time)
{
	bpf_store(p, FRAME, SCRATCH, time);
	bpf_combine(p, BPF_MOV, R4, FRAME);
	bpf_compute(p, BPF_ADD, R4, SCRATCH);
	put_output(p, f->stacks, sizeof(uint64_t));
}

/*
 * Adds an entry to the CPU's batch. The register THREAD has its kind, and is changed. The two
 * programs never interrupt each other, because the scheduler runs both without preemption.
 */
static void put_log_switch(struct bpf_program *p, const struct target_filter *f)
{
	bpf_call(p, BPF_FUNC_get_smp_processor_id);
	bpf_exit_by(p, bpf_jump_on_number(p, BPF_JGE, R0, (int32_t)f->cpus));
	bpf_combine(p, BPF_MOV, R3, THREAD);
	bpf_compute(p, BPF_LSH, R3, SWITCH_KIND_SHIFT);
	bpf_combine(p, BPF_OR, R3, IDS);
	bpf_combine(p, BPF_MOV, R1, R0);
	put_element(p, f, THREAD, offsetof(struct shared_memory, batches),
		    sizeof(struct switch_batch));
	bpf_load(p, R0, THREAD, 0);
	bpf_compute(p, BPF_AND, R0, SWITCH_BATCH - 1);
	bpf_compute(p, BPF_MUL, R0, sizeof(struct switch_entry));
	bpf_combine(p, BPF_MOV, R2, THREAD);
	bpf_combine(p, BPF_ADD, R2, R0);
	bpf_store(p, R2, ENTRY(time), NOW);
	bpf_store(p, R2, ENTRY(ids), R3);

	size_t has_room = bpf_jump_on_number(p, BPF_JNE, R0,
					     (SWITCH_BATCH - 1) * sizeof(struct switch_entry));

	bpf_combine(p, BPF_MOV, R4, THREAD);
	put_output(p, f->switches, offsetof(struct switch_batch, entries[SWITCH_BATCH]));
	bpf_land(p, has_room);
	bpf_load(p, R0, THREAD, 0);
	bpf_compute(p, BPF_ADD, R0, 1);
	bpf_publish(p, THREAD, 0, R0);
}

static void put_copy_unless_too_often(struct bpf_program *p, const struct target_filter *f)
{
	bpf_load(p, R2, THREAD, SLOT(paid_until));
	bpf_load(p, R1, THREAD, SLOT(ids));

	size_t is_another = bpf_jump(p, BPF_JNE, R1, IDS), is_paid = bpf_jump(p, BPF_JGT, R2, NOW);

	bpf_land(p, is_another);
	bpf_store(p, THREAD, SLOT(ids), IDS);
	bpf_combine(p, BPF_MOV, R2, NOW);
	bpf_land(p, is_paid);
	bpf_store(p, THREAD, SLOT(skipped_at), NOW);
	bpf_combine(p, BPF_MOV, R1, NOW);
	bpf_compute(p, BPF_ADD, R1, COPY_BURST);

	size_t skips = bpf_jump(p, BPF_JGT, R2, R1);

	bpf_compute(p, BPF_SUB, R1, COPY_INTERVAL);

	size_t has_savings = bpf_jump(p, BPF_JLT, R2, R1);

	bpf_compute(p, BPF_ADD, R2, SLOW_COPY_INTERVAL - COPY_INTERVAL);
	bpf_land(p, has_savings);
	bpf_compute(p, BPF_ADD, R2, COPY_INTERVAL);
	bpf_store(p, THREAD, SLOT(paid_until), R2);
	bpf_compute(p, BPF_MOV, R1, 0);
	bpf_store(p, THREAD, SLOT(skipped_at), R1);
	put_copy(p, f, NOW);
	bpf_land(p, skips);
}

/* The arguments of sched_switch are whether it is a preemption, the two tasks, and the first's
 * state. */
static int load_switch_out(const struct target_filter *f)
{
	struct bpf_program p = { 0 };

	put_target_check(&p, f);
	put_find_thread(&p, f);
	put_read_clock(&p);
	put_copy_unless_too_often(&p, f);
	bpf_compute(&p, BPF_MOV, THREAD, SWITCHED_OUT_PREEMPTED);
	bpf_load(&p, R1, CONTEXT, 0);
	bpf_load(&p, R2, CONTEXT, 3 * sizeof(uint64_t));

	size_t is_preempted = bpf_jump_on_number(&p, BPF_JNE, R1, 0),
	       yields = bpf_jump_on_number(&p, BPF_JEQ, R2, 0);

	bpf_compute(&p, BPF_MOV, THREAD, SWITCHED_OUT_BLOCKED);
	bpf_land(&p, is_preempted);
	bpf_land(&p, yields);
	put_log_switch(&p, f);
	return bpf_finish(&p, BPF_PROG_TYPE_RAW_TRACEPOINT, 0);
}

/* The argument of sched_exit_tp says whether there has been a switch. */
static int load_switch_in(const struct target_filter *f)
{
	struct bpf_program p = { 0 };

	bpf_load(&p, R2, R1, 0);
	bpf_exit_by(&p, bpf_jump_on_number(&p, BPF_JEQ, R2, 0));
	put_target_check(&p, f);
	put_read_clock(&p);
	bpf_compute(&p, BPF_MOV, THREAD, SWITCHED_IN);
	put_log_switch(&p, f);
	put_find_thread(&p, f);
	bpf_load(&p, R1, THREAD, SLOT(ids));
	bpf_exit_by(&p, bpf_jump(&p, BPF_JNE, R1, IDS));
	bpf_load(&p, IDS, THREAD, SLOT(skipped_at));
	bpf_exit_by(&p, bpf_jump_on_number(&p, BPF_JEQ, IDS, 0));
	bpf_compute(&p, BPF_MOV, R1, 0);
	bpf_store(&p, THREAD, SLOT(skipped_at), R1);
	bpf_compute(&p, BPF_SUB, NOW, SHORT_WAIT);
	bpf_exit_by(&p, bpf_jump(&p, BPF_JLT, NOW, IDS));
	put_copy(&p, f, IDS);
	return bpf_finish(&p, BPF_PROG_TYPE_RAW_TRACEPOINT, 0);
}

static void follow_switches(struct target_filter *f)
{
	f->switches = bpf_new_map(BPF_MAP_TYPE_PERF_EVENT_ARRAY, sizeof(int), f->cpus, 0);
	f->stacks = bpf_new_map(BPF_MAP_TYPE_PERF_EVENT_ARRAY, sizeof(int), f->cpus, 0);

	auto_close int in = load_switch_in(f);
	auto_close int out = load_switch_out(f);

	if ((f->links[0] = bpf_attach_raw_tracepoint(in, "sched_exit_tp")) >= 0 &&
	    (f->links[1] = bpf_attach_raw_tracepoint(out, "sched_switch")) >= 0) {
		f->logs = xcalloc(f->cpus, sizeof(*f->logs));
		return;
	}
	log_debug(DEBUG_PERF, "BPF cannot follow context switches: %m");
	close_if_open(&f->links[0]);
}

struct target_filter *target_filter_open(bool wants_switches)
{
	struct target_filter *f = xmalloc(sizeof(*f));
	struct bpf_program p = { 0 };

	*f = (struct target_filter){ .switches = -1,
				     .stacks = -1,
				     .links = { -1, -1 },
				     .cpus = sysconf(_SC_NPROCESSORS_CONF) };
	f->memory = bpf_new_map(BPF_MAP_TYPE_ARRAY, shared_size(f), 1, BPF_F_MMAPABLE);
	put_target_check(&p, f);
	f->sample_program = bpf_finish(&p, BPF_PROG_TYPE_PERF_EVENT, 1);
	f->shared = f->sample_program < 0 ? MAP_FAILED :
					    mmap(NULL, shared_size(f), PROT_READ | PROT_WRITE,
						 MAP_SHARED, f->memory, 0);
	if (f->shared == MAP_FAILED) {
		log_debug(DEBUG_PERF, "BPF cannot be used: %m");
		target_filter_close(f);
		return NULL;
	}
	if (wants_switches)
		follow_switches(f);
	return f;
}

void target_filter_adopt(const struct target_filter *f, struct perf_source *source)
{
	bool is_of_switches =
		source->kind == SOURCE_SWITCHES || source->kind == SOURCE_SWITCH_STACKS;

	/* The machine's mappings, forks and exits are few enough to be filtered by their reader. */
	source->cpu_wide |= source->kind == SOURCE_TASKS && !source->reservations;
	/* A hardware counter is cheap to switch, and is weighed by its threads' running time. */
	if (is_of_switches ? !f->logs :
			     source->kind != SOURCE_CPU || source->type != PERF_TYPE_SOFTWARE)
		return;
	source->cpu_wide = source->is_filtered = true;
	if (is_of_switches) {
		source->type = PERF_TYPE_SOFTWARE;
		source->config = PERF_COUNT_SW_BPF_OUTPUT;
	}
}

bool target_filter_connect(struct target_filter *f, const struct perf_source *source, int cpu,
			   int fd)
{
	if (source->kind == SOURCE_CPU)
		return ioctl(fd, PERF_EVENT_IOC_SET_BPF, f->sample_program) == 0;
	return bpf_map_set(source->kind == SOURCE_SWITCHES ? f->switches : f->stacks, cpu, &fd);
}

void target_filter_set(struct target_filter *f, pid_t pid, bool is_target)
{
	uint64_t *word = &f->shared->targets[pid % MAX_PIDS / 64], bit = 1UL << pid % 64;

	*word = is_target ? *word | bit : *word & ~bit;
}

void target_filter_copy_switches(struct target_filter *f)
{
	for (uint32_t cpu = 0; f->logs && cpu < f->cpus; cpu++)
		switch_log_copy(&f->logs[cpu], &f->shared->batches[cpu]);
}

void target_filter_read_sample(struct target_filter *f, struct kernel_event *event,
			       kernel_event_handler *handler, void *context)
{
	if (event->source->kind == SOURCE_SWITCHES) {
		switch_log_read_record(&f->logs[event->cpu], event, handler, context);
		return;
	}
	/* A stack has to come before the switch-out that takes it. */
	event->time = cursor_peek(event->data, 0, sizeof(event->time)) - 1;
	event->data.len = 0;
	handler(context, event);
}

void target_filter_read_switches(struct target_filter *f, const struct perf_source *source,
				 kernel_event_handler *handler, void *context)
{
	struct kernel_event origin = { .source = source, .time = clock_now() };

	for (; origin.cpu < f->cpus; origin.cpu++)
		switch_log_read_copy(&f->logs[origin.cpu], &origin, handler, context);
}

void target_filter_find_long_waits(struct target_filter *f, uint64_t now,
				   void (*found)(void *context, uint32_t pid, uint32_t tid),
				   void *context)
{
	if (!f->logs || now - f->scanned_at < SCAN_INTERVAL)
		return;
	f->scanned_at = now;
	for (volatile struct thread_slot *slot = f->shared->threads;
	     slot < f->shared->threads + THREAD_SLOTS; slot++) {
		uint64_t since = slot->skipped_at;

		if (since && since + LONG_WAIT < now && since != slot->reported) {
			slot->reported = since;
			found(context, slot->ids >> 32, (uint32_t)slot->ids);
		}
	}
}

void target_filter_close(struct target_filter *f)
{
	if (!f)
		return;

	int *fds[] = { &f->links[0], &f->links[1], &f->sample_program,
		       &f->memory,   &f->switches, &f->stacks };

	if (f->shared != MAP_FAILED)
		munmap(f->shared, shared_size(f));
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		close_if_open(fds[i]);
	free(f->logs);
	free(f);
}
