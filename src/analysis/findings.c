#include "analysis/findings.h"

#include "analysis/attribution.h"
#include "base/clock.h"
#include "base/text.h"

#define MAX_FINDINGS 7
/* A time shorter than this is never reported, however short the trace. */
#define NOTICEABLE (50 * MILLISECOND)

#define POOL_SEMAPHORE "System.Threading.LowLevelLifoSemaphore."
/* Fewer collections than this say too little about who allocates. */
#define ENOUGH_TRIGGERS 10

struct entry {
	const struct function *function;
	uint64_t weight, count, longest;
	uint32_t other_tid; /* the `other_tid` of the longest sample */
	const struct process *process;
};

static void add(struct function_totals *totals, const struct function *function,
		const struct sample *sample)
{
	struct entry *entry = map_intern_id(&totals->entries, function->index, sizeof(*entry));

	entry->function = function;
	entry->weight += sample->weight;
	entry->count++;
	if (sample->weight > entry->longest) {
		entry->longest = sample->weight;
		entry->other_tid = sample->other_tid;
		entry->process = sample->thread ? sample->thread->process : NULL;
	}
	totals->weight += sample->weight;
	totals->count++;
}

static bool is_compiling(struct stack stack)
{
	for (uint32_t i = 0; i < stack.depth && stack_function(stack, i)->kind != MODULE_MANAGED;
	     i++) {
		if (text_starts(stack_function(stack, i)->module->name, "libclrjit"))
			return true;
	}
	return false;
}

/*
 * Returns the function that a finding blames for a CPU sample. It skips kernel frames, because the
 * author of a process without managed code cannot change those.
 */
static const struct function *charged_cpu_function(struct stack stack)
{
	uint32_t i = attribution_user_frame(stack);

	while (i + 1 < stack.depth && stack_function(stack, i)->kind == MODULE_KERNEL)
		i++;
	return stack_function(stack, i);
}

/* Whether `function` is one function, and not a label or all the unnamed code of a module. */
static bool is_identified(const struct function *function)
{
	return function->kind != MODULE_MARKER && (function->name || function->offset);
}

/* Whether a function of `stack`, from `first` to before `end`, has a name that starts with `text`.
 */
static bool has_frame(struct stack stack, uint32_t first, uint32_t end, const char *text)
{
	for (uint32_t i = first; i < end; i++) {
		if (text_starts(stack_function(stack, i)->name ?: "", text))
			return true;
	}
	return false;
}

/* A thread has no name in the traces of other tools, but its stack shows the pool's loop. */
static bool is_on_pool_thread(const struct sample *sample)
{
	const char *name = sample->thread ? sample->thread->name : "";

	return text_starts(name, ".NET TP Worker") || text_starts(name, ".NET ThreadPool") ||
	       (!*name && has_frame(sample->stack, sample->self, sample->stack.depth,
				    "System.Threading.ThreadPoolWorkQueue.Dispatch"));
}

static void add_cpu(struct findings *f, const struct sample *sample)
{
	struct stack stack = sample->stack;
	const struct function *function = charged_cpu_function(stack);

	/* The thread may have been waiting in native code, so the sample is no evidence of work. */
	if (sample->state == STATE_UNKNOWN)
		return;
	f->cpu_ns += sample->weight;
	if (!function_is_user_code(function) &&
	    has_frame(stack, 0, stack.depth, POOL_SEMAPHORE "Wait")) {
		/* Below WaitForSignal, the thread has stopped spinning, and parks or wakes. */
		if (!has_frame(stack, 0, stack.depth, POOL_SEMAPHORE "WaitForSignal"))
			f->spinning_ns += sample->weight;
	} else if (is_compiling(stack)) {
		f->compiling_ns += sample->weight;
	} else if (is_identified(function) && !text_starts(function->name ?: "", POOL_SEMAPHORE)) {
		add(&f->cpu, function, sample);
	}
}

static void add_blocked(struct findings *f, const struct sample *sample,
			const struct function *function)
{
	if ((sample->state == STATE_SLEEP || sample->state == STATE_WAIT ||
	     sample->state == STATE_IO) &&
	    function_is_user_code(function) && is_on_pool_thread(sample))
		add(sample->for_task ? &f->task_waits : &f->pool_waits, function, sample);
}

