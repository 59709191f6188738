#include "report/report.h"

#include "base/clock.h"
#include "clr/schemas.h"
#include "trace/builtin_events.h"

void print_line(FILE *out, const char *format, ...)
{
	auto_vec struct buf text = { 0 };
	va_list args;

	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	auto_free char *safe = text_printable(buf_string(&text));
	fprintf(out, "%s\n", safe);
}

void print_lines(FILE *out, char *text)
{
	for (const char *line; (line = text_next_item(&text, "\n"));)
		print_line(out, "%s", line);
}

struct label format_weight(enum unit unit, uint64_t weight)
{
	return unit == UNIT_TIME  ? format_time(weight) :
	       unit == UNIT_BYTES ? format_size(weight) :
				    format_count(weight);
}

const char *unit_heading(enum unit unit)
{
	return unit == UNIT_TIME ? "Time" : unit == UNIT_BYTES ? "Size" : "Count";
}

void json_place(struct json *json, const struct location *location)
{
	const struct document *document = location ? location->document : NULL;

	json_text(json, "file", document ? document->path : NULL);
	if (document)
		json_uint(json, "line", location->line);
	else
		json_text(json, "line", NULL);
}

void json_weight(struct json *json, const char *key, enum unit unit, uint64_t weight)
{
	(unit == UNIT_TIME ? json_milliseconds : json_uint)(json, key, weight);
}

void json_view(struct json *json, const struct report_options *options)
{
	static const char *const units[] = {
		[UNIT_TIME] = "ms", [UNIT_BYTES] = "bytes", [UNIT_COUNT] = "count"
	};
	const struct view_info *info = view_info(options->view);

	json_text(json, "view", options->event_name ?: info->name);
	json_text(json, "unit", units[info->unit]);
}

void json_function(struct json *json, const char *key, const struct function *function)
{
	auto_free char *label = function ? function_label(function) : NULL;
	json_text(json, key, label);
}

char *short_label(const struct function *function, size_t width)
{
	char *label = display_label(function), *parameters = strchr(label, '(');

	if (strlen(label) > width && function->kind != MODULE_MARKER && parameters &&
	    text_ends(label, ")") && strlen(parameters) > strlen("(...)"))
		memcpy(parameters, "(...)", sizeof("(...)"));
	return label;
}

static bool was_enabled(const struct trace_stats *stats, const struct schema *schema)
{
	vec_each(enabled, &stats->enabled) {
		if (enabled_covers(enabled, schema))
			return true;
	}
	return false;
}

static char *explain(const struct analysis *a, const char *contents, const char *recorded_by,
		     bool was_recorded)
{
	bool filtered = filter_is_set(&a->config.filter);

	if (was_recorded)
		return xasprintf("%s no %s, although they were being recorded (as by %s).",
				 filtered ? "That part of the trace has" : "The trace has",
				 contents, recorded_by);
	return xasprintf("The trace has no %s. Record them with %s.", contents, recorded_by);
}

char *explain_absence(const struct analysis *a, const char *contents, const char *recorded_by,
		      uint32_t event)
{
	auto_draft struct schema_draft draft = {
		.schema = { .provider = CLR_PROVIDER, .name = "", .id = event }
	};

	clr_describe_schema(&draft);
	return explain(a, contents, recorded_by, event && was_enabled(&a->stats, &draft.schema));
}

struct error *no_such_method(const char *method)
{
	return error_remedy(
		error_with(STATUS_ARGUMENT, "no frame in this view has '%s' in its name", method),
		"the view topN with --inclusive lists the frames");
}

static bool follows_live_heap(const struct analysis *a)
{
	model_each_described(process, &a->model) {
		if (process->live_heap.is_followed)
			return true;
	}
	return false;
}

