#include "page/requests.h"

#include "analysis/call_text.h"
#include "base/clock.h"

#define MAX_ROWS 300000
#define MAX_CALLS 600000
#define MAX_STEPS 120000
/* The routes share this number of slow requests. */
#define SLOW_REQUESTS 2000
#define LONGEST_TEXT 2000

typedef VEC(const struct waterfall_row *) step_list;

static bool is_kept(struct page_requests *r, const struct page_request *row, uint64_t stride)
{
	/* A hash, so that the choice does not fall in step with the order of the requests. */
	return !stride || hash_to_bits(row->id, 32) % stride == 0 ||
	       row->duration >= *vec_slot(&r->slow_from, row->route);
}

static void drop_waterfall(struct page_requests *r, struct page_request *row)
{
	if (row->id <= UINT32_MAX)
		*vec_slot(&r->lacks_waterfall, row->id) = true;
	if (!row->waterfall)
		return;
	r->steps -= row->waterfall->rows.len;
	waterfall_deinit(row->waterfall);
	free(row->waterfall);
	row->waterfall = NULL;
}

static int by_route_and_duration(const void *a, const void *b)
{
	const struct page_request *x = a, *y = b;

	return COMPARE(x->route, y->route)		 ?:
		       COMPARE(y->duration, x->duration) ?:
							   COMPARE(x->id, y->id);
}

/* Sets `slow_from`. Of requests that take equally long, only the first ones count as slow. */
static void thin(struct page_requests *r, size_t routes)
{
	size_t each = MAX((SLOW_REQUESTS >> r->slow_shift) / MAX(routes, 1), 1), kept = 0, rank = 0,
	       slow_steps = 0;
	uint32_t route = UINT32_MAX;

	vec_sort(&r->rows, by_route_and_duration);
	vec_each(row, &r->rows) {
		rank = row->route == route ? rank + 1 : 0;
		route = row->route;
		if (rank < each)
			*vec_slot(&r->slow_from, route) = rank + 1 == each ? row->duration + 1 : 0;
		if (rank >= each &&
		    !(is_kept(r, row, r->waterfall_stride) && is_kept(r, row, r->row_stride)))
			drop_waterfall(r, row);
		slow_steps += rank < each && row->waterfall ? row->waterfall->rows.len : 0;
		if (rank < each || is_kept(r, row, r->row_stride)) {
			r->rows.at[kept++] = *row;
		} else {
			r->calls -= row->calls.len;
			vec_free(&row->calls);
		}
	}
	r->rows.len = kept;
	r->slow_shift += slow_steps > MAX_STEPS / 2 && each > 1;
}

static void add_calls(struct page_request *row, const struct analysis *a,
		      const struct request *request)
{
	for (size_t i = 0; i < request->calls.len; i++) {
		const struct call *call = &request->calls.at[i];
		const struct call_use *use = a->requests.call_uses.at[i];
		if (use)
			vec_push(&row->calls, (struct page_call){ call->end - call->start,
								  use->call->index, call->failed });
	}
}

static uint64_t doubled(uint64_t stride)
{
	return MIN(2 * MAX(stride, 1), UINT32_MAX / 2 + 1);
}

void page_requests_add(struct page_requests *r, const struct analysis *a,
		       const struct request *request, const struct critical_path *path)
{
	struct request_summary summary = request_summary_of(request, path);
	struct page_request row = { .id = summary.tag.id,
				    .start = summary.start,
				    .duration = summary.duration,
				    .route = summary.tag.route->index,
				    .pid = summary.pid,
				    .status = summary.status,
				    .failed = summary.failed,
				    .finished = request->finished };

	memcpy(row.time, summary.time, sizeof(row.time));
	if (is_kept(r, &row, r->waterfall_stride) && is_kept(r, &row, r->row_stride)) {
		waterfall_init(row.waterfall = xmalloc(sizeof(*row.waterfall)), request, path);
		r->steps += row.waterfall->rows.len;
	} else {
		drop_waterfall(r, &row);
	}
	if (!is_kept(r, &row, r->row_stride))
		return;
	add_calls(&row, a, request);
	r->calls += row.calls.len;
	vec_push(&r->rows, row);
	bool has_many_rows =
		     r->rows.len > MAX_ROWS || r->calls > MAX(MAX_CALLS, r->calls_left * 3 / 2),
	     has_many_steps = r->steps > MAX(MAX_STEPS, r->steps_left * 3 / 2);
	if (!has_many_rows && !has_many_steps)
		return;
	r->row_stride = has_many_rows ? doubled(r->row_stride) : r->row_stride;
	r->waterfall_stride = has_many_steps ? doubled(r->waterfall_stride) : r->waterfall_stride;
	thin(r, a->model.requests.routes.list.len);
	r->steps_left = r->steps;
	r->calls_left = r->calls;
}

static void write_durations(struct json *json, const struct histogram *durations, uint64_t errors)
{
	json_uint(json, "count", durations->count);
	json_uint(json, "errors", errors);
	json_uint(json, "sum", durations->sum);
	json_uint(json, "p50", histogram_percentile(durations, 50));
	json_uint(json, "p99", histogram_percentile(durations, 99));
	json_uint(json, "max", durations->max);
}