static void add_lock_wait(struct findings *f, const struct sample *sample,
			  const struct function *function)
{
	/* The runtime holds EventSource's lock for a moment when a session starts or stops. */
	if (sample->length_unknown || !function_is_user_code(function) ||
	    has_frame(sample->stack, 0, sample->self, "System.Diagnostics.Tracing."))
		return;
	add(sample->in_library ? &f->library_locks : &f->locks, function, sample);
}

void findings_add(struct findings *f, const struct sample *sample)
{
	/* These threads work for the recording. */
	if (sample->thread && thread_serves_tracing(sample->thread))
		return;
	const struct function *function = sample_self_function(sample);
	switch (sample->view) {
	case VIEW_CPU:
		add_cpu(f, sample);
		break;
	case VIEW_BLOCKED:
		add_blocked(f, sample, function);
		break;
	case VIEW_LOCKS:
		add_lock_wait(f, sample, function);
		break;
	case VIEW_ALLOC:
		add(&f->allocators, function, sample);
		add(&f->allocated_types, stack_function(sample->stack, 0), sample);
		break;
	case VIEW_EXCEPTIONS:
		add(&f->throwers, function, sample);
		add(&f->thrown_types, stack_function(sample->stack, 0), sample);
		break;
	case VIEW_GC_TRIGGERS:
		add(sample->state == STATE_GC ? &f->gc_triggers : &f->gc_inducers, function,
		    sample);
		break;
	case VIEW_STATES:
		f->states[sample->state] += sample->weight;
		break;
	default:
		break;
	}
}

/* Returns the next entry after `previous` by falling weight, or the heaviest for NULL. */
static const struct entry *heaviest(const struct function_totals *totals,
				    const struct entry *previous)
{
	const struct entry *best = NULL;

	map_each(const struct entry, entry, &totals->entries) {
		bool after = !previous || entry->weight < previous->weight ||
			     (entry->weight == previous->weight &&
			      entry->function->index > previous->function->index);
		if (after && (!best || entry->weight > best->weight ||
			      (entry->weight == best->weight &&
			       entry->function->index < best->function->index)))
			best = entry;
	}
	return best;
}

struct writer {
	struct findings *findings;
	const struct analysis *analysis;
	uint64_t duration;
	struct buf text;
};

static void put_name(struct writer *w, const struct function *function)
{
	auto_free char *label = function_label(function);
	buf_text(&w->text, label);
}

static void add_finding(struct writer *w, const char *kind, const struct entry *entry,
			enum view view, uint64_t cost_ns)
{
	vec_push(&w->findings->list,
		 (struct finding){ .kind = kind,
				   .text = xstrdup(buf_string(&w->text)),
				   .function = entry ? entry->function : NULL,
				   .view = view,
				   .cost = (double)cost_ns / (double)w->duration });
	w->text.len = 0;
}

/* Whether `ns` is noticeable, and at least `least_percent` of the trace's duration. */
static bool is_significant(const struct writer *w, uint64_t ns, double least_percent)
{
	return ns >= NOTICEABLE && percent(ns, w->duration) >= least_percent;
}

static double per_second(const struct writer *w, uint64_t amount)
{
	return (double)amount * SECOND / (double)w->duration;
}

static void find_hot_code(struct writer *w)
{
	const struct findings *f = w->findings;
	uint64_t total = f->cpu_ns;
	const struct entry *entry = NULL;

	for (int n = 0; n < 2 && (entry = heaviest(&f->cpu, entry)) &&
			is_significant(w, entry->weight, 10) && percent(entry->weight, total) >= 15;
	     n++) {
		put_name(w, entry->function);
		buf_printf(&w->text,
			   " is hot: it takes %.0f%% of the CPU time (%s, %.2f of a CPU)%s.",
			   percent(entry->weight, total), format_time(entry->weight).text,
			   percent(entry->weight, w->duration) / 100,
			   function_is_user_code(entry->function) ?
				   ", with the library code that it calls" :
				   "");
		add_finding(w, "hot-method", entry, VIEW_CPU, entry->weight);
	}
	if (is_significant(w, f->compiling_ns, 20) && percent(f->compiling_ns, total) >= 20) {
		buf_printf(&w->text,
			   "The JIT compiler takes %.0f%% of the CPU time (%s). The process is "
			   "still warming up, or keeps generating code.",
			   percent(f->compiling_ns, total), format_time(f->compiling_ns).text);
		add_finding(w, "jit", NULL, VIEW_CPU, f->compiling_ns);
	}
	if (is_significant(w, f->spinning_ns, 10) && percent(f->spinning_ns, total) >= 15) {
		buf_printf(
			&w->text,
			"Idle thread pool threads spin while they wait for work, which takes "
			"%.0f%% of the CPU time (%s). DOTNET_ThreadPool_UnfairSemaphoreSpinLimit=0 "
			"saves that, at some cost in latency.",
			percent(f->spinning_ns, total), format_time(f->spinning_ns).text);
		add_finding(w, "pool-spinning", NULL, VIEW_CPU, f->spinning_ns);
	}
}

