/* The default report: what stands out, how far the trace can be trusted, and what it holds. */

#include "analysis/findings.h"
#include "analysis/runtime_support.h"
#include "base/clock.h"
#include "clr/slow_call.h"
#include "report/overview.h"
#include "report/request_notes.h"
#include "report/self_check.h"
#include "report/symbol_notes.h"
#include "report/waterfall.h"

#define WIDTH 96
#define AWAITS_ARE_INVISIBLE                                                                       \
	"This is a web service, and the time that its requests await is invisible in this trace. " \
	"--profile requests shows it."

static void on_sample(struct report *report, const struct sample *sample)
{
	findings_add(report->state, sample);
}

static struct error *finish(struct report *report)
{
	findings_finish(report->state, report->analysis);
	report->remark = explain_view_limits(report->analysis, VIEW_ALLOC);
	return NULL;
}

static void print_wrapped(FILE *out, const char *bullet, const char *text)
{
	while (*text) {
		size_t len = strlen(text), room = WIDTH - strlen(bullet);
		/* Keep a method's name and its parameters on one line. */
		for (size_t i = 0, depth = 0, space = 0; text[i] && len == strlen(text); i++) {
			depth += (text[i] == '(' || text[i] == '<') && i && text[i - 1] != ' ';
			depth -= depth && (text[i] == ')' || text[i] == '>');
			space = text[i] == ' ' && !depth ? i : space;
			len = i >= room && space ? space : len;
		}
		print_line(out, "%s%.*s", bullet, (int)len, text);
		text += len + (text[len] != '\0');
		bullet = "     ";
	}
}

static void print_states(FILE *out, const uint64_t states[STATES])
{
	fputs("Thread time:", out);
	for (enum state state = 0; state < STATES; state++) {
		if (states[state] || state == STATE_RUNNING)
			fprintf(out, "%s %s %s", state ? "," : "", state_name(state),
				format_time(states[state]).text);
	}
	fputs(".\n", out);
	if (states[STATE_TRACING])
		fputs("The time under 'tracing' is the cost of attaching: threads waited for the "
		      "runtime's work for us.\n",
		      out);
}

static void print_findings(FILE *out, const struct findings *findings)
{
	fputs(findings->list.len ? "Findings:\n" :
				   "Findings: none. Nothing in what was recorded stands out.\n",
	      out);
	vec_each(finding, &findings->list) {
		auto_free char *number = xasprintf("  %td. ", finding - findings->list.at + 1);
		print_wrapped(out, number, finding->text);
	}
}

static void print_waits(FILE *out, const struct analysis *a, const struct findings *findings)
{
	const char *known = "Waits were not recorded.";

	if (a->model.has_states) {
		print_states(out, findings->states);
		return;
	}
	if (a->has_only_reported_waits)
		known = "Only waits for locks, tasks and wait handles were recorded.";
	else if (a->has_runtime_samples || a->has_wait_samples)
		known = "Waits were only sampled.";
	fprintf(out, "%s %s records each one.\n", known, view_info(VIEW_BLOCKED)->recorded_by);
}

static void print_requests(FILE *out, const struct analysis *a)
{
	auto_free char *time = describe_time(a->requests.time, TIME_KINDS);
	auto_free char *notes = request_notes(a);

	if (request_notes_are_missing(a))
		fputs(AWAITS_ARE_INVISIBLE "\n", out);
	if (a->requests.count)
		fprintf(out,
			"Requests: %s, which took %s in all: %s.\n"
			"  The views 'requests' and 'calls' have the routes, the slowest and their "
			"queries.\n",
			format_count(a->requests.count).text, format_time(a->requests.ns).text,
			time);
	print_lines(out, notes);
}

static void print_slow_calls(FILE *out, const struct trace_stats *stats)
{
	uint64_t count = 0;

	vec_each(event, &stats->events)
		count += event->count && is_slow_call(event->schema) ? event->count : 0;
	if (count)
		fprintf(out, "Slow calls: %s. The view 'slow-calls' says why they were slow.\n",
			format_count(count).text);
}

/* The runtime's own sampler sees no native code, so its samples cannot be divided. */
static const struct cpu_split *split_of(const struct report *report)
{
	const struct findings *findings = report->state;

	return findings->split.total_ns && !report->analysis->has_runtime_samples ?
		       &findings->split :
		       NULL;
}