static void write_routes(struct json *json, const struct analysis *a)
{
	json_begin_array(json, "routes");
	vec_each(route, &a->model.requests.routes.list) {
		const struct route_totals *totals = request_totals_of(&a->requests, *route);
		json_begin_object(json, NULL);
		json_text(json, "name", (*route)->name);
		write_durations(json, &totals->durations, totals->errors);
		json_begin_array(json, "time");
		for (enum time_kind kind = 0; kind < TIME_KINDS; kind++)
			json_uint(json, NULL, totals->time[kind]);
		json_end_array(json);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_call_texts(struct json *json, struct page_names *names, const struct analysis *a)
{
	json_begin_array(json, "callTexts");
	map_each(const struct call_totals, call, &a->requests.calls) {
		const struct function *caller = votes_winner(&call->callers).item;
		json_begin_object(json, NULL);
		json_uint(json, "index", call->index);
		json_text(json, "kind", call_kind_name(call->kind));
		json_text(json, "text", call->text);
		json_uint(json, "place",
			  page_place_in(names, caller, line_of_votes(&call->lines, caller)));
		json_uint(json, "requests", call->requests);
		write_durations(json, &call->durations, call->errors);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_rows(const struct page_requests *r, struct columns *out, struct page_names *names,
		       uint64_t origin)
{
	json_begin_object(out->json, "requests");
	json_uint(out->json, "stride", MAX(r->row_stride, 1));
	columns_put(out, "id", true, row, &r->rows, row->id);
	columns_put(out, "start", true, row, &r->rows, row->start - origin);
	columns_put(out, "duration", false, row, &r->rows, row->duration);
	columns_put(out, "route", false, row, &r->rows, row->route + 1);
	columns_put(out, "pid", false, row, &r->rows, row->pid);
	columns_put(out, "status", false, row, &r->rows, row->status);
	columns_put(out, "failed", false, row, &r->rows, row->failed);
	columns_put(out, "finished", false, row, &r->rows, row->finished);
	columns_put(out, "calls", false, row, &r->rows, row->calls.len);
	columns_put(out, "steps", false, row, &r->rows,
		    row->waterfall ? row->waterfall->rows.len : 0);
	columns_put(out, "path", true, row, &r->rows,
		    row->waterfall ? page_text(names, row->waterfall->path) : 0);
	columns_put(out, "trace", true, row, &r->rows,
		    row->waterfall ? page_text(names, row->waterfall->request.tag.trace_id) : 0);
	json_begin_array(out->json, "time");
	for (enum time_kind kind = 0; kind < TIME_KINDS; kind++)
		columns_put(out, NULL, false, row, &r->rows, row->time[kind]);
	json_end_array(out->json);
	json_end_object(out->json);
}

static uint32_t text_of_step(struct page_names *names, const struct waterfall_row *step)
{
	auto_free char *text = xstrndup(step->text, LONGEST_TEXT);

	return page_text(names, text);
}

static void write_parts(const struct page_requests *r, struct columns *out,
			struct page_names *names, uint64_t origin)
{
	auto_vec VEC(struct page_call) calls = { 0 };
	auto_vec step_list steps = { 0 };

	vec_each(row, &r->rows) {
		vec_each(call, &row->calls)
			vec_push(&calls, *call);
		for (size_t i = 0; row->waterfall && i < row->waterfall->rows.len; i++)
			vec_push(&steps, &row->waterfall->rows.at[i]);
	}
	json_begin_object(out->json, "calls");
	columns_put(out, "text", false, call, &calls, call->text);
	columns_put(out, "duration", false, call, &calls, call->duration);
	columns_put(out, "failed", false, call, &calls, call->failed);
	json_end_object(out->json);
	json_begin_object(out->json, "steps");
	columns_put(out, "start", true, step, &steps, (*step)->start - origin);
	columns_put(out, "length", false, step, &steps, (*step)->end - (*step)->start);
	columns_put(out, "kind", false, step, &steps, page_text(names, (*step)->kind));
	columns_put(out, "critical", false, step, &steps, (*step)->time != TIME_KINDS);
	columns_put(out, "text", false, step, &steps, text_of_step(names, *step));
	columns_put(out, "place", false, step, &steps,
		    page_place_in(names, (*step)->function, (*step)->location));
	columns_put(out, "failed", false, step, &steps, (*step)->failed);
	json_end_object(out->json);
}

static int by_start(const void *a, const void *b)
{
	const struct page_request *x = a, *y = b;

	return COMPARE(x->start, y->start) ?: COMPARE(x->id, y->id);
}

void page_requests_write(struct page_requests *r, struct columns *out, struct page_names *names,
			 const struct analysis *a)
{
	vec_sort(&r->rows, by_start);
	json_begin_array(out->json, "timeKinds");
	for (enum time_kind kind = 0; kind < TIME_KINDS; kind++)
		json_text(out->json, NULL, time_kind_name(kind));
	json_end_array(out->json);
	write_routes(out->json, a);
	write_call_texts(out->json, names, a);
	write_rows(r, out, names, a->info.start);
	write_parts(r, out, names, a->info.start);
}

void page_requests_deinit(struct page_requests *r)
{
	vec_each(row, &r->rows) {
		drop_waterfall(r, row);
		vec_free(&row->calls);
	}
	vec_free(&r->rows);
	vec_free(&r->lacks_waterfall);
	vec_free(&r->slow_from);
}
