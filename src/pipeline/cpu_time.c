#include "pipeline/cpu_time.h"

#include "base/clock.h"

static void add_record(struct pipeline_process *process, uint64_t time, uint64_t ns,
		       uint64_t interval)
{
	reorder_add_builtin(process->pipeline, BUILTIN_CPU_TIME, time, process, 0,
			    VALUES(NUMBER(ns), NUMBER(interval)));
}

/* Returns false if the process is gone. Zero is a valid time, of a process that has yet to run. */
static bool read_clock(const struct cpu_clock *clock, uint64_t *ret)
{
	struct timespec time;

	if (clock_gettime(clock->id, &time) < 0)
		return false;
	*ret = time.tv_sec * SECOND + time.tv_nsec;
	return true;
}

void cpu_time_watch(struct pipeline_process *process)
{
	struct cpu_clock *clock = &process->cpu_clock;

	if (!process->proc_pid || clock_getcpuclockid(process->proc_pid, &clock->id) != 0)
		return;
	/* The clock of a new process starts at zero. */
	if (process->was_forked) {
		clock->read_at = process->added_at;
		return;
	}
	if (!read_clock(clock, &clock->ns))
		return;
	/* This has to follow the Process record, whose time is `added_at`. */
	clock->read_at = MAX(clock_now(), process->added_at + 1);
	add_record(process, clock->read_at, 0, 0);
}

void cpu_time_read(struct pipeline_process *process)
{
	struct cpu_clock *clock = &process->cpu_clock;
	uint64_t end = process->pipeline->end, ns;

	if (!clock->read_at || clock->read_at >= end || process->forgotten)
		return;
	/* A clock that goes back is that of another process with the same pid. */
	if (!read_clock(clock, &ns) || ns < clock->ns) {
		cpu_time_stop(process);
		return;
	}
	uint64_t now = clock_now();
	if (now <= clock->read_at)
		return;
	uint64_t more = ns - clock->ns, interval = MIN(now, end) - clock->read_at;
	/* The last reading comes after the recording's end, and a live process has run on. */
	if (more && now > end && !proc_has_ended(process->proc_pid))
		more = (uint64_t)((double)more * (double)interval / (double)(now - clock->read_at));
	if (more)
		add_record(process, MIN(now, end), more, interval);
	clock->ns = ns;
	clock->read_at = now;
}

void cpu_time_poll(struct pipeline *p)
{
	map_each(struct pipeline_process, process, &p->processes)
		cpu_time_read(process);
}

void cpu_time_stop(struct pipeline_process *process)
{
	process->cpu_clock.read_at = 0;
}
