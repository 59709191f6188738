/* A line for each event: as `perf script` prints them, or as JSON. */
#include "base/clock.h"
#include "export/export.h"
#include "kernel/tracepoint_print.h"
#include "trace/values.h"

#define MAX_TEXT_BYTES (64 * MIB)

struct text_span {
	uint32_t start, len;
};

struct script {
	struct buf texts; /* the lines of the frames that have been printed */
	VEC(struct text_span) of_functions, of_locations; /* by their indices */
	struct tracepoint_printer *printer;
	struct buf line;
	uint64_t events;
	uint64_t misfits; /* events whose payload does not match their source's description */
	const struct schema *first_misfit;
	uint64_t oversized; /* events whose values exceed their budget */
};

static bool is_wanted(struct report *report, const struct record *record)
{
	if (record->schema->builtin == BUILTIN_LOST)
		return true;
	bool wanted = report->options->event_name ?
			      analysis_is_chosen_event(report->analysis, record->schema) :
			      schema_is_event(record->schema);
	((struct script *)report->state)->events += wanted;
	return wanted;
}

static void note_fit(struct script *script, const struct schema *schema, enum payload_fit fit)
{
	script->oversized += fit == PAYLOAD_OVER_BUDGET;
	if (fit == PAYLOAD_FITS || fit == PAYLOAD_OVER_BUDGET || !schema->field_count ||
	    !schema_is_from_event_source(schema))
		return;
	script->misfits++;
	script->first_misfit = script->first_misfit ?: schema;
}

static const char *const activity_keys[] = { "activity_id", "related_activity_id" };

/* Returns the record's id for `activity_keys[index]`, or NULL if it has none. The caller frees it.
 */
static char *activity_text(const struct record *record, size_t index)
{
	static const uint8_t none[16];
	struct buf text = { 0 };

	if (!record->activity)
		return NULL;
	const uint8_t *guid = index ? record->activity->related : record->activity->id;
	if (memcmp(guid, none, sizeof(none)) == 0)
		return NULL;
	value_put_guid(guid, &text);
	return buf_string(&text);
}

static void format_frame(struct buf *out, const struct location *frame, bool with_line)
{
	const struct function *function = frame->function;
	auto_free char *label = function_label(function);
	auto_free char *name = text_printable(function->name ?: label);
	auto_free char *module = text_printable(
		function->kind == MODULE_KERNEL ? "[kernel.kallsyms]" : function->module->path);
	auto_free char *place = with_line ? display_place(frame, true) : NULL;
	auto_free char *line = place ? text_printable(place) : NULL;

	/* Flame graph scripts take the module to be one word. */
	for (char *space; (space = strchr(module, ' '));)
		*space = '_';
	buf_printf(out, "\t%16x %s (%s)\n", function->offset, name, module);
	if (line)
		buf_printf(out, "  %s%s\n", line, frame->inlined ? " (inlined)" : "");
}

/* Returns the frame's lines, which are formatted once. */
static struct cursor frame_text(struct report *report, const struct location *frame)
{
	struct script *script = report->state;

	if (script->texts.len > MAX_TEXT_BYTES) {
		vec_free(&script->of_functions);
		vec_free(&script->of_locations);
		script->texts.len = 0;
	}

	struct text_span *span = frame->index ?
					 vec_slot(&script->of_locations, frame->index) :
					 vec_slot(&script->of_functions, frame->function->index);

	if (!span->len) {
		span->start = script->texts.len;
		format_frame(&script->texts, frame, !report->options->without_lines);
		span->len = script->texts.len - span->start;
	}
	return cursor_over(script->texts.at + span->start, span->len);
}

static void put_stack(struct report *report, struct stack stack)
{
	struct buf *lines = &((struct script *)report->state)->line;

	lines->len = 0;
	for (uint32_t i = 0; i < stack.depth; i++) {
		struct cursor text = frame_text(report, stack.frames[i]);

		buf_bytes(lines, text.data, text.len);
	}
	buf_u8(lines, '\n');
	fwrite(lines->at, 1, lines->len, report->out);
}

static void put_description(struct report *report, const struct record *record)
{
	struct script *script = report->state;
	const struct schema *schema = record->schema;
	struct buf *line = &script->line;

	if (schema->builtin == BUILTIN_SAMPLE) {
		const char **event = map_find(&report->analysis->stats.settings, "cpu-event",
					      strlen("cpu-event"));
		buf_printf(line, "%10lu %s: ", record_number(record, "PeriodNs"),
			   event ? *event : "cpu-clock");
		return;
	}
	auto_free char *label = schema_label(schema);
	label[strlen(schema->provider)] = ':';
	buf_printf(line, "%s: ", label);
	size_t start = line->len;
	enum payload_fit fit = record_put_fields(record, line);
	note_fit(script, schema, fit);
	/* libtraceevent checks no bounds, so it gets only the payloads that we could read whole. */
	if (fit == PAYLOAD_FITS && schema->format) {
		auto_free char *text = tracepoint_print(&script->printer, record);
		line->len = text ? start : line->len;
		buf_text(line, text ?: "");
	}
	for (size_t i = 0; i < ARRAY_SIZE(activity_keys); i++) {
		auto_free char *id = activity_text(record, i);
		if (id)
			buf_printf(line, "%s%s=%s", line->len > start ? " " : "", activity_keys[i],
				   id);
	}
}

