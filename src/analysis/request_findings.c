#include "analysis/request_findings.h"

#define LEAST_SHARE 20 /* percent of a route's time */
#define SLOW_CALL (50 * MILLISECOND)
/* A call is in the tail if it takes this many times the median, and this much longer than that. */
#define TAIL_FACTOR 5
#define TAIL_MARGIN (80 * MILLISECOND)
#define LEAST_TAIL_SHARE 10
#define SLOW_AWAIT (10 * MILLISECOND)
/* A short delay is usually meant. */
#define LONG_DELAY (50 * MILLISECOND)
#define LONGEST_QUOTE 300

static uint64_t route_ns(const struct analysis *a, const struct route *route)
{
	return request_totals_of(&a->requests, route)->durations.sum;
}

bool request_time_matters(const struct analysis *a, const struct route *route, uint64_t ns,
			  uint64_t each)
{
	const struct histogram *all = &request_totals_of(&a->requests, route)->durations;

	return all->count && ns >= NOTICEABLE && ns / all->count >= each &&
	       percent(ns, all->sum) >= LEAST_SHARE;
}

void finding_put_share(struct finding_writer *w, const struct route *route, uint64_t ns)
{
	if (route && route_ns(w->analysis, route))
		buf_printf(&w->text, " That is %.0f%% of the time of %s.",
			   MIN(percent(ns, route_ns(w->analysis, route)), 100), route->name);
}

static void put_call(struct finding_writer *w, const struct call_totals *call,
		     const struct function *caller, const struct votes *lines)
{
	bool is_long = strlen(call->text) > LONGEST_QUOTE;

	buf_printf(&w->text, call->kind == CALL_SQL ? "the query '%.*s%s'" : "the call to %.*s%s",
		   LONGEST_QUOTE, call->text, is_long ? "..." : "");
	if (caller) {
		buf_text(&w->text, " from ");
		finding_put_place(w, caller, line_of_votes(lines, caller));
	}
}

static void add(struct finding_writer *w, const char *kind, const struct function *function,
		const struct votes *lines, const struct route *route, uint64_t ns)
{
	finding_put_share(w, route, ns);
	finding_add(w, (struct finding){ .kind = kind,
					 .function = function,
					 .location = line_of_votes(lines, function),
					 .route = route,
					 .view = VIEW_ASYNC,
					 .request_ns = ns });
}

static bool find_repeats(struct finding_writer *w, const struct call_use *use)
{
	const struct function *caller = votes_winner(&use->callers).item;

	if (!use->repeating_requests ||
	    !request_time_matters(w->analysis, use->route, use->repeats_ns, 0))
		return false;
	buf_text(&w->text, use->call->kind == CALL_SQL ? "Repeated queries: " : "Repeated calls: ");
	put_call(w, use->call, caller, &use->lines);
	buf_printf(
		&w->text,
		" is made %.0f times in a request, one after another. From the first to the last "
		"they take %s.",
		(double)use->repeats / (double)use->repeating_requests,
		format_time(use->repeats_ns / use->repeating_requests).text);
	add(w, "repeated-queries", caller, &use->lines, use->route, use->repeats_ns);
	return true;
}

/* A starved pool delays the end of every await, so the dependency may be innocent. */
static void put_starvation_caveat(struct finding_writer *w)
{
	if (w->analysis->starvations)
		buf_text(&w->text,
			 " The thread pool was starved, so some of that may be waiting for "
			 "a thread.");
}

static bool find_slow_call(struct finding_writer *w, const struct call_use *use)
{
	const struct call_totals *call = use->call;
	const struct function *caller = votes_winner(&use->callers).item;
	uint64_t median = histogram_percentile(&call->on_path, 50);

	if (!use->on_path || use->path_ns / use->on_path < SLOW_CALL || median < SLOW_CALL / 2 ||
	    !request_time_matters(w->analysis, use->route, use->path_ns, 0))
		return false;
	buf_text(&w->text, "A dependency is slow: ");
	put_call(w, call, caller, &use->lines);
	buf_printf(&w->text, " takes %s on average, in %s.",
		   format_time(use->path_ns / use->on_path).text,
		   format_counted(use->on_path, "call").text);
	if (percent(call->queued_ns, call->durations.sum) >= LEAST_SHARE)
		buf_printf(&w->text,
			   " %.0f%% of that is waiting for one of HttpClient's connections.",
			   percent(call->queued_ns, call->durations.sum));
	put_starvation_caveat(w);
	add(w, "slow-dependency", caller, &use->lines, use->route, use->path_ns);
	return true;
}

/*
 * Whether calls were slow at two separate times. One stall of the process, such as its warming up,
 * makes all the calls slow that are open then.
 */
