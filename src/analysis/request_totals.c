#include "analysis/request_totals.h"

#include "analysis/call_text.h"

/* The most entries that the tables of uses and of awaits each take. */
#define MAX_ENTRIES 100000

struct request_summary request_summary_of(const struct request *request,
					  const struct critical_path *path)
{
	struct request_summary summary = { .tag = request->tag,
					   .pid = request->process->pid,
					   .status = request->status,
					   .start = request->start,
					   .duration = request->end - request->start,
					   .failed = request->failed };

	memcpy(summary.time, path->time, sizeof(summary.time));
	return summary;
}

static int by_duration(const void *a, const void *b)
{
	const struct request_summary *x = a, *y = b;
	return COMPARE(y->duration, x->duration) ?: COMPARE(x->tag.id, y->tag.id);
}

void request_totals_finish(struct request_totals *t)
{
	vec_sort(&t->slowest, by_duration);
	if (t->slowest.len < t->slowest_limit || !t->slowest.len)
		return;
	t->slowest.len = t->slowest_limit;
	t->fastest_kept = vec_last(&t->slowest)->duration;
}

static struct call_totals *find_call(struct request_totals *t, const struct call *call)
{
	t->text.len = 0;
	buf_u8(&t->text, call->kind);
	call_put_normal_text(&t->text, call);
	struct call_totals *totals = map_find(&t->calls, t->text.at, t->text.len);
	if (totals)
		return totals;
	if (map_count(&t->calls) >= MAX_CALL_TEXTS) {
		t->text.len = 1;
		buf_text(&t->text, "[other calls]");
	}
	bool added;
	totals = map_intern(&t->calls, t->text.at, t->text.len, sizeof(*totals), &added);
	if (added)
		*totals = (struct call_totals){ .index = map_count(&t->calls),
						.kind = call->kind,
						.text = (const char *)map_key(totals) + 1,
						.is_mixed = map_count(&t->calls) > MAX_CALL_TEXTS };
	return totals;
}

/* Once the table is full, the routes share one use for each text. */
static struct call_use *find_use(struct request_totals *t, struct call_totals *call,
				 const struct route *route)
{
	uint64_t key = (uint64_t)call->index << 32 | route->index;
	struct call_use *use = map_find_id(&t->uses, key);

	if (use)
		return use;
	bool is_full = map_count(&t->uses) >= MAX_ENTRIES;
	use = map_intern_id(&t->uses, is_full ? key | UINT32_MAX : key, sizeof(*use));
	use->call = call;
	use->route = is_full ? NULL : route;
	return use;
}

static void keep_if_slow(struct call_totals *totals, struct slow_call call)
{
	struct slow_call *fastest = totals->slowest;

	for (size_t i = 1; i < SLOWEST_CALLS; i++)
		fastest = totals->slowest[i].ns < fastest->ns ? &totals->slowest[i] : fastest;
	if (call.ns > fastest->ns)
		*fastest = call;
}

static struct call_use *add_call(struct request_totals *t, const struct request *request,
				 const struct call *call, const struct function *caller,
				 uint64_t path_ns)
{
	struct call_totals *totals = find_call(t, call);
	struct call_use *use = find_use(t, totals, request->tag.route);

	if (use->latest.id != request->tag.id) {
		use->latest =
			(__typeof__(use->latest)){ .id = request->tag.id, .start = call->start };
		totals->requests++;
	}
	use->latest.count++;
	use->latest.end = MAX(use->latest.end, call->end);
	totals->most_in_request = MAX(totals->most_in_request, use->latest.count);
	histogram_add(&totals->durations, call->end - call->start);
	totals->errors += call->failed;
	totals->queued_ns += call->queued_ns;
	votes_add(&totals->callers, caller, 1);
	votes_add(&totals->routes, request->tag.route, 1);
	votes_add(&use->callers, caller, 1);
	if (!path_ns)
		return use;
	use->latest.on_path++;
	use->on_path++;
	use->path_ns += path_ns;
	histogram_add(&totals->on_path, path_ns);
	keep_if_slow(totals, (struct slow_call){ call->start, call->end, path_ns,
						 request->tag.route, caller });
	return use;
}

static void vote_for_line(struct votes *lines, const struct piece *piece)
{
	if (piece->location && piece->location->document)
		votes_add(lines, piece->location, piece->end - piece->start);
}

