#include "analysis/findings.h"

#include "analysis/attribution.h"
#include "analysis/lasting_findings.h"
#include "analysis/request_findings.h"

#define MAX_FINDINGS 7
/* A method or a wait that takes each request of a route less than this does not make it slow. */
#define SLOW_STEP (5 * MILLISECOND)
/* How many of the heaviest functions are candidates, and how many of one kind are reported. */
#define CANDIDATES 10
#define OF_ONE_KIND 2

/* Fewer collections than this say too little about who allocates. */
#define ENOUGH_TRIGGERS 10
#define EXCEPTION_COST (10 * MICROSECOND) /* roughly */

struct writer {
	struct finding_writer out;
	const struct findings *findings;
	/* The process's work is mostly requests, so what costs them no time is no finding. */
	bool serves_requests;
};

/* Returns the route that has most of the entry's weight in requests, or NULL. */
static const struct route *route_of(const struct function_total *entry)
{
	return entry ? votes_winner(&entry->routes).item : NULL;
}

static uint64_t route_weight(const struct function_total *entry)
{
	return votes_winner(&entry->routes).weight;
}

static void put_place(struct writer *w, const struct function_total *entry)
{
	finding_put_place(&w->out, entry->function, function_total_line(entry));
}

static void add_finding(struct writer *w, const char *kind, const struct function_total *entry,
			enum view view, uint64_t cost_ns, uint64_t request_ns)
{
	finding_add(&w->out, (struct finding){ .kind = kind,
					       .function = entry ? entry->function : NULL,
					       .location = function_total_line(entry),
					       .route = route_of(entry),
					       .view = view,
					       .request_ns = request_ns,
					       .cost_ns = cost_ns });
}

/* Whether requests lose enough time to `ns` for a finding about the whole process. */
static bool slows_requests(const struct writer *w, uint64_t ns, double least_percent)
{
	const struct request_totals *requests = &w->out.analysis->requests;

	return ns >= NOTICEABLE && percent(ns, requests->ns) >= least_percent;
}

/* Whether the entry's waits matter to its route, however little they are of the whole trace. */
static bool slows_route(const struct writer *w, const struct function_total *entry)
{
	return request_time_matters(w->out.analysis, route_of(entry), route_weight(entry),
				    SLOW_STEP);
}

/* Whether `ns` is noticeable, and at least `least_percent` of the trace's duration. */
static bool is_significant(const struct writer *w, uint64_t ns, double least_percent)
{
	return ns >= NOTICEABLE && percent(ns, w->out.duration) >= least_percent;
}

static double per_second(const struct writer *w, uint64_t amount)
{
	return (double)amount * SECOND / (double)w->out.duration;
}

/* Returns `ns` of CPU time in `route`, with its share of the route's waiting for a CPU. */
static uint64_t with_runnable(const struct writer *w, const struct route *route, uint64_t ns)
{
	const uint64_t *time = request_totals_of(&w->out.analysis->requests, route)->time;

	return ns + (uint64_t)(percent(MIN(ns, time[TIME_CPU]), time[TIME_CPU]) / 100 *
			       (double)time[TIME_RUNNABLE]);
}

static bool is_hot(const struct writer *w, const struct function_total *entry)
{
	const struct analysis *a = w->out.analysis;
	const struct route *route = route_of(entry);
	uint64_t requests = request_totals_of(&a->requests, route)->durations.count;
	double share = percent(entry->weight, w->findings->cpu_ns);

	if (!w->serves_requests || !requests || 2 * entry->request_weight < entry->weight)
		return is_significant(w, entry->weight, 10) && share >= 15 &&
		       (!w->serves_requests || function_is_user_code(entry->function));
	/* Some method is the heaviest in every service. It has to make its requests slow. */
	return route_weight(entry) / requests >= (share >= 60 ? SLOW_STEP / 2 : SLOW_STEP) &&
	       request_time_matters(a, route, with_runnable(w, route, route_weight(entry)), 0);
}

static void describe_hot_method(struct writer *w, const struct function_total *entry)
{
	const struct route *route = route_of(entry);

	const struct location *line = function_total_line(entry);
	auto_free char *place = display_place(line, false);

	finding_put_name(&w->out, entry->function);
	buf_printf(&w->out.text, " is hot: it takes %.0f%% of the CPU time (%s, %.2f of a CPU)%s.",
		   percent(entry->weight, w->findings->cpu_ns), format_time(entry->weight).text,
		   percent(entry->weight, w->out.duration) / 100,
		   function_is_user_code(entry->function) ?
			   ", with the library code that it calls" :
			   "");
	finding_put_share(&w->out, route, route_weight(entry));
	if (place)
		buf_printf(&w->out.text, " %.0f%% of its time is at %s.",
			   percent(votes_winner(&entry->lines).weight, entry->weight), place);
	add_finding(w, "hot-method", entry, VIEW_CPU, entry->weight,
		    with_runnable(w, route, entry->request_weight));
}