static bool is_slow_repeatedly(const struct call_totals *call, uint64_t threshold)
{
	uint64_t first_end = UINT64_MAX, last_start = 0;

	for (size_t i = 0; i < SLOWEST_CALLS; i++) {
		if (call->slowest[i].ns < threshold)
			continue;
		first_end = MIN(first_end, call->slowest[i].end);
		last_start = MAX(last_start, call->slowest[i].start);
	}
	return last_start > first_end;
}

static void find_slow_tail(struct finding_writer *w, const struct call_totals *call)
{
	uint64_t median = histogram_percentile(&call->on_path, 50);
	uint64_t threshold = MAX(TAIL_FACTOR * median, median + TAIL_MARGIN);
	struct bucket tail = histogram_above(&call->on_path, threshold);
	struct votes routes = { 0 }, callers = { 0 };

	if (!tail.count || !is_slow_repeatedly(call, threshold))
		return;
	for (const struct slow_call *slow = call->slowest; slow < call->slowest + SLOWEST_CALLS;
	     slow++) {
		votes_add(&routes, slow->ns >= threshold ? slow->route : NULL, slow->ns);
		votes_add(&callers, slow->ns >= threshold ? slow->caller : NULL, slow->ns);
	}
	const struct route *route = votes_winner(&routes).item;
	uint64_t excess = tail.sum - tail.count * median;
	if (percent(excess, route_ns(w->analysis, route)) < LEAST_TAIL_SHARE)
		return;
	buf_text(&w->text, "A dependency is slow now and then: ");
	put_call(w, call, votes_winner(&callers).item, &call->lines);
	buf_printf(&w->text, " usually takes %s, but %s of %s calls take %s on average.",
		   format_time(median).text, format_count(tail.count).text,
		   format_count(call->on_path.count).text, format_time(tail.sum / tail.count).text);
	add(w, "slow-dependency", votes_winner(&callers).item, &call->lines, route, excess);
}

static void put_awaited(struct finding_writer *w, const struct await_totals *await)
{
	if (await->is_delay) {
		buf_text(&w->text, "Task.Delay");
	} else if (await->is_queued) {
		buf_text(&w->text, "a task that is queued for the thread pool");
	} else if (await->awaited) {
		finding_put_name(w, await->awaited);
	} else {
		buf_text(&w->text,
			 "a task that is no query, call or delay, as of a SemaphoreSlim, a "
			 "channel or a TaskCompletionSource,");
	}
}

static void find_slow_await(struct finding_writer *w, const struct await_totals *await)
{
	const struct analysis *a = w->analysis;
	uint64_t each = await->ns / await->requests;

	/* Where only Kestrel awaits, it is waiting for the client. */
	if (each < (await->is_delay || !await->function ? LONG_DELAY : SLOW_AWAIT) ||
	    (!await->function && await->awaited &&
	     text_starts(await->awaited->module->name, KESTREL_ASSEMBLY)) ||
	    !request_time_matters(a, await->route, await->ns, 0))
		return;
	buf_text(&w->text, "A slow await: ");
	if (await->function)
		finding_put_place(w, await->function,
				  line_of_votes(&await->lines, await->function));
	else
		buf_text(&w->text, "a request");
	buf_text(&w->text, " awaits ");
	if (await->function || await->awaited)
		put_awaited(w, await);
	else
		buf_text(&w->text, "something other than a query or a call");
	buf_printf(&w->text, " for %s on average, in %s.", format_time(each).text,
		   format_counted(await->requests, "request").text);
	if (await->is_pool)
		buf_text(
			&w->text,
			" It waits for a connection: the database's connection pool is exhausted.");
	if (!a->model.requests.had_await_sites)
		buf_text(&w->text, " collect-linux --profile requests names the method.");
	put_starvation_caveat(w);
	add(w, "slow-await", await->function, &await->lines, await->route, await->ns);
}

void request_findings_write(struct finding_writer *w, bool pool_is_short)
{
	const struct request_totals *totals = &w->analysis->requests;
	auto_vec VEC(bool) is_reported = { 0 }; /* by the index of a call's text */

	map_each(const struct call_use, use, &totals->uses) {
		if (use->route && !use->call->is_mixed &&
		    (find_repeats(w, use) || find_slow_call(w, use)))
			*vec_slot(&is_reported, use->call->index) = true;
	}
	map_each(const struct call_totals, call, &totals->calls) {
		if (!*vec_slot(&is_reported, call->index) && !call->is_mixed && !pool_is_short)
			find_slow_tail(w, call);
	}
	map_each(const struct await_totals, await, &totals->awaits)
		find_slow_await(w, await);
}
