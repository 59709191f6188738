#include "pipeline/off_cpu_sampler.h"

#include "base/text.h"
#include "kernel/proc_stack.h"

#define SHORTEST_PAUSE (100 * MILLISECOND)
#define LONGEST_PAUSE (10 * SECOND)
/* The pause after a scan of the threads is this many times the scan's CPU time. */
#define PAUSE_PER_CPU_TIME 600

struct blocked_thread {
	/* While waiting_thread_progress() returns this, `stack` is still valid. */
	uint64_t progress;
	location_list stack;
	uint64_t seen_at;
};

/*
 * Adds a record for the thread if it is blocked. Returns true if its stack was unwound at once, and
 * leaves that in `p->frames`. Otherwise any stack is deferred.
 */
static bool add_blocked(struct pipeline_process *process, pid_t tid, enum builtin_event builtin,
			uint64_t period, bool has_switched)
{
	struct pipeline *p = process->pipeline;
	struct frames *table = &p->params.tables->frames;
	__attribute__((cleanup(waiting_thread_deinit))) struct waiting_thread thread;

	if (!waiting_thread_read(process->pid, tid, p->params.wait_stack_size, &thread) ||
	    ((period || has_switched) && !thread.stack.has_registers))
		return false;
	struct record record = builtin_record(builtin, thread.time, process->pid, tid, &p->payload,
					      VALUES(NUMBER(period)));
	p->frames.len = 0;
	auto_free char *kernel = p->params.whole_kernel_stacks ?
					 waiting_thread_kernel_stack(process->pid, tid) :
					 NULL;

	for (char *rest = kernel ?: thread.channel, *name;
	     thread.stack.has_registers && (name = text_next_item(&rest, "\n"));)
		vec_push(&p->frames,
			 frames_intern(table, frames_module(table, MODULE_KERNEL, "vmlinux", ""), 0,
				       name));
	size_t kernel_frames = p->frames.len;
	bool named =
		period && unwind_stack(process->unwinder, &thread.stack, thread.time, &p->frames);
	p->frames.len = named ? p->frames.len : kernel_frames;
	record.stack = stack_of(&p->frames);
	struct pending_record *pending = reorder_add(p, process, &record);

	pending->completes_switch = has_switched;
	if (!named && thread.stack.has_registers)
		pending->deferred = reorder_defer_stack(p, process, &thread.stack, thread.time);
	return named;
}

void off_cpu_note_blocked_threads(struct pipeline_process *process)
{
	auto_vec pid_list tids = { 0 };

	proc_threads(process->pid, &tids);
	vec_each(tid, &tids)
		add_blocked(process, *tid, BUILTIN_ALREADY_WAITING, 0, false);
}

void off_cpu_note_long_wait(struct pipeline_process *process, pid_t tid)
{
	add_blocked(process, tid, BUILTIN_ALREADY_WAITING, 0, true);
}

static void forget_threads(struct pipeline_process *process, uint64_t seen_before)
{
	map_each(struct blocked_thread, blocked, &process->blocked_threads) {
		if (blocked->seen_at >= seen_before)
			continue;
		vec_free(&blocked->stack);
		map_remove(&process->blocked_threads, blocked);
	}
}

void off_cpu_forget(struct pipeline_process *process)
{
	forget_threads(process, NEVER);
}

static void sample_process(struct pipeline_process *process, uint64_t now, uint64_t period)
{
	struct pipeline *p = process->pipeline;
	auto_vec pid_list tids = { 0 };

	proc_threads(process->pid, &tids);
	vec_each(tid, &tids) {
		struct blocked_thread *blocked =
			map_intern_id(&process->blocked_threads, *tid, sizeof(*blocked));
		uint64_t progress = waiting_thread_progress(process->pid, *tid);
		blocked->seen_at = now;
		if (blocked->stack.len && blocked->progress == progress) {
			struct record record =
				builtin_record(BUILTIN_WAIT_SAMPLE, now, process->pid, *tid,
					       &p->payload, VALUES(NUMBER(period)));
			record.stack = stack_of(&blocked->stack);
			reorder_add(p, process, &record);
			continue;
		}
		blocked->progress = progress;
		blocked->stack.len = 0;
		if (add_blocked(process, *tid, BUILTIN_WAIT_SAMPLE, period, false))
			location_list_set(&blocked->stack, stack_of(&p->frames));
	}
	forget_threads(process, now);
}

void off_cpu_sample(struct pipeline *p)
{
	uint64_t now = clock_now(), cpu = clock_read(CLOCK_THREAD_CPUTIME_ID);

	vec_each(runtime, &p->runtimes) {
		uint64_t since = MAX(p->waits_sampled_at, (*runtime)->attached_at);
		if (!(*runtime)->forgotten && since < now)
			sample_process(*runtime, now, now - since);
	}
	/*
	 * Go by the cheaper of the last two scans: one may have opened a new process's libraries.
	 */
	uint64_t cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu,
		 pause = MIN(cost, p->last_scan_cost) * PAUSE_PER_CPU_TIME;
	p->last_scan_cost = cost;
	/* It grows only step by step, as the first scans of a process cost far more than later
	 * ones. */
	pause = MIN(MAX(MIN(pause, 2 * p->last_scan_pause), SHORTEST_PAUSE), LONGEST_PAUSE);
	p->last_scan_pause = pause;
	p->waits_sampled_at = now;
	/* Vary the pause, so that the samples do not fall in step with the target's timers. */
	p->next_wait_samples = now + pause / 2 + hash_to_bits(now, 40) % pause;
}
