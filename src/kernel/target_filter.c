#include "kernel/target_filter.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/log.h"
#include "kernel/bpf.h"

#define MAX_TARGETS 8192
/* Threads whose ids are a multiple of this apart share a slot, which only costs more copies. */
#define THREAD_SLOTS 16384
/* A thread gets a copy for each COPY_INTERVAL, and can save up for COPY_BURST. */
#define COPY_INTERVAL (4 * MILLISECOND)
#define COPY_BURST (1200 * MILLISECOND)
/* A copy that is made up later than this could come after its switch has been written. */
#define LONG_WAIT (100 * MILLISECOND)
#define SCAN_INTERVAL (40 * MILLISECOND)

/* The payload of a record of SOURCE_SWITCHES. That of a stack copy is the time of its switch-out.
 */
enum { SWITCHED_IN, BLOCKED, PREEMPTED };

struct thread_slot {
	uint64_t ids; /* pid << 32 | tid */
	uint64_t paid_until;
	uint64_t skipped_at; /* the time of a switch-out that has no copy, or 0 */
	uint64_t reported;   /* the last `skipped_at` that target_filter_find_long_waits() has
				reported */
};

struct target_filter {
	int targets, threads, switches, stacks; /* maps */
	int sample_program, links[2];
	volatile struct thread_slot *slots; /* NULL unless switches are followed */
	uint64_t scanned_at;
};

#define SLOT(member) ((int16_t)offsetof(struct thread_slot, member))
#define SCRATCH (-8)

/* The programs keep their argument, the thread's ids, its slot and the time in these registers. */
enum { CONTEXT = R6, IDS = R7, THREAD = R8, NOW = R9 };

/* Looks up the key in R1, and ends the program if it is missing. */
static void put_look_up(struct bpf_program *p, int map)
{
	bpf_store(p, FRAME, SCRATCH, R1);
	bpf_load_map(p, R1, map);
	bpf_combine(p, BPF_MOV, R2, FRAME);
	bpf_compute(p, BPF_ADD, R2, SCRATCH);
	bpf_call(p, BPF_FUNC_map_lookup_elem);
	bpf_exit_by(p, bpf_jump_if_zero(p, R0));
}

static void put_target_check(struct bpf_program *p, const struct target_filter *f)
{
	bpf_combine(p, BPF_MOV, CONTEXT, R1);
	bpf_call(p, BPF_FUNC_get_current_pid_tgid);
	bpf_combine(p, BPF_MOV, IDS, R0);
	bpf_combine(p, BPF_MOV, R1, R0);
	bpf_compute(p, BPF_RSH, R1, 32);
	put_look_up(p, f->targets);
}

static void put_find_thread(struct bpf_program *p, const struct target_filter *f)
{
	bpf_combine(p, BPF_MOV, R1, IDS);
	bpf_compute(p, BPF_AND, R1, THREAD_SLOTS - 1);
	put_look_up(p, f->threads);
	bpf_combine(p, BPF_MOV, THREAD, R0);
}

static void put_read_clock(struct bpf_program *p)
{
	bpf_call(p, BPF_FUNC_ktime_get_ns);
	bpf_combine(p, BPF_MOV, NOW, R0);
}

/* Writes a sample whose payload is the register `value`. */
static void put_output(struct bpf_program *p, int map, int value)
{
	bpf_store(p, FRAME, SCRATCH, value);
	bpf_combine(p, BPF_MOV, R1, CONTEXT);
	bpf_load_map(p, R2, map);
	bpf_compute(p, BPF_MOV, R3, -1);
	bpf_compute(p, BPF_RSH, R3, 32); /* BPF_F_CURRENT_CPU */
	bpf_combine(p, BPF_MOV, R4, FRAME);
	bpf_compute(p, BPF_ADD, R4, SCRATCH);
	bpf_compute(p, BPF_MOV, R5, sizeof(uint64_t));
	bpf_call(p, BPF_FUNC_perf_event_output);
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

	bpf_compute(p, BPF_ADD, R2, COPY_INTERVAL);
	bpf_store(p, THREAD, SLOT(paid_until), R2);
	bpf_compute(p, BPF_MOV, R1, 0);
	bpf_store(p, THREAD, SLOT(skipped_at), R1);
	put_output(p, f->stacks, NOW);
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
	bpf_compute(&p, BPF_MOV, R0, PREEMPTED);
	bpf_compute(&p, BPF_MOV, R3, 0);
	bpf_load(&p, R1, CONTEXT, 0);
	bpf_load(&p, R2, CONTEXT, 3 * sizeof(uint64_t));

	size_t is_preempted = bpf_jump(&p, BPF_JNE, R1, R3), yields = bpf_jump_if_zero(&p, R2);

	bpf_compute(&p, BPF_MOV, R0, BLOCKED);
	bpf_land(&p, is_preempted);
	bpf_land(&p, yields);
	put_output(&p, f->switches, R0);
	return bpf_finish(&p, BPF_PROG_TYPE_RAW_TRACEPOINT, 0);
}

