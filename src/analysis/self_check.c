#include "analysis/self_check.h"

#include "base/clock.h"
#include "base/text.h"
#include "trace/loss.h"

/* A difference matters if it is over this share of the total. */
#define CPU_TOLERANCE_PERCENT 3
#define STATES_TOLERANCE_PERCENT 1
/* A difference in CPU time also has to be over this many sampling periods. */
#define TOLERATED_PERIODS 2
/* Any runtime starts and ends fewer threads than this by itself. */
#define MANY_THREADS 20

static uint64_t surplus(uint64_t value, uint64_t over)
{
	return value - MIN(value, over);
}

static const char *setting(const struct analysis *a, const char *name)
{
	char **value = map_find(&a->stats.settings, name, strlen(name));

	return value ? *value : NULL;
}

static bool was_lost(const struct analysis *a, const char *source)
{
	return map_find(&a->stats.lost, source, strlen(source));
}

/* Returns the period of the kernel's CPU samples, or 0 if they were not being recorded. */
static uint64_t sampling_period(const struct analysis *a)
{
	uint64_t frequency;

	return text_to_u64(setting(a, "frequency") ?: "", 10, &frequency) && frequency ?
		       SECOND / frequency :
		       0;
}

static bool cpu_difference_matters(const struct analysis *a, uint64_t ns, uint64_t kernel_ns)
{
	return percent(ns, MAX(kernel_ns, 1)) > CPU_TOLERANCE_PERCENT &&
	       ns > TOLERATED_PERIODS * sampling_period(a);
}

static const char *unexplained_cpu_cause(const struct analysis *a, uint64_t ns)
{
	uint64_t threads = 0, brief = 0, period = sampling_period(a);

	if (was_lost(a, LOST_SAMPLES))
		return "lost samples";
	if (was_lost(a, LOST_SAMPLING_PAUSES))
		return "the kernel's limit on the sampling rate";
	vec_each(entry, &a->model.threads) {
		const struct thread *thread = *entry;
		if (!analysis_selects(a, thread) || thread->end < a->from || thread->start > a->to)
			continue;
		threads++;
		brief += thread->start > a->from && thread->end < a->to;
	}
	/* A thread leaves less than one period unsampled on each CPU on which it has run. */
	if (brief >= MANY_THREADS && brief * period >= ns)
		return "threads that ran for less than a sampling period";
	if (setting(a, "user-only"))
		return "time in the kernel, which only root or CAP_PERFMON may sample";
	if (threads * period * MAX(a->info.cpus, 1) >= ns)
		return "the last part of each thread's time, which is shorter than a sampling "
		       "period";
	return "time in which no sample is taken: in an exit, or while a hypervisor has the CPU";
}

static struct cpu_check check_cpu(const struct analysis *a)
{
	struct cpu_check check = { .has_kernel_time = a->cpu.has_kernel_time };

	check.is_compared = check.has_kernel_time && sampling_period(a);
	vec_each(account, &a->cpu.accounts) {
		check.kernel_ns += account->kernel_ns;
		if (!check.is_compared)
			continue;
		check.sampled_ns += account->sampled_ns;
		check.unexplained_ns += surplus(account->kernel_ns, account->sampled_ns);
		check.excess_ns += surplus(account->sampled_ns, account->kernel_ns);
		check.unchecked_ns += account->unchecked_ns + account->pending_ns;
	}
	if (cpu_difference_matters(a, check.unexplained_ns, check.kernel_ns))
		check.unexplained_cause = unexplained_cpu_cause(a, check.unexplained_ns);
	if (cpu_difference_matters(a, check.excess_ns, check.kernel_ns))
		check.excess_cause =
			"chance, or time that the kernel charges to interrupts or to a hypervisor";
	return check;
}

uint64_t self_check_unexplained_cpu(const struct analysis *a, const struct process *process)
{
	if (!sampling_period(a) || process->index >= a->cpu.accounts.len)
		return 0;
	const struct cpu_account *account = &a->cpu.accounts.at[process->index];
	uint64_t ns = surplus(account->kernel_ns, account->sampled_ns);
	return cpu_difference_matters(a, ns, account->kernel_ns) ? ns : 0;
}

static void add_thread(const struct analysis *a, const struct thread *thread,
		       struct self_check *check)
{
	static const struct thread_totals none;
	const struct thread_totals *totals =
		thread->index < a->thread_totals.len ? &a->thread_totals.at[thread->index] : &none;
	uint64_t lifetime = surplus(MIN(thread->end, a->to), MAX(thread->start, a->from)), sum = 0;

	for (enum state state = 0; state < STATES; state++)
		sum += totals->ns[state];
	check->running.running_ns += totals->ns[STATE_RUNNING];
	check->states.lifetime_ns += lifetime;
	check->states.states_ns += sum;
	check->states.unexplained_ns += surplus(lifetime, sum - totals->ns[STATE_UNKNOWN]);
	check->states.excess_ns += surplus(sum, lifetime);
}

static void check_threads(const struct analysis *a, struct self_check *check)
{
	struct running_check *running = &check->running;
	struct states_check *states = &check->states;

	vec_each(thread, &a->model.threads) {
		if (analysis_selects(a, *thread))
			add_thread(a, *thread, check);
	}
	states->is_made = true;
	if (percent(states->unexplained_ns, states->lifetime_ns) > STATES_TOLERANCE_PERCENT)
		states->cause = was_lost(a, LOST_SWITCHES) || was_lost(a, LOST_WAKEUPS) ?
					"lost context switches or wake-ups" :
					"threads that never switched, and whose state was not read";
	running->is_made = a->info.cpus;
	running->capacity_ns = a->info.cpus * analysis_duration(a);
	running->excess_ns =
		running->is_made ? surplus(running->running_ns, running->capacity_ns) : 0;
	if (percent(running->excess_ns, running->capacity_ns) > STATES_TOLERANCE_PERCENT)
		running->cause = "context switches that are missing from the trace";
}

struct self_check self_check_of(const struct analysis *a)
{
	struct self_check check = { .cpu = check_cpu(a) };

	if (a->model.has_states)
		check_threads(a, &check);
	return check;
}

char *cpu_check_warning(const struct cpu_check *check)
{
	struct buf text = { 0 };

	if (check->unexplained_cause)
		buf_printf(&text,
			   "%s (%.0f%%) of the kernel's %s of CPU time is unexplained: it has no "
			   "samples. The likely cause is %s.",
			   format_time(check->unexplained_ns).text,
			   percent(check->unexplained_ns, check->kernel_ns),
			   format_time(check->kernel_ns).text, check->unexplained_cause);
	if (check->excess_cause)
		buf_printf(&text,
			   "%sThe samples stand for %s more than the kernel's %s of CPU time. The "
			   "likely cause is %s.",
			   text.len ? " " : "", format_time(check->excess_ns).text,
			   format_time(check->kernel_ns).text, check->excess_cause);
	return text.len ? buf_string(&text) : NULL;
}