static struct error *put_text(struct report *report, const struct thread *thread,
			      const struct record *record)
{
	struct buf *line = &((struct script *)report->state)->line;

	if (!is_wanted(report, record))
		return NULL;
	line->len = 0;
	/* Readers take a line that starts with a space for a frame, and with # for a comment. */
	buf_printf(line, "%s%s %u/%u ",
		   thread && *thread->name && !strchr(" #", *thread->name) ? "" : ":",
		   thread ? thread->name : "", record->pid, record->tid);
	buf_printf(line, "[%03u] %lu.%06lu: ", record->cpu == CPU_UNKNOWN ? 0 : record->cpu,
		   record->time / SECOND, record->time % SECOND / 1000);
	put_description(report, record);
	print_line(report->out, "%s", buf_string(line));
	put_stack(report, record->stack);
	return NULL;
}

/* Writes "lines", unless no frame has one. Each element has its frame's index in "stack". */
static void put_json_lines(struct json *json, struct stack stack)
{
	bool has_any = false;

	for (uint32_t i = 0; i < stack.depth; i++) {
		if (!stack.frames[i]->document && !stack.frames[i]->inlined)
			continue;
		if (!has_any)
			json_begin_array(json, "lines");
		has_any = true;
		json_begin_object(json, NULL);
		json_uint(json, "frame", i);
		json_place(json, stack.frames[i]);
		if (stack.frames[i]->inlined)
			json_bool(json, "inlined", true);
		json_end_object(json);
	}
	if (has_any)
		json_end_array(json);
}

static struct error *put_json(struct report *report, const struct thread *thread,
			      const struct record *record)
{
	struct json json = { .out = report->out };

	if (!is_wanted(report, record))
		return NULL;
	auto_free char *label = schema_label(record->schema);
	json_begin_object(&json, NULL);
	json_uint(&json, "time_ns", record_true_time(record));
	json_uint(&json, "pid", record->pid);
	json_uint(&json, "tid", record->tid);
	if (record->cpu == CPU_UNKNOWN)
		json_text(&json, "cpu", NULL);
	else
		json_uint(&json, "cpu", record->cpu);
	json_text(&json, "provider", record->schema->provider);
	json_text(&json, "event", label + strlen(record->schema->provider) + 1);
	json_begin_object(&json, "fields");
	note_fit(report->state, record->schema, record_json_fields(record, &json));
	json_end_object(&json);
	for (size_t i = 0; i < ARRAY_SIZE(activity_keys); i++) {
		auto_free char *id = activity_text(record, i);
		if (id)
			json_text(&json, activity_keys[i], id);
	}
	if (report->request)
		json_uint(&json, "request", report->request->id);
	json_begin_array(&json, "stack");
	for (uint32_t i = 0; i < record->stack.depth; i++)
		json_function(&json, NULL, stack_function(record->stack, i));
	json_end_array(&json);
	put_json_lines(&json, record->stack);
	json_end_object(&json);
	fputc('\n', report->out);
	return NULL;
}

/* Returns what the user should know about the fields, or NULL. The caller frees it. */
static char *remark_on_fields(const struct script *script)
{
	struct buf text = { 0 };

	if (!script->misfits && !script->oversized)
		return NULL;
	if (script->misfits) {
		auto_free char *label = schema_label(script->first_misfit);
		buf_printf(&text,
			   "The payload does not match its description in %s, first in %s. Those "
			   "fields may be wrong. ",
			   format_counted(script->misfits, "event").text, label);
	}
	if (script->oversized)
		buf_printf(&text,
			   "The fields of %s exceed the limit of %zu KiB plus %d bytes for each "
			   "byte of payload, or %zu MiB in all. ",
			   format_counted(script->oversized, "event").text,
			   BUDGET_FOR_ANY_PAYLOAD / KIB, BUDGET_PER_BYTE, MAX_BUDGET / MIB);
	buf_text(&text, "Bytes that no field accounts for are shown as " LEFTOVER_FIELD ".");
	return buf_string(&text);
}

static struct error *finish(struct report *report)
{
	const struct script *script = report->state;

	report->remark = remark_on_fields(script);
	if (!script->events)
		report->missing = report->options->event_name ?
					  explain_empty_view(report->analysis, VIEW_EVENT) :
					  xstrdup("The trace has no events.");
	return NULL;
}

static void deinit(struct report *report)
{
	struct script *script = report->state;

	tracepoint_printer_free(script->printer);
	vec_free(&script->line);
	vec_free(&script->texts);
	vec_free(&script->of_functions);
	vec_free(&script->of_locations);
}

const struct report_kind script_export = {
	.name = "script",
	.state_size = sizeof(struct script),
	.views = 1U << VIEW_STATES,
	.finish = finish,
	.deinit = deinit,
	.record = put_text,
};

const struct report_kind script_json_export = {
	.name = "script",
	.state_size = sizeof(struct script),
	.views = 1U << VIEW_STATES,
	.finish = finish,
	.deinit = deinit,
	.record = put_json,
};