/* The argument of sched_exit_tp says whether there has been a switch. */
static int load_switch_in(const struct target_filter *f)
{
	struct bpf_program p = { 0 };

	bpf_load(&p, R2, R1, 0);
	bpf_exit_by(&p, bpf_jump_if_zero(&p, R2));
	put_target_check(&p, f);
	bpf_compute(&p, BPF_MOV, R0, SWITCHED_IN);
	put_output(&p, f->switches, R0);
	put_find_thread(&p, f);
	bpf_load(&p, R1, THREAD, SLOT(ids));
	bpf_exit_by(&p, bpf_jump(&p, BPF_JNE, R1, IDS));
	bpf_load(&p, IDS, THREAD, SLOT(skipped_at));
	bpf_exit_by(&p, bpf_jump_if_zero(&p, IDS));
	bpf_compute(&p, BPF_MOV, R1, 0);
	bpf_store(&p, THREAD, SLOT(skipped_at), R1);
	put_read_clock(&p);
	bpf_compute(&p, BPF_SUB, NOW, SHORT_WAIT);
	bpf_exit_by(&p, bpf_jump(&p, BPF_JLT, NOW, IDS));
	put_output(&p, f->stacks, IDS);
	return bpf_finish(&p, BPF_PROG_TYPE_RAW_TRACEPOINT, 0);
}

static void follow_switches(struct target_filter *f)
{
	uint32_t cpus = sysconf(_SC_NPROCESSORS_CONF);

	f->threads = bpf_new_map(BPF_MAP_TYPE_ARRAY, sizeof(struct thread_slot), THREAD_SLOTS,
				 BPF_F_MMAPABLE);
	f->switches = bpf_new_map(BPF_MAP_TYPE_PERF_EVENT_ARRAY, sizeof(int), cpus, 0);
	f->stacks = bpf_new_map(BPF_MAP_TYPE_PERF_EVENT_ARRAY, sizeof(int), cpus, 0);

	auto_close int in = load_switch_in(f);
	auto_close int out = load_switch_out(f);
	void *slots = MAP_FAILED;

	if ((f->links[0] = bpf_attach_raw_tracepoint(in, "sched_exit_tp")) >= 0 &&
	    (f->links[1] = bpf_attach_raw_tracepoint(out, "sched_switch")) >= 0)
		slots = mmap(NULL, THREAD_SLOTS * sizeof(*f->slots), PROT_READ | PROT_WRITE,
			     MAP_SHARED, f->threads, 0);
	if (slots != MAP_FAILED) {
		f->slots = slots;
		return;
	}
	log_debug(DEBUG_PERF, "BPF cannot follow context switches: %m");
	close_if_open(&f->links[0]);
	close_if_open(&f->links[1]);
}

struct target_filter *target_filter_open(bool wants_switches)
{
	struct target_filter *f = xmalloc(sizeof(*f));
	struct bpf_program p = { 0 };

	*f = (struct target_filter){ .targets = bpf_new_map(BPF_MAP_TYPE_HASH, sizeof(uint32_t),
							    MAX_TARGETS, 0),
				     .threads = -1,
				     .switches = -1,
				     .stacks = -1,
				     .links = { -1, -1 } };
	put_target_check(&p, f);
	f->sample_program = bpf_finish(&p, BPF_PROG_TYPE_PERF_EVENT, 1);
	if (f->sample_program < 0) {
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
	if (is_of_switches ? !f->slots :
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
	return bpf_map_set(source->kind == SOURCE_SWITCHES ? f->switches : f->stacks, cpu, fd);
}

bool target_filter_add(struct target_filter *f, pid_t pid)
{
	return bpf_map_set(f->targets, pid, 1);
}

void target_filter_remove(struct target_filter *f, pid_t pid)
{
	bpf_map_delete(f->targets, pid);
}

void target_filter_decode(struct kernel_event *event)
{
	uint64_t value = cursor_peek(event->data, 0, sizeof(value));

	event->data.len = 0;
	if (event->source->kind == SOURCE_SWITCH_STACKS) {
		event->time = value;
		return;
	}
	event->type = value == SWITCHED_IN ? KERNEL_SWITCH_IN : KERNEL_SWITCH_OUT;
	event->preempted = value == PREEMPTED;
}

void target_filter_find_long_waits(struct target_filter *f, uint64_t now,
				   void (*found)(void *context, uint32_t pid, uint32_t tid),
				   void *context)
{
	if (!f->slots || now - f->scanned_at < SCAN_INTERVAL)
		return;
	f->scanned_at = now;
	for (volatile struct thread_slot *slot = f->slots; slot < f->slots + THREAD_SLOTS; slot++) {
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

	int *fds[] = { &f->links[0], &f->links[1], &f->sample_program, &f->targets,
		       &f->threads,  &f->switches, &f->stacks };

	if (f->slots)
		munmap((void *)f->slots, THREAD_SLOTS * sizeof(*f->slots));
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		close_if_open(fds[i]);
	free(f);
}