static void find_hot_code(struct writer *w)
{
	const struct findings *f = w->findings;
	uint64_t total = f->cpu_ns;
	const struct function_total *entry = NULL;

	for (int n = 0, found = 0; n < CANDIDATES && found < OF_ONE_KIND &&
				   (entry = function_totals_next(&f->cpu, entry));
	     n++) {
		if (!is_hot(w, entry))
			continue;
		describe_hot_method(w, entry);
		found++;
	}
	if (is_significant(w, f->compiling_ns, 20) && percent(f->compiling_ns, total) >= 20 &&
	    (!w->serves_requests || slows_requests(w, f->request_compiling_ns, 20))) {
		buf_printf(&w->out.text,
			   "The JIT compiler takes %.0f%% of the CPU time (%s). The process is "
			   "still warming up, or keeps generating code.",
			   percent(f->compiling_ns, total), format_time(f->compiling_ns).text);
		add_finding(w, "jit", NULL, VIEW_CPU, f->compiling_ns, f->request_compiling_ns);
	}
	if (!w->serves_requests && is_significant(w, f->spinning_ns, 10) &&
	    percent(f->spinning_ns, total) >= 15) {
		buf_printf(
			&w->out.text,
			"Idle thread pool threads spin while they wait for work, which takes "
			"%.0f%% of the CPU time (%s). DOTNET_ThreadPool_UnfairSemaphoreSpinLimit=0 "
			"saves that, at some cost in latency.",
			percent(f->spinning_ns, total), format_time(f->spinning_ns).text);
		add_finding(w, "pool-spinning", NULL, VIEW_CPU, f->spinning_ns, 0);
	}
}

/*
 * Whether a shortage of CPUs could explain the waits for a library's lock. Libraries hold their
 * locks briefly, but if the holder loses its CPU, the other threads queue until it gets one again.
 */
static bool may_be_preemption(const struct writer *w, const struct function_total *entry)
{
	if (entry->longest >= MIN(SECOND, w->out.duration))
		return false;
	return w->out.analysis->model.has_states ?
		       2 * entry->weight < w->findings->states[STATE_RUNNABLE] :
		       entry->weight < w->out.duration;
}

/* A wait that has not ended has no releaser, and its owner may have changed since its start. */
static const struct thread *owner_in(const struct writer *w, const struct function_total *entry)
{
	map_each(const struct lock_edge, edge, &w->out.analysis->waits.edges) {
		if (edge->address && edge->place && edge->place->function == entry->function &&
		    edge->waited_ns >= MIN(SECOND, entry->longest / 2))
			return edge->owner;
	}
	return process_find_thread(entry->process, entry->other_tid);
}

static void describe_lock(struct writer *w, const struct function_total *entry, bool in_library)
{
	const struct thread *other = owner_in(w, entry);
	const char *place = in_library ? "library code that is called by " : "";

	if (!other && entry->longest == w->out.duration) {
		buf_printf(&w->out.text, "A thread waits for a lock in %s", place);
		put_place(w, entry);
		buf_printf(&w->out.text, " for the whole %s. It may be deadlocked.",
			   format_time(w->out.duration).text);
		return;
	}
	buf_printf(&w->out.text, "A lock is contended in %s", place);
	put_place(w, entry);
	buf_printf(&w->out.text, ": threads wait for it for %s in all, in %s. The longest takes %s",
		   format_time(entry->weight).text, format_counted(entry->count, "wait").text,
		   format_time(entry->longest).text);
	if (other)
		buf_printf(&w->out.text, ", behind thread %u (%s)", other->tid, other->name);
	buf_u8(&w->out.text, '.');
	if (other && entry->longest >= SECOND)
		finding_put_owner(&w->out, w->findings, other);
}

/* Returns the time that requests spend in `function`, by one of the totals. */
static uint64_t request_weight_in(const struct function_totals *totals,
				  const struct function *function)
{
	const struct function_total *entry = map_find_id(&totals->entries, function->index);

	return entry ? entry->request_weight : 0;
}