char *explain_empty_view(const struct analysis *a, enum view view)
{
	static const uint32_t events[VIEWS] = { [VIEW_ALLOC] = CLR_ALLOCATION_TICK,
						[VIEW_EXCEPTIONS] = CLR_EXCEPTION,
						[VIEW_LOCKS] = CLR_CONTENTION_START };
	const struct view_info *info = view_info(view);

	if (events[view])
		return explain_absence(a, info->contents, info->recorded_by, events[view]);
	if (view == VIEW_HEAP || view == VIEW_LIVE_HEAP)
		return explain(a, info->contents, info->recorded_by,
			       view == VIEW_LIVE_HEAP && follows_live_heap(a));
	if (view == VIEW_ASYNC)
		return explain(a, "finished requests", info->recorded_by,
			       a->model.requests.were_recorded);
	if (view == VIEW_EVENT)
		return xasprintf(
			"The trace has no event '%s'. Its summary lists those that it has; the "
			"other views are cpu, thread-time, blocked, alloc, exceptions, locks, "
			"async, heap and live-heap.",
			a->config.event_name);
	return explain(
		a, info->contents, info->recorded_by,
		was_enabled(&a->stats, builtin_schema(view == VIEW_CPU ? BUILTIN_SAMPLE :
									 BUILTIN_SWITCH_OUT)));
}

static char *explain_heap_limits(const struct heap_graph *heap)
{
	bool lacks_names = false;

	if (heap->problem)
		return xasprintf("The snapshot is incomplete, because %s. Counts are too low, and "
				 "roots may be wrong.",
				 heap->problem);
	vec_each(type, &heap->types)
		lacks_names |= !type->name;
	return lacks_names ? xstrdup("Some types have no names. The runtime names each only once "
				     "while another session asks for types.") :
			     NULL;
}

static char *explain_live_heap_limits(const struct analysis *a)
{
	model_each_described(process, &a->model) {
		const struct live_heap *heap = &process->live_heap;
		if (heap->discarded_at)
			return xasprintf("What was allocated in the first %s is left out, because "
					 "events were lost or there was no room.",
					 format_time(heap->discarded_at - a->info.start).text);
		if (heap->old.len && heap->last_full_collection + SECOND < a->last_time)
			return xstrdup("The trace does not end with a full collection, so some old "
				       "objects may be dead.");
	}
	return NULL;
}

char *explain_view_limits(const struct analysis *a, enum view view)
{
	if (view == VIEW_HEAP)
		return explain_heap_limits(&a->heap);
	if (view == VIEW_LIVE_HEAP)
		return explain_live_heap_limits(a);
	if (view == VIEW_EXCEPTIONS && a->estimated_exceptions)
		return xasprintf("%s were only counted, to spare the process. Their types and "
				 "stacks are estimates.",
				 format_counted(a->estimated_exceptions, "exception").text);
	if (view == VIEW_BLOCKED && 100 * a->short_waits_ns > analysis_duration(a))
		return xasprintf("Waits of under a millisecond, in threads that switch very often, "
				 "take %s. They have no stacks.",
				 format_time(a->short_waits_ns).text);
	if (view == VIEW_THREAD_TIME && a->idle_left_out)
		return xasprintf("Threads were idle for %s, which is left out. --idle includes it.",
				 format_time(a->idle_left_out).text);
	if (view == VIEW_ASYNC && a->requests.count &&
	    (!a->model.requests.had_await_sites || a->model.requests.lost_await_sites))
		return xstrdup("Await sites were not recorded all the time, so stacks lack methods "
			       "that await.");
	if (view == VIEW_BLOCKED && a->has_only_reported_waits)
		return xstrdup("The trace has only the waits for tasks and wait handles, and no "
			       "sleeps or I/O.");
	/* A runtime sends a tick or two before its first random sample. */
	if (view == VIEW_ALLOC && 10 * a->allocated_by_ticks > a->allocated)
		return xstrdup("The allocations were sampled at a fixed distance, so in a regular "
			       "loop one type may take the share of others. The total is right. On "
			       ".NET 10 and later, --profile gc-verbose samples at random.");
	return NULL;
}