static void print_split(FILE *out, const struct cpu_split *split)
{
	fprintf(out, "CPU time, %s:", format_time(split->total_ns).text);
	for (enum cpu_part part = 0; part < CPU_PARTS; part++) {
		if (part != PART_UNKNOWN || percent(split->ns[part], split->total_ns) >= 0.5)
			fprintf(out, "%s %s %.0f%%", part ? "," : "", cpu_part_title(part),
				percent(split->ns[part], split->total_ns));
	}
	fputs(".\n", out);
}

static void json_split(struct json *json, const struct cpu_split *split)
{
	if (!split) {
		json_text(json, "cpu_ms", NULL);
		return;
	}
	json_begin_object(json, "cpu_ms");
	for (enum cpu_part part = 0; part < CPU_PARTS; part++)
		json_milliseconds(json, cpu_part_key(part), split->ns[part]);
	json_end_object(json);
}

static void print(struct report *report)
{
	const struct analysis *a = report->analysis;
	auto_free char *heading = overview_heading(a);
	auto_free char *processes = overview_processes(&a->model);
	FILE *out = report->out;

	print_line(out, "%s", heading);
	fprintf(out, "%s\n", processes);
	print_findings(out, report->state);
	fputc('\n', out);
	if (split_of(report))
		print_split(out, split_of(report));
	print_requests(out, a);
	print_slow_calls(out, &a->stats);
	print_waits(out, a, report->state);
	overview_print_health(out, &a->stats);
	auto_free char *names = split_of(report) ? symbol_notes_on_names(split_of(report)) : NULL;
	auto_free char *lines = symbol_notes_on_lines(a, true);
	fprintf(out, "%s%s", names ?: "", lines);
	self_check_print(out, a);
	fputc('\n', out);
	overview_print_events(out, &a->stats, report->options->verbose);
}

static void json_processes(struct json *json, const struct model *model)
{
	json_begin_array(json, "processes");
	model_each_described(process, model) {
		json_begin_object(json, NULL);
		json_uint(json, "pid", process->pid);
		json_text(json, "name", process->name);
		json_text(json, "command_line", process->command_line);
		json_text(json, "runtime_version", process->runtime_version);
		json_text(json, "entry_assembly", process->entry_assembly);
		json_text(json, "transport", process->transport);
		json_milliseconds(json, "start_ms", process->start - model->start);
		if (process->ended)
			json_milliseconds(json, "end_ms", process->end - model->start);
		else
			json_text(json, "end_ms", NULL);
		json_end_object(json);
	}
	json_end_array(json);
}

static void json_cycle(struct json *json, const struct analysis *a, uint32_t cycle)
{
	json_begin_array(json, "threads");
	map_each(const struct lock_edge, edge, &a->waits.edges) {
		if (edge->cycle != cycle)
			continue;
		json_begin_object(json, NULL);
		json_uint(json, "tid", edge->thread->tid);
		json_text(json, "name", edge->thread->name);
		json_uint(json, "waits_for_tid", edge->owner->tid);
		json_function(json, "method", edge->place ? edge->place->function : NULL);
		json_place(json, edge->place);
		json_end_object(json);
	}
	json_end_array(json);
}

static void print_json(struct report *report)
{
	const struct analysis *a = report->analysis;
	const struct findings *findings = report->state;
	struct json *json = &report->json;

	json_begin_object(json, NULL);
	json_uint(json, "start_unix_ms",
		  (a->info.start_utc + a->from - a->info.start) / MILLISECOND);
	json_milliseconds(json, "duration_ms", analysis_duration(a));
	json_processes(json, &a->model);
	auto_free char *note = runtime_support_note(&a->model);
	json_text(json, "runtime_note", note);
	json_text(json, "requests_note",
		  request_notes_are_missing(a) ? AWAITS_ARE_INVISIBLE : NULL);
	overview_json(json, &a->stats);
	json_split(json, split_of(report));
	symbol_notes_json(json, a);
	self_check_json(json, a);
	json_begin_array(json, "findings");
	vec_each(finding, &findings->list) {
		json_begin_object(json, NULL);
		json_text(json, "kind", finding->kind);
		json_function(json, "method", finding->function);
		json_place(json, finding->location);
		json_text(json, "route", finding->route ? finding->route->name : NULL);
		if (finding->cycle)
			json_cycle(json, a, finding->cycle);
		json_text(json, "text", finding->text);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void deinit(struct report *report)
{
	findings_deinit(report->state);
}

const struct report_kind summary_report = {
	.name = "summary",
	.state_size = sizeof(struct findings),
	.views = FINDING_VIEWS,
	.wants_paths = true,
	.on_sample = on_sample,
	.finish = finish,
	.print = print,
	.print_json = print_json,
	.deinit = deinit,
};