static void find_locks(struct writer *w, const struct function_totals *totals, bool in_library)
{
	const struct findings *f = w->findings;
	const struct function_total *entry = NULL;

	for (int n = 0; n < OF_ONE_KIND && (entry = function_totals_next(totals, entry)); n++) {
		if ((!is_significant(w, entry->weight, 5) && !slows_route(w, entry)) ||
		    (in_library && may_be_preemption(w, entry)))
			continue;
		describe_lock(w, entry, in_library);
		finding_put_share(&w->out, route_of(entry), route_weight(entry));
		/* What the method does while it holds the lock is part of the same fault. */
		uint64_t holding = request_weight_in(&f->pool_waits, entry->function) +
				   request_weight_in(&f->cpu, entry->function);
		add_finding(w, "lock-contention", entry, VIEW_LOCKS, entry->weight,
			    entry->request_weight + MIN(holding, 4 * entry->request_weight));
	}
}

static void find_blocked_pool(struct writer *w, const struct function_totals *totals, bool on_tasks)
{
	const struct function_total *entry = function_totals_next(totals, NULL);

	if (!entry ||
	    (!is_significant(w, entry->weight, on_tasks ? 5 : 25) && !slows_route(w, entry)))
		return;
	buf_text(&w->out.text, on_tasks ? "Sync-over-async: " : "");
	put_place(w, entry);
	buf_printf(&w->out.text, " blocks thread pool threads %s for %s in all",
		   on_tasks ? "on tasks (Wait, Result)" : "in sleeps, waits or I/O",
		   format_time(entry->weight).text);
	if (is_significant(w, entry->weight, 5))
		buf_printf(&w->out.text, ", which keeps %.1f of them from other work",
			   percent(entry->weight, w->out.duration) / 100);
	buf_u8(&w->out.text, '.');
	finding_put_share(&w->out, route_of(entry), route_weight(entry));
	if (w->out.analysis->starvations)
		buf_printf(&w->out.text, " The pool was starved, and added %s.",
			   format_counted(w->out.analysis->starvations, "thread").text);
	add_finding(w, on_tasks ? "sync-over-async" : "blocked-pool", entry, VIEW_BLOCKED,
		    entry->weight, entry->request_weight);
}

/* Requests that wait for their first thread have not begun, so their wait is not in the trace. */
static void find_starvation(struct writer *w)
{
	const struct findings *f = w->findings;
	const struct function_totals *kinds[] = { &f->task_waits, &f->pool_waits, &f->locks };
	const struct function_total *blocker = NULL;

	if (!w->out.analysis->requests.count || !w->out.analysis->starvations)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		const struct function_total *entry = function_totals_next(kinds[i], NULL);
		if (entry && entry->weight >= (blocker ? blocker->weight : NOTICEABLE))
			blocker = entry;
	}
	buf_printf(
		&w->out.text,
		"The thread pool is starved: %s it had work and no thread finished any for half a "
		"second. Requests then also wait before they begin, which their durations leave "
		"out.",
		w->out.analysis->starvations == 1 ?
			"once" :
			format_counted(w->out.analysis->starvations, "time").text);
	if (blocker) {
		buf_text(&w->out.text, " Its threads are blocked most in ");
		put_place(w, blocker);
		buf_u8(&w->out.text, '.');
	}
	/* It ranks below the finding about its cause. */
	add_finding(w, "thread-pool-starvation", blocker, VIEW_BLOCKED, 0,
		    blocker ? blocker->request_weight / 2 : 0);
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

