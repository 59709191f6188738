#include "report/request_notes.h"

char *request_notes_absence(const struct analysis *a)
{
	if (!a->model.requests.were_recorded)
		return xstrdup("The trace has no requests. Record them with --profile requests.");
	if (filter_is_set(&a->config.filter))
		return xstrdup("No request began and ended in that part of the trace.");
	return xstrdup(
		"No request began and ended while they were being recorded. For work that "
		"ASP.NET Core does not serve, --spans takes the app's own spans as requests.");
}

char *request_notes_on_coverage(const struct analysis *a)
{
	const struct requests *requests = &a->model.requests;
	struct buf text = { 0 };

	if (requests->paused_ns)
		buf_printf(&text,
			   "Requests were recorded in windows, to limit the cost. The counts leave "
			   "out "
			   "the %s between those, and any request that did not fit in one.\n",
			   format_time(requests->paused_ns).text);
	else if (requests->lost_await_sites)
		buf_text(&text,
			 "Await sites were left out for a time, to limit the cost. Some awaits "
			 "and calls have no method.\n");
	if (a->requests.undescribed)
		buf_printf(
			&text,
			"DiagnosticSource told nothing of %s, as when another tool takes over its "
			"filter. Their routes are guessed from their paths, and their status is "
			"not known.\n",
			format_counted(a->requests.undescribed, "request").text);
	if (requests->untracked)
		buf_printf(&text,
			   "%s could not be followed: too many were open, or they had no activity "
			   "id.\n",
			   format_counted(requests->untracked, "request").text);
	return buf_string(&text);
}

static void put_gap(struct buf *text, uint64_t count, const char *why)
{
	if (count)
		buf_printf(text, "The time of %s is unexplained, because %s.\n",
			   format_counted(count, "request").text, why);
}

char *request_notes(const struct analysis *a)
{
	const struct request_totals *totals = &a->requests;
	const struct request_summary *oldest = &totals->oldest_unfinished;
	auto_free char *coverage = request_notes_on_coverage(a);
	struct buf text = { 0 };

	buf_text(&text, coverage);
	if (a->model.requests.without_start)
		buf_printf(&text,
			   "Unexplained, and not counted: %s whose start was not recorded.\n",
			   format_counted(a->model.requests.without_start, "request").text);
	if (totals->unfinished)
		buf_printf(&text,
			   "Not counted: %s whose end was not recorded. The longest is request "
			   "%lu, %s, "
			   "with at least %s.\n",
			   format_counted(totals->unfinished, "request").text, oldest->tag.id,
			   oldest->tag.route->name, format_time(oldest->duration).text);
	put_gap(&text, totals->with_gap[GAP_LOSS], "events were lost or late");
	put_gap(&text, totals->with_gap[GAP_EARLIER_CHUNK], "they began before this file");
	put_gap(&text, totals->with_gap[GAP_TOO_LARGE], "they had more events than fit in memory");
	if (totals->count && !a->model.has_states)
		buf_text(&text,
			 "Without thread states, most of the time on a thread is unexplained. "
			 "collect-linux records them.\n");
	return buf_string(&text);
}

void request_notes_json(struct json *json, const struct analysis *a)
{
	const struct request_totals *totals = &a->requests;

	json_begin_object(json, "unexplained");
	json_uint(json, "without_start", a->model.requests.without_start);
	json_uint(json, "without_end", totals->unfinished);
	json_uint(json, "with_loss", totals->with_gap[GAP_LOSS]);
	json_uint(json, "from_earlier_file", totals->with_gap[GAP_EARLIER_CHUNK]);
	json_uint(json, "too_large", totals->with_gap[GAP_TOO_LARGE]);
	json_uint(json, "not_followed", a->model.requests.untracked);
	json_uint(json, "with_guessed_route", totals->undescribed);
	json_milliseconds(json, "between_windows_ms", a->model.requests.paused_ns);
	json_end_object(json);
}

bool request_notes_are_missing(const struct analysis *a)
{
	if (a->model.requests.were_recorded)
		return false;
	map_each(const struct module, module, &a->config.tables->frames.modules) {
		if (text_starts(module->name, "Microsoft.AspNetCore"))
			return true;
	}
	vec_each(thread, &a->model.threads) {
		if (strcmp((*thread)->name, "Kestrel Timer") == 0)
			return true;
	}
	return false;
}
