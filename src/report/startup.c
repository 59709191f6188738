/* Where the wall time of a launched program goes, up to its first request or its exit. */
#include "analysis/startup.h"

#include "analysis/display_name.h"
#include "report/report.h"

#define DEFAULT_ROWS 4
#define LEAST_PERCENT 0.5

static const struct {
	const char *key, *title;
} parts[STARTUP_PARTS] = {
	[STARTUP_RUNTIME] = { "runtime_start", "The runtime's start and shutdown" },
	[STARTUP_ASSEMBLIES] = { "assembly_loading", "Loading assemblies" },
	[STARTUP_TYPES] = { "type_loading", "Loading types and precompiled methods" },
	[STARTUP_JIT] = { "jit", "JIT compilation" },
	[STARTUP_GC] = { "gc", "GC" },
	[STARTUP_CODE] = { "user_code", "Your code, with the libraries that it calls" },
	[STARTUP_WAITS] = { "waits", "Waits" },
	[STARTUP_AWAITS] = { "awaits", "Awaits" },
	[STARTUP_TRACING] = { "tracing", "The recording itself" },
};

static const struct {
	const char *key, *words;
} ends[] = {
	[UNTIL_REQUEST] = { "first-request", "its first request" },
	[UNTIL_EXIT] = { "exit", "its exit" },
	[UNTIL_TRACE_ENDS] = { "end-of-trace", "the end of what was recorded" },
};

static void on_sample(struct report *report, const struct sample *sample)
{
	startup_add_sample(report->state, sample);
}

static struct error *on_record(struct report *report, const struct thread *thread,
			       const struct record *record)
{
	startup_add_record(report->state, report->analysis, thread, record);
	return NULL;
}

static struct error *finish(struct report *report)
{
	const struct analysis *a = report->analysis;
	struct startup *startup = report->state;

	if (trace_stats_count(&a->stats, BUILTIN_SAMPLE))
		startup_finish(startup, a);
	if (!startup->process)
		report->missing = xstrdup(
			"The trace has no CPU samples of the start of a .NET process. Record one "
			"with collect-linux --profile dotnet-common,thread-time -- COMMAND.");
	return NULL;
}

static void print_part(const struct report *report, enum startup_part part)
{
	const struct startup *startup = report->state;
	const struct report_options *options = report->options;
	size_t left = options->rows ?: options->verbose ? SIZE_MAX : DEFAULT_ROWS;

	fprintf(report->out, "%9s %5.1f%%  %s\n", format_time(startup->ns[part]).text,
		percent(startup->ns[part], startup->total), parts[part].title);
	vec_each(cause, &startup->causes) {
		const struct function *function = cause->location->function;

		if (cause->part != part || !left ||
		    (!options->verbose && percent(cause->ns, startup->total) < LEAST_PERCENT))
			continue;

		auto_free char *name = display_at(function, cause->location, options->verbose);

		print_line(report->out, "%27s  %.*s", format_time(cause->ns).text,
			   options->verbose ? INT32_MAX : 100, name);
		left--;
	}
}

static void print(struct report *report)
{
	const struct startup *startup = report->state;
	const struct process *process = startup->process;

	print_line(report->out, "Process %u (%s) takes %s from its start to %s.", process->pid,
		   *process->entry_assembly ? process->entry_assembly : process->name,
		   format_time(startup->total).text, ends[startup->until].words);
	fputc('\n', report->out);
	for (enum startup_part part = 0; part < STARTUP_PARTS; part++) {
		if (startup->ns[part])
			print_part(report, part);
	}
	if (!report->analysis->model.has_states)
		fputs("\nWaits and awaits are only the time without CPU samples. --profile "
		      "dotnet-common,thread-time tells them apart, and adding requests names the "
		      "awaits.\n",
		      report->out);
}

static void json_causes(struct report *report, enum startup_part part)
{
	const struct startup *startup = report->state;
	size_t left = report->options->rows ?: 20;

	json_begin_array(&report->json, "methods");
	vec_each(cause, &startup->causes) {
		if (cause->part != part || !left)
			continue;
		json_begin_object(&report->json, NULL);
		json_function(&report->json, "name", cause->location->function);
		json_place(&report->json, cause->location);
		json_milliseconds(&report->json, "ms", cause->ns);
		json_end_object(&report->json);
		left--;
	}
	json_end_array(&report->json);
}

static void print_json(struct report *report)
{
	const struct startup *startup = report->state;
	struct json *json = &report->json;

	json_begin_object(json, NULL);
	json_uint(json, "pid", startup->process ? startup->process->pid : 0);
	json_milliseconds(json, "total_ms", startup->total);
	json_text(json, "until", startup->process ? ends[startup->until].key : NULL);
	json_begin_array(json, "parts");
	for (enum startup_part part = 0; startup->process && part < STARTUP_PARTS; part++) {
		json_begin_object(json, NULL);
		json_text(json, "name", parts[part].key);
		json_milliseconds(json, "ms", startup->ns[part]);
		json_causes(report, part);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void deinit(struct report *report)
{
	startup_deinit(report->state);
}

const struct report_kind startup_report = {
	.name = "startup",
	.state_size = sizeof(struct startup),
	.views = STARTUP_VIEWS,
	.ignores_requests = true,
	.on_sample = on_sample,
	.record = on_record,
	.finish = finish,
	.print = print,
	.print_json = print_json,
	.deinit = deinit,
};