/*
 * Whether a shortage of CPUs could explain the waits for a library's lock. Libraries hold their
 * locks briefly, but if the holder loses its CPU, the other threads queue until it gets one again.
 */
static bool may_be_preemption(const struct writer *w, const struct entry *entry)
{
	if (entry->longest >= MIN(SECOND, w->duration))
		return false;
	return w->analysis->model.has_states ?
		       2 * entry->weight < w->findings->states[STATE_RUNNABLE] :
		       entry->weight < w->duration;
}

static void describe_lock(struct writer *w, const struct entry *entry, bool in_library)
{
	const struct thread *other = process_find_thread(entry->process, entry->other_tid);
	const char *place = in_library ? "library code that is called by " : "";

	if (entry->longest == w->duration) {
		buf_printf(&w->text, "A thread waits for a lock in %s", place);
		put_name(w, entry->function);
		buf_printf(&w->text, " for the whole %s. It may be deadlocked.",
			   format_time(w->duration).text);
		return;
	}
	buf_printf(&w->text, "A lock is contended in %s", place);
	put_name(w, entry->function);
	buf_printf(&w->text, ": threads wait for it for %s in all, in %s. The longest takes %s",
		   format_time(entry->weight).text, format_counted(entry->count, "wait").text,
		   format_time(entry->longest).text);
	if (other)
		buf_printf(&w->text, ", behind thread %u (%s)", other->tid, other->name);
	buf_u8(&w->text, '.');
}

static void find_locks(struct writer *w, const struct function_totals *totals, bool in_library)
{
	const struct entry *entry = NULL;

	for (int n = 0;
	     n < 2 && (entry = heaviest(totals, entry)) && is_significant(w, entry->weight, 5);
	     n++) {
		if (in_library && may_be_preemption(w, entry))
			continue;
		describe_lock(w, entry, in_library);
		add_finding(w, "lock-contention", entry, VIEW_LOCKS, entry->weight);
	}
}

static void find_blocked_pool(struct writer *w, const struct function_totals *totals, bool on_tasks)
{
	const struct entry *entry = heaviest(totals, NULL);

	if (!entry || !is_significant(w, entry->weight, on_tasks ? 5 : 25))
		return;
	buf_text(&w->text, on_tasks ? "Sync-over-async: " : "");
	put_name(w, entry->function);
	buf_printf(&w->text,
		   " blocks thread pool threads %s for %s in all, which keeps %.1f of them from "
		   "other work.",
		   on_tasks ? "on tasks (Wait, Result)" : "in sleeps, waits or I/O",
		   format_time(entry->weight).text, percent(entry->weight, w->duration) / 100);
	if (w->analysis->starvations)
		buf_printf(&w->text, " The pool was starved, and added %s.",
			   format_counted(w->analysis->starvations, "thread").text);
	add_finding(w, on_tasks ? "sync-over-async" : "blocked-pool", entry, VIEW_BLOCKED,
		    entry->weight);
}

struct gc_totals {
	uint64_t runnable, running;
	uint64_t by_allocation, by_large, paused_by_allocation, budget, induced, paused_by_induced;
};

static struct gc_totals add_up_pauses(const struct analysis *a)
{
	struct gc_totals t = { 0 };