/* Returns the time that requests lose to `paused_ns` of the GC's pauses. */
static uint64_t request_gc_ns(const struct writer *w, uint64_t paused_ns)
{
	const struct analysis *a = w->out.analysis;

	return (uint64_t)(percent(paused_ns, a->pause_totals.ns) / 100 *
			  (double)a->requests.time[TIME_GC]);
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
	const struct function_total *entry = function_totals_next(totals, NULL),
				    *type = function_totals_next(&f->allocated_types, NULL);
	/* The budget is for small objects, and tells nothing of a collection for a large one. */
	bool large = gc->by_large > gc->by_allocation / 10;
	uint64_t bytes = f->allocators.weight ?: gc->by_allocation > 1 && !large ? gc->budget : 0;

	if (per_second(w, bytes) < 50e6 && !is_significant(w, gc->paused_by_allocation, 3) &&
	    (gc->by_allocation < 5 || per_second(w, gc->by_allocation) < 5))
		return;
	if (w->serves_requests &&
	    !slows_requests(w, request_gc_ns(w, gc->paused_by_allocation), 15))
		return;
	buf_text(&w->out.text, "Allocation pressure:");
	if (bytes)
		buf_printf(&w->out.text, " about %s a second is allocated.",
			   format_size((uint64_t)per_second(w, bytes)).text);
	if (gc->by_allocation)
		buf_printf(&w->out.text,
			   " %s causes %s, with pauses of %s in all (%.1f%% of the time).",
			   bytes ? "Allocation" : "allocation",
			   format_counted(gc->by_allocation, "collection").text,
			   format_time(gc->paused_by_allocation).text,
			   percent(gc->paused_by_allocation, w->out.duration));
	if (large)
		buf_printf(&w->out.text, " Large objects cause %.0f%% of the collections.",
			   percent(gc->by_large, gc->by_allocation));
	if (entry && (entry->function->kind != MODULE_MANAGED || !entry->function->name ||
		      (!type && totals->count < ENOUGH_TRIGGERS)))
		entry = NULL;
	if (entry) {
		buf_u8(&w->out.text, ' ');
		put_place(w, entry);
		buf_printf(&w->out.text,
			   type ? " allocates %.0f%% of the bytes." :
				  " sets off %.0f%% of the collections.",
			   percent(entry->weight, totals->weight));
	}
	if (type)
		buf_printf(&w->out.text, " The top type is %s (%.0f%%).", type->function->name,
			   percent(type->weight, f->allocated_types.weight));
	/* Allocating and clearing a byte costs somewhere near a quarter of a nanosecond. Among
	 * requests, it ranks just below the long pauses that it may cause. */
	add_finding(w, "allocation-pressure", entry, type ? VIEW_ALLOC : VIEW_CPU,
		    gc->paused_by_allocation + bytes / 4,
		    request_gc_ns(w, gc->paused_by_allocation) * 9 / 10);
}

static void find_pauses(struct writer *w, const struct gc_totals *gc)
{
	const struct interval_totals *all = &w->out.analysis->pause_totals;
	const struct function_total *inducer =
		function_totals_next(&w->findings->gc_inducers, NULL);

	if (is_significant(w, gc->paused_by_induced, 1)) {
		buf_printf(&w->out.text, "GC.Collect is called %s",
			   format_counted(gc->induced, "time").text);
		if (inducer && inducer->function->kind == MODULE_MANAGED) {
			buf_text(&w->out.text, ", most often by ");
			put_place(w, inducer);
		}
		buf_printf(&w->out.text, ". That pauses the process for %s (%.1f%% of the time).",
			   format_time(gc->paused_by_induced).text,
			   percent(gc->paused_by_induced, w->out.duration));
		add_finding(w, "induced-gc", inducer, VIEW_CPU, gc->paused_by_induced,
			    request_gc_ns(w, gc->paused_by_induced) * 9 / 10);
	}
	bool starved = gc->runnable >= NOTICEABLE && gc->runnable * 2 >= gc->running;
	uint64_t request_ns = request_gc_ns(w, all->ns);
	bool is_felt = all->longest >= 20 * MILLISECOND && slows_requests(w, request_ns, 15);
	if (all->longest < 100 * MILLISECOND && !is_felt &&
	    (w->serves_requests || !starved || !is_significant(w, all->ns, 3)))
		return;
	buf_printf(&w->out.text,
		   "GC pauses take %s in all (%.1f%% of the time), and the longest takes %s.",
		   format_time(all->ns).text, percent(all->ns, w->out.duration),
		   format_time(all->longest).text);
	if (starved)
		buf_printf(&w->out.text,
			   " During them, the GC's threads wait for a CPU for %s and run for %s.",
			   format_time(gc->runnable).text, format_time(gc->running).text);
	if (request_ns)
		buf_printf(&w->out.text, " They are %.0f%% of the time of all requests.",
			   percent(request_ns, w->out.analysis->requests.ns));
	const struct function_total *cause =
		2 * gc->paused_by_induced > all->ns ?
			inducer :
			function_totals_next(&w->findings->gc_triggers, NULL);
	if (cause && (!function_is_user_code(cause->function) || cause->count < 2 ||
		      (cause != inducer && 2 * cause->count <= w->findings->gc_triggers.count)))
		cause = NULL;
	if (cause) {
		buf_u8(&w->out.text, ' ');
		put_place(w, cause);
		buf_text(&w->out.text, " sets off most of them.");
	}
	add_finding(w, "gc-pauses", cause, VIEW_BLOCKED, all->ns, request_ns);
}