static void add_calls(struct request_totals *t, const struct request *request,
		      const struct critical_path *path)
{
	t->call_uses.len = t->call_path_ns.len = 0;
	while (t->call_path_ns.len < request->calls.len)
		vec_push(&t->call_path_ns, 0);
	vec_each(piece, &path->pieces) {
		if (piece->call != NO_INDEX)
			t->call_path_ns.at[piece->call] += piece->end - piece->start;
	}
	for (size_t i = 0; i < request->calls.len; i++) {
		const struct call *call = &request->calls.at[i];
		vec_push(&t->call_uses,
			 call->end ? add_call(t, request, call, path->callers.of_calls.at[i],
					      t->call_path_ns.at[i]) :
				     NULL);
	}
	vec_each(piece, &path->pieces) {
		struct call_use *use =
			piece->call != NO_INDEX ? t->call_uses.at[piece->call] : NULL;

		if (use) {
			vote_for_line(&use->lines, piece);
			vote_for_line(&use->call->lines, piece);
		}
	}
	vec_each(entry, &t->call_uses) {
		struct call_use *use = *entry;
		if (!use || use->latest.on_path < REPEATS)
			continue;
		use->repeating_requests++;
		use->repeats += use->latest.count;
		use->repeats_ns += use->latest.end - MIN(use->latest.end, use->latest.start);
		use->latest.on_path = 0;
	}
}

static void add_await(struct request_totals *t, const struct request *request,
		      const struct critical_path *path, const struct piece *piece)
{
	const struct awaiter *awaited = path_awaited(path, piece);
	const void *key[] = { request->tag.route, piece->function,
			      awaited ? awaited->frame.function : NULL };
	struct await_totals *totals =
		map_count(&t->awaits) < MAX_ENTRIES ?
			map_intern(&t->awaits, key, sizeof(key), sizeof(*totals), NULL) :
			map_find(&t->awaits, key, sizeof(key));

	if (!totals)
		return;
	totals->route = key[0];
	totals->function = key[1];
	totals->awaited = key[2];
	totals->is_delay = awaited && awaited->site->kind == SITE_DELAY;
	totals->is_queued = awaited && awaited->site->kind == SITE_QUEUED;
	totals->is_pool |= path_awaits_connection(path, piece);
	totals->ns += piece->end - piece->start;
	totals->requests += totals->latest_id != request->tag.id;
	totals->latest_id = request->tag.id;
	vote_for_line(&totals->lines, piece);
}

void request_totals_add(struct request_totals *t, const struct request *request,
			const struct critical_path *path)
{
	struct request_summary summary = request_summary_of(request, path);

	add_calls(t, request, path);
	if (!request->finished) {
		if (!t->unfinished++ || summary.duration > t->oldest_unfinished.duration)
			t->oldest_unfinished = summary;
		return;
	}
	struct route_totals *route = vec_slot(&t->routes, request->tag.route->index);
	route->route = request->tag.route;
	route->errors += request->failed;
	histogram_add(&route->durations, summary.duration);
	for (enum time_kind kind = 0; kind < TIME_KINDS; kind++) {
		route->time[kind] += path->time[kind];
		t->time[kind] += path->time[kind];
	}
	t->count++;
	t->ns += summary.duration;
	t->with_gap[request->gap]++;
	t->undescribed += !request->is_described && !request->gap;
	vec_each(piece, &path->pieces) {
		if (piece->kind == TIME_AWAIT)
			add_await(t, request, path, piece);
	}
	if (summary.duration >= t->fastest_kept)
		vec_push(&t->slowest, summary);
	if (t->slowest.len > 2 * t->slowest_limit)
		request_totals_finish(t);
}

const struct route_totals *request_totals_of(const struct request_totals *t,
					     const struct route *route)
{
	static const struct route_totals none;

	return route && route->index < t->routes.len ? &t->routes.at[route->index] : &none;
}

void request_totals_deinit(struct request_totals *t)
{
	vec_each(route, &t->routes)
		histogram_deinit(&route->durations);
	map_each(struct call_totals, call, &t->calls) {
		histogram_deinit(&call->durations);
		histogram_deinit(&call->on_path);
	}
	vec_free(&t->routes);
	vec_free(&t->slowest);
	map_clear(&t->calls);
	map_clear(&t->uses);
	map_clear(&t->awaits);
	vec_free(&t->call_uses);
	vec_free(&t->call_path_ns);
	vec_free(&t->text);
}