	vec_each(pause, &a->pauses) {
		uint64_t length = pause->end - pause->start;
		bool starts = pause->started[0] || pause->started[1] || pause->started[2];
		t.running += pause->gc_thread_ns[SCHED_RUNNING];
		t.runnable += pause->gc_thread_ns[SCHED_RUNNABLE];
		if (gc_reason_is_allocation(pause->reason)) {
			t.by_allocation += starts;
			t.by_large += starts && gc_reason_is_large_object(pause->reason);
			t.paused_by_allocation += length;
			t.budget += pause->reason ? 0 : pause->budget;
		} else if (gc_reason_is_induced(pause->reason)) {
			t.induced += starts;
			t.paused_by_induced += length;
		}
	}
	return t;
}

/*
 * Reports allocation pressure. Without allocation samples, it uses the stacks that triggered
 * collections as samples of who allocates.
 */
static void find_allocation(struct writer *w, const struct gc_totals *gc)
{
	const struct findings *f = w->findings;
	const struct function_totals *totals =
		f->allocators.count ? &f->allocators : &f->gc_triggers;
	const struct entry *entry = heaviest(totals, NULL),
			   *type = heaviest(&f->allocated_types, NULL);
	/* The budget is for small objects, and tells nothing of a collection for a large one. */
	bool large = gc->by_large > gc->by_allocation / 10;
	uint64_t bytes = f->allocators.weight ?: gc->by_allocation > 1 && !large ? gc->budget : 0;

	if (per_second(w, bytes) < 50e6 && !is_significant(w, gc->paused_by_allocation, 3) &&
	    (gc->by_allocation < 5 || per_second(w, gc->by_allocation) < 5))
		return;
	buf_text(&w->text, "Allocation pressure:");
	if (bytes)
		buf_printf(&w->text, " about %s a second is allocated.",
			   format_size((uint64_t)per_second(w, bytes)).text);
	if (gc->by_allocation)
		buf_printf(&w->text,
			   " %s causes %s, with pauses of %s in all (%.1f%% of the time).",
			   bytes ? "Allocation" : "allocation",
			   format_counted(gc->by_allocation, "collection").text,
			   format_time(gc->paused_by_allocation).text,
			   percent(gc->paused_by_allocation, w->duration));
	if (large)
		buf_printf(&w->text, " Large objects cause %.0f%% of the collections.",
			   percent(gc->by_large, gc->by_allocation));
	if (entry && (entry->function->kind != MODULE_MANAGED || !entry->function->name ||
		      (!type && totals->count < ENOUGH_TRIGGERS)))
		entry = NULL;
	if (entry) {
		buf_u8(&w->text, ' ');
		put_name(w, entry->function);
		buf_printf(&w->text,
			   type ? " allocates %.0f%% of the bytes." :
				  " sets off %.0f%% of the collections.",
			   percent(entry->weight, totals->weight));
	}
	if (type)
		buf_printf(&w->text, " The top type is %s (%.0f%%).", type->function->name,
			   percent(type->weight, f->allocated_types.weight));
	/* Allocating and clearing a byte costs somewhere near a quarter of a nanosecond. */
	add_finding(w, "allocation-pressure", entry, type ? VIEW_ALLOC : VIEW_CPU,
		    gc->paused_by_allocation + bytes / 4);
}

static void find_pauses(struct writer *w, const struct gc_totals *gc)
{
	const struct interval_totals *all = &w->analysis->pause_totals;
	const struct entry *inducer = heaviest(&w->findings->gc_inducers, NULL);

	if (is_significant(w, gc->paused_by_induced, 1)) {
		buf_printf(&w->text, "GC.Collect is called %s",
			   format_counted(gc->induced, "time").text);
		if (inducer && inducer->function->kind == MODULE_MANAGED) {
			buf_text(&w->text, ", most often by ");
			put_name(w, inducer->function);
		}
		buf_printf(&w->text, ". That pauses the process for %s (%.1f%% of the time).",
			   format_time(gc->paused_by_induced).text,
			   percent(gc->paused_by_induced, w->duration));
		add_finding(w, "induced-gc", inducer, VIEW_CPU, gc->paused_by_induced);
	}
	bool starved = gc->runnable >= NOTICEABLE && gc->runnable * 2 >= gc->running;
	if (all->longest < 100 * MILLISECOND && !(starved && is_significant(w, all->ns, 3)))
		return;
	buf_printf(&w->text,
		   "GC pauses take %s in all (%.1f%% of the time), and the longest takes %s.",
		   format_time(all->ns).text, percent(all->ns, w->duration),
		   format_time(all->longest).text);
	if (starved)
		buf_printf(&w->text,
			   " During them, the GC's threads wait for a CPU for %s and run for %s.",
			   format_time(gc->runnable).text, format_time(gc->running).text);
	add_finding(w, "gc-pauses", NULL, VIEW_BLOCKED, all->ns);
}

