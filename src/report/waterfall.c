#include "report/waterfall.h"

#include "analysis/call_text.h"

#define BAR_WIDTH 24
#define TEXT_WIDTH 100
#define DEFAULT_ROWS 60
/* Without -v, a row that is no call is left out if it has less of the request than this. */
#define LEAST_PERCENT 0.5

char *describe_time(const uint64_t time[TIME_KINDS], size_t most)
{
	struct buf text = { 0 };
	uint64_t total = 0;
	unsigned shown = 0;

	for (enum time_kind kind = 0; kind < TIME_KINDS; kind++)
		total += time[kind];
	for (size_t n = 0; n < most; n++) {
		enum time_kind best = TIME_KINDS;
		for (enum time_kind kind = 0; kind < TIME_KINDS; kind++) {
			if (!(shown >> kind & 1) && (best == TIME_KINDS || time[kind] > time[best]))
				best = kind;
		}
		if (best == TIME_KINDS || percent(time[best], total) < 1)
			break;
		shown |= 1U << best;
		buf_printf(&text, "%s%s %.0f%%", n ? ", " : "", time_kind_name(best),
			   percent(time[best], total));
	}
	return buf_string(&text);
}

static char *text_of_call(const struct call *call)
{
	struct buf text = { 0 };

	/* Any run of white space becomes one space, so that a statement takes one line. */
	for (const char *at = call->text; *at; at += MAX(strspn(at, " \t\r\n"), 1))
		buf_u8(&text, strchr("\t\r\n", *at) ? ' ' : *at);
	if (call->status >= 300)
		buf_printf(&text, " (status %u)", call->status);
	if (call->queued_ns > (call->end - call->start) / 10 && call->end)
		buf_printf(&text, " (%s waiting for a connection)",
			   format_time(call->queued_ns).text);
	return buf_string(&text);
}

static char *text_of_piece(const struct request *request, const struct critical_path *path,
			   const struct piece *piece)
{
	const struct awaiter *awaited =
		piece->kind == TIME_AWAIT ? path_awaited(path, piece) : NULL;

	if (piece->call != NO_INDEX)
		return text_of_call(&request->calls.at[piece->call]);
	if (piece->kind == TIME_BLOCKED)
		return xstrdup(state_name(piece->state));
	if (awaited && path_awaits_connection(path, piece))
		return xstrdup("a connection from the pool");
	if (awaited && awaited->frame.function->kind == MODULE_MARKER)
		return xstrdup(awaited->frame.function->name);
	return awaited ? display_short_name(awaited->frame.function) : xstrdup("");
}

static int by_start(const void *a, const void *b)
{
	const struct waterfall_row *x = a, *y = b;
	return COMPARE(x->start, y->start) ?: COMPARE(y->end, x->end) ?: COMPARE(x->time, y->time);
}

static void add_piece(struct waterfall *w, struct waterfall_row row, bool may_join)
{
	struct waterfall_row *last = may_join && w->rows.len ? vec_last(&w->rows) : NULL;

	if (last && last->time == row.time && strcmp(last->text, row.text) == 0 &&
	    last->function == row.function) {
		last->end = row.end;
		last->location = last->location == row.location ? row.location : NULL;
		free(row.text);
	} else {
		vec_push(&w->rows, row);
	}
}

void waterfall_init(struct waterfall *w, const struct request *request,
		    const struct critical_path *path)
{
	auto_free bool *is_on_path = xcalloc(request->calls.len + 1, sizeof(*is_on_path));

	*w = (struct waterfall){ .request = request_summary_of(request, path),
				 .path = xstrdup(request->is_span ? "" : request->path),
				 .finished = request->finished };
	vec_each(piece, &path->pieces) {
		bool is_call = piece->call != NO_INDEX;
		add_piece(w,
			  (struct waterfall_row){ .start = piece->start,
						  .end = piece->end,
						  .time = piece->kind,
						  .kind = time_kind_name(piece->kind),
						  .text = text_of_piece(request, path, piece),
						  .function = piece->function,
						  .location = piece->location,
						  .failed = is_call &&
							    request->calls.at[piece->call].failed },
			  !is_call || is_on_path[piece->call]);
		if (is_call)
			is_on_path[piece->call] = true;
	}
	for (size_t i = 0; i < request->calls.len; i++) {
		const struct call *call = &request->calls.at[i];
		if (!is_on_path[i])
			vec_push(&w->rows,
				 (struct waterfall_row){
					 .start = MIN(MAX(call->start, request->start),
						      request->end),
					 .end = MAX(MIN(call->end ?: request->end, request->end),
						    request->start),
					 .time = TIME_KINDS,
					 .kind = call_kind_name(call->kind),
					 .text = text_of_call(call),
					 .function = path->callers.of_calls.at[i],
					 .failed = call->failed });
	}
	vec_sort(&w->rows, by_start);
}