static void find_cpu_shortage(struct writer *w)
{
	const uint64_t *states = w->findings->states;
	const struct request_totals *requests = &w->out.analysis->requests;
	uint64_t runnable = requests->time[TIME_RUNNABLE];
	const struct throttling_report *worst = NULL;

	vec_each(total, &w->out.analysis->throttling_totals)
		worst = total->periods && (!worst || total->ns > worst->ns) ? total : worst;
	if (worst) {
		const struct cgroup *cgroup = worst->cgroup;
		buf_printf(&w->out.text,
			   "CPU throttling: the cgroup%s%s runs out of its quota of %.2f CPUs in "
			   "%s of %s, and is held back for %s, summed over CPUs.",
			   *cgroup->path ? " " : "", cgroup->path,
			   percent(cgroup->quota_ns, cgroup->period_ns) / 100,
			   format_counted(worst->periods, "period").text,
			   format_time(cgroup->period_ns).text, format_time(worst->ns).text);
		add_finding(w, "cpu-throttling", NULL, VIEW_THREAD_TIME, worst->ns, runnable);
	} else if (is_significant(w, states[STATE_RUNNABLE], 25) &&
		   percent(states[STATE_RUNNABLE], states[STATE_RUNNING]) >= 33 &&
		   (!w->serves_requests ||
		    (slows_requests(w, runnable, 25) && runnable / requests->count >= SLOW_STEP))) {
		buf_printf(&w->out.text,
			   "Threads are short of CPUs: they wait for one for %s, and run for %s.",
			   format_time(states[STATE_RUNNABLE]).text,
			   format_time(states[STATE_RUNNING]).text);
		/* Discount it: busy threads that queue behind each other do not all lose time. */
		add_finding(w, "cpu-shortage", NULL, VIEW_THREAD_TIME,
			    MIN(states[STATE_RUNNABLE], states[STATE_RUNNING]) / 2, runnable / 2);
	}
}

static void find_exceptions(struct writer *w)
{
	const struct findings *f = w->findings;
	const struct function_total *thrower = function_totals_next(&f->throwers, NULL),
				    *type = function_totals_next(&f->thrown_types, NULL);

	if (!thrower || !type || f->throwers.weight < 50 || per_second(w, f->throwers.weight) < 10)
		return;
	buf_printf(&w->out.text,
		   "%.0f exceptions a second are thrown. %.0f%% are %s, and %.0f%% come from ",
		   per_second(w, f->throwers.weight), percent(type->weight, f->throwers.weight),
		   type->function->name, percent(thrower->weight, f->throwers.weight));
	put_place(w, thrower);
	buf_u8(&w->out.text, '.');
	add_finding(w, "exceptions", thrower, VIEW_EXCEPTIONS, f->throwers.weight * EXCEPTION_COST,
		    f->throwers.request_weight * EXCEPTION_COST);
}

static int by_cost(const void *a, const void *b)
{
	const struct finding *x = a, *y = b;
	return COMPARE(y->request_ns, x->request_ns)   ?:
		       COMPARE(y->cost_ns, x->cost_ns) ?:
							 strcmp(x->text, y->text);
}

void findings_finish(struct findings *f, const struct analysis *analysis)
{
	uint64_t work_ns = f->cpu_ns - f->compiling_ns - f->spinning_ns;
	struct writer w = { .out = { .list = &f->list,
				     .analysis = analysis,
				     .duration = MAX(analysis_duration(analysis), 1) },
			    .findings = f,
			    .serves_requests =
				    analysis->requests.count && 5 * f->request_cpu_ns >= work_ns };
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
	find_starvation(&w);
	request_findings_write(&w.out, analysis->starvations ||
					       is_significant(&w, f->task_waits.weight, 100));
	lasting_findings_write(&w.out, f);
	vec_free(&w.out.text);
	vec_sort(&f->list, by_cost);
	while (f->list.len > MAX_FINDINGS)
		free(f->list.at[--f->list.len].text);
}

void findings_deinit(struct findings *f)
{
	struct function_totals *totals[] = {
		&f->cpu,	  &f->library_locks, &f->locks,		  &f->task_waits,
		&f->pool_waits,	  &f->allocators,    &f->allocated_types, &f->throwers,
		&f->thrown_types, &f->gc_triggers,   &f->gc_inducers,	  &f->survivors
	};

	vec_free(&f->places);

	for (size_t i = 0; i < ARRAY_SIZE(totals); i++)
		map_clear(&totals[i]->entries);
	vec_each(finding, &f->list)
		free(finding->text);
	vec_free(&f->list);
}