static void find_cpu_shortage(struct writer *w)
{
	const uint64_t *states = w->findings->states;
	const struct throttling_report *worst = NULL;

	vec_each(total, &w->analysis->throttling_totals)
		worst = total->periods && (!worst || total->ns > worst->ns) ? total : worst;
	if (worst) {
		const struct cgroup *cgroup = worst->cgroup;
		buf_printf(&w->text,
			   "CPU throttling: the cgroup%s%s runs out of its quota of %.2f CPUs in "
			   "%s of %s, and is held back for %s, summed over CPUs.",
			   *cgroup->path ? " " : "", cgroup->path,
			   percent(cgroup->quota_ns, cgroup->period_ns) / 100,
			   format_counted(worst->periods, "period").text,
			   format_time(cgroup->period_ns).text, format_time(worst->ns).text);
		add_finding(w, "cpu-throttling", NULL, VIEW_THREAD_TIME, worst->ns);
	} else if (is_significant(w, states[STATE_RUNNABLE], 25) &&
		   percent(states[STATE_RUNNABLE], states[STATE_RUNNING]) >= 33) {
		buf_printf(&w->text,
			   "Threads are short of CPUs: they wait for one for %s, and run for %s.",
			   format_time(states[STATE_RUNNABLE]).text,
			   format_time(states[STATE_RUNNING]).text);
		/* Discount it: busy threads that queue behind each other do not all lose time. */
		add_finding(w, "cpu-shortage", NULL, VIEW_THREAD_TIME,
			    MIN(states[STATE_RUNNABLE], states[STATE_RUNNING]) / 2);
	}
}

static void find_exceptions(struct writer *w)
{
	const struct findings *f = w->findings;
	const struct entry *thrower = heaviest(&f->throwers, NULL),
			   *type = heaviest(&f->thrown_types, NULL);

	if (!thrower || !type || f->throwers.count < 50 || per_second(w, f->throwers.count) < 10)
		return;
	buf_printf(&w->text,
		   "%.0f exceptions a second are thrown. %.0f%% are %s, and %.0f%% come from ",
		   per_second(w, f->throwers.count), percent(type->count, f->throwers.count),
		   type->function->name, percent(thrower->count, f->throwers.count));
	put_name(w, thrower->function);
	buf_u8(&w->text, '.');
	add_finding(w, "exceptions", thrower, VIEW_EXCEPTIONS,
		    f->throwers.count * 10000); /* An exception costs about 10 us. */
}

static int by_cost(const void *a, const void *b)
{
	const struct finding *x = a, *y = b;
	return COMPARE(y->cost, x->cost) ?: strcmp(x->text, y->text);
}

void findings_finish(struct findings *f, const struct analysis *analysis)
{
	struct writer w = { .findings = f,
			    .analysis = analysis,
			    .duration = MAX(analysis_duration(analysis), 1) };
	struct gc_totals gc = add_up_pauses(analysis);

	find_hot_code(&w);
	find_locks(&w, &f->locks, false);
	find_locks(&w, &f->library_locks, true);
	find_blocked_pool(&w, &f->task_waits, true);
	find_blocked_pool(&w, &f->pool_waits, false);
	find_allocation(&w, &gc);
	find_pauses(&w, &gc);
	find_cpu_shortage(&w);
	find_exceptions(&w);
	vec_free(&w.text);
	vec_sort(&f->list, by_cost);
	while (f->list.len > MAX_FINDINGS)
		free(f->list.at[--f->list.len].text);
}

void findings_deinit(struct findings *f)
{
	struct function_totals *totals[] = {
		&f->cpu,	  &f->library_locks, &f->locks,		  &f->task_waits,
		&f->pool_waits,	  &f->allocators,    &f->allocated_types, &f->throwers,
		&f->thrown_types, &f->gc_triggers,   &f->gc_inducers
	};

	for (size_t i = 0; i < ARRAY_SIZE(totals); i++)
		map_clear(&totals[i]->entries);
	vec_each(finding, &f->list)
		free(finding->text);
	vec_free(&f->list);
}