static void print_row(const struct waterfall *w, const struct waterfall_row *row,
		      const struct report *report)
{
	uint64_t offset = row->start - w->request.start, duration = MAX(w->request.duration, 1);
	size_t first = MIN((size_t)(percent(offset, duration) / 100 * BAR_WIDTH), BAR_WIDTH - 1),
	       end = (size_t)(percent(row->end - w->request.start, duration) / 100 * BAR_WIDTH +
			      0.5);
	bool verbose = report->options->verbose;
	auto_free char *method = display_at(row->function, row->location, verbose);
	char bar[BAR_WIDTH + 1] = { 0 };

	memset(bar, ' ', BAR_WIDTH);
	memset(bar + first, row->time == TIME_KINDS ? '-' : '#',
	       MIN(MAX(end, first + 1), BAR_WIDTH) - first);
	print_line(report->out, "%9s %9s |%s| %s%s%s%s%s%.*s%s",
		   offset ? format_time(offset).text : "0", format_time(row->end - row->start).text,
		   bar, row->kind, row->failed ? " (failed)" : "", method ? " in " : "",
		   method ?: "", *row->text ? ": " : "", verbose ? INT32_MAX : TEXT_WIDTH,
		   row->text, !verbose && strlen(row->text) > TEXT_WIDTH ? "..." : "");
}

static bool is_minor(const struct waterfall *w, const struct waterfall_row *row)
{
	return row->time != TIME_SQL && row->time != TIME_HTTP && row->time != TIME_KINDS &&
	       percent(row->end - row->start, w->request.duration) < LEAST_PERCENT;
}

/* Returns the length under which rows are left out, so that at most `most` remain. */
static uint64_t shortest_shown(const struct waterfall *w, size_t most)
{
	auto_vec VEC(uint64_t) lengths = { 0 };

	vec_each(row, &w->rows) {
		if (!is_minor(w, row))
			vec_push(&lengths, row->end - row->start);
	}
	vec_sort(&lengths, compare_leading_u64);
	return lengths.len > most ? lengths.at[lengths.len - most] : 0;
}

static void print_heading(const struct waterfall *w, const struct report *report)
{
	const struct request_summary *request = &w->request;
	uint64_t start = MAX(request->start, report->analysis->info.start);
	auto_free char *time = describe_time(request->time, TIME_KINDS);
	auto_vec struct buf line = { 0 };

	buf_printf(&line, "Request %lu: %s", request->tag.id, request->tag.route->name);
	if (*w->path && !text_ends(request->tag.route->name, w->path))
		buf_printf(&line, " (%s)", w->path);
	if (request->status)
		buf_printf(&line, ", status %u", request->status);
	if (request->failed && request->status < 500)
		buf_text(&line, ", failed");
	if (*request->tag.trace_id)
		buf_printf(&line, ", trace id %s", request->tag.trace_id);
	print_line(report->out, "%s.", buf_string(&line));
	fprintf(report->out, "It began at %.3f s and %s %s: %s.\n\n",
		(double)(start - report->analysis->info.start) / 1e9,
		w->finished ? "took" : "had not ended after", format_time(request->duration).text,
		time);
}

void waterfall_print(const struct waterfall *w, const struct report *report)
{
	bool verbose = report->options->verbose, has_side_calls = false;
	uint64_t shortest = shortest_shown(w, report->options->rows ?: DEFAULT_ROWS), hidden_ns = 0;
	size_t hidden = 0;

	print_heading(w, report);
	fprintf(report->out, "%9s %9s\n", "At", "Takes");
	vec_each(row, &w->rows) {
		if (verbose || (!is_minor(w, row) && row->end - row->start >= shortest)) {
			print_row(w, row, report);
			has_side_calls |= row->time == TIME_KINDS;
		} else {
			hidden++;
			hidden_ns += row->time == TIME_KINDS ? 0 : row->end - row->start;
		}
	}
	if (has_side_calls)
		fputs("\n# is the critical path. - is a call beside it, or a part of another "
		      "call.\n",
		      report->out);
	if (hidden)
		fprintf(report->out, "%s-v shows %s, with %s of the critical path.\n",
			has_side_calls ? "" : "\n", format_counted(hidden, "more short row").text,
			format_time(hidden_ns).text);
}

void waterfall_json(const struct waterfall *w, struct json *json)
{
	json_begin_array(json, "waterfall");
	vec_each(row, &w->rows) {
		json_begin_object(json, NULL);
		json_milliseconds(json, "start_ms", row->start - w->request.start);
		json_milliseconds(json, "duration_ms", row->end - row->start);
		json_text(json, "kind", row->kind);
		json_bool(json, "critical", row->time != TIME_KINDS);
		json_function(json, "method", row->function);
		json_place(json, row->location);
		json_text(json, "text", *row->text ? row->text : NULL);
		json_bool(json, "failed", row->failed);
		json_end_object(json);
	}
	json_end_array(json);
}

void waterfall_deinit(struct waterfall *w)
{
	vec_each(row, &w->rows)
		free(row->text);
	vec_free(&w->rows);
	free(w->path);
}
