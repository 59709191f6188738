#include "cli/destination.h"

#include <ctype.h>
#include <errno.h>
#include <time.h>

#include "cli/open_output.h"
#include "cli/recording.h"
#include "export/export.h"
#include "nettrace/writer.h"

#define SMALLEST_FILE 10000
#define SHORTEST_TIME (100 * MILLISECOND)
#define DEFAULT_TRIGGER_INTERVAL (60 * SECOND)

static bool rotates(const struct destination *d)
{
	return d->rotation_size || d->rotation_time;
}

static struct error *parse_time(const char *option, const char *text, uint64_t *ret)
{
	TRY(duration_parse(text, ret));
	return *ret < SHORTEST_TIME ? error_with(STATUS_ARGUMENT, "--%s needs %s at least", option,
						 format_time(SHORTEST_TIME).text) :
				      NULL;
}

static struct error *parse_rotation(struct destination *d, const char *text)
{
	if (text_to_size(text, &d->rotation_size))
		return d->rotation_size < SMALLEST_FILE ?
			       error_with(STATUS_ARGUMENT, "--rotate needs %s at least",
					  format_size(SMALLEST_FILE).text) :
			       NULL;
	struct error *err = parse_time("rotate", text, &d->rotation_time);
	return err ? error_remedy(err, "give a size or a time, as in 100MB or 10m") : NULL;
}

static struct error *enable_trigger_events(const struct trigger *trigger,
					   struct option_group *group)
{
	static const char *const keywords[TRIGGER_KINDS] = { [TRIGGER_GC_PAUSE] = "gc",
							     [TRIGGER_LOCK_WAIT] = "contention",
							     [TRIGGER_EXCEPTION] = "exception",
							     [TRIGGER_EXIT] = "exception" };
	const char *provider = trigger->event_filter.provider;

	if (keywords[trigger->kind])
		TRY(record_config_set(group, "clrevents", keywords[trigger->kind]));
	if (trigger->kind == TRIGGER_CPU || trigger->kind == TRIGGER_EXIT)
		TRY(record_config_set(group, "perf-events",
				      trigger->kind == TRIGGER_CPU ? EVENT_CPU_SAMPLES :
								     EVENT_FATAL_SIGNALS));
	if (provider && !record_config_may_give(group->config, provider))
		return error_remedy(error_with(STATUS_ARGUMENT,
					       "a trigger waits for %s, which is not recorded",
					       provider),
				    "add it with --providers or --perf-events");
	return NULL;
}

static struct error *parse_triggers(struct destination *d, const struct arguments *arguments,
				    struct record_config *config)
{
	const char *interval = arguments_get(arguments, "trigger-interval");
	struct option_group group = { .config = config, .profile = "--trigger" };

	vec_each(option, &arguments->options) {
		if (strcmp(option->name, "trigger") == 0)
			TRY(triggers_add(&d->triggers, option->value));
	}
	if (!d->window)
		return d->triggers.list.len || interval ?
			       error_with(STATUS_ARGUMENT, "triggers go with --flight-recorder") :
			       NULL;
	d->trigger_interval = DEFAULT_TRIGGER_INTERVAL;
	if (interval)
		TRY(duration_parse(interval, &d->trigger_interval));
	if (!d->triggers.list.len)
		TRY(triggers_add(&d->triggers, "exit"));
	vec_each(trigger, &d->triggers.list)
		TRY(enable_trigger_events(trigger, &group));
	return record_config_end_group(&group);
}

struct error *destination_parse(struct destination *d, const struct arguments *arguments,
				struct record_config *config)
{
	const char *rotate = arguments_get(arguments, "rotate"),
		   *window = arguments_get(arguments, "flight-recorder");

	if (rotate && window)
		return error_with(STATUS_ARGUMENT,
				  "--rotate and --flight-recorder cannot be combined");
	if ((rotate || window) && d->format)
		return error_with(STATUS_ARGUMENT, "numbered files are always NetTrace");
	if (rotate)
		TRY(parse_rotation(d, rotate));
	if (window)
		TRY(parse_time("flight-recorder", window, &d->window));
	TRY(arguments_number(arguments, "keep", INT32_MAX, &d->keep));
	if (arguments_get(arguments, "keep") && (!d->keep || (!rotate && !window)))
		return error_with(
			STATUS_ARGUMENT,
			"--keep needs a number from 1 up, and --rotate or --flight-recorder");
	return parse_triggers(d, arguments, config);
}

char *destination_default_path(const char *name, const char *extension)
{
	char stamp[32];
	struct tm local;

	localtime_r(&(time_t){ time(NULL) }, &local);
	strftime(stamp, sizeof(stamp), "%Y%m%d_%H%M%S", &local);
	/* The process controls its own name, so keep only characters that are safe in a path. */
	char *path = xasprintf("%s_%s.%s", name, stamp, extension);
	for (char *at = path; *at; at++) {
		if (!isalnum((unsigned char)*at) && (at == path || !strchr(".-", *at)))
			*at = '_';
	}
	return path;
}

/* Creates `path` or, if that is taken, the first free one of NAME_2.EXT, NAME_3.EXT and so on. */
static struct error *create_unused(struct output *output, const char *path)
{
	/* The name itself may have dots, but the date and time that end it have none. */
	const char *extension = strchr(strrchr(path, '_'), '.');
	struct error *err = output_create(output, path);

	for (unsigned number = 2; err && error_errnum(err) == EEXIST; number++) {
		auto_free char *next =
			xasprintf("%.*s_%u%s", (int)(extension - path), path, number, extension);
		error_free(err);
		err = output_create(output, next);
	}
	return err;
}

struct error *destination_open(struct destination *d, const char *path, bool ends_with_target,
			       int stop_fd, struct tables *tables)
{
	if (rotates(d) || d->window) {
		TRY(file_sequence_init(&d->files, path, d->keep, !d->has_default_name));
		d->name = xasprintf("%s%s.NNNN%s", d->window ? "memory, and on a trigger to " : "",
				    d->files.stem, d->files.extension);
	} else {
		TRY(d->has_default_name ?
			    create_unused(&d->output, path) :
			    open_output(&d->output, path, d->format != &script_export, stop_fd));
		d->name = xstrdup(d->output.path);
	}
	if (d->window) {
		d->sink = flight_recorder_new(
			&(struct flight_recorder_config){ .window = d->window,
							  .trigger_interval = d->trigger_interval,
							  .triggers = &d->triggers,
							  .ends_with_target = ends_with_target,
							  .files = &d->files,
							  .frames = &tables->frames,
							  .info = print_info,
							  .warn = print_notice });
	} else if (rotates(d)) {
		rotation_init(&d->rotation, &d->files, d->rotation_size, d->rotation_time,
			      &tables->frames, print_notice);
		d->sink = &d->rotation.chunker.sink;
	} else if (d->format) {
		d->request = (struct job_request){ .kind = d->format, .options.live = true };
		job_init(&d->job, &d->request, tables, &d->output);
		d->sink = &d->job.analysis.sink;
	} else {
		d->sink = nettrace_writer_new(&d->output, d->has_runtime_samples);
	}
	return NULL;
}

uint64_t destination_size(const struct destination *d)
{
	return d->window  ? flight_recorder_size(d->sink) :
	       rotates(d) ? d->rotation.finished_bytes + d->rotation.output.size :
			    d->output.size;
}

struct error *destination_finish(struct destination *d, struct error *err)
{
	if (d->window) {
		d->totals = flight_recorder_finish(d->sink);
		return err ?:
			       d->totals.failed ?
			       error_with(STATUS_TRACING, "%lu traces could not be written",
					  d->totals.failed) :
			       NULL;
	}
	if (rotates(d))
		return err;
	err = err ?: d->format ? job_finish(&d->job) : nettrace_writer_finish(d->sink);
	if (err && d->output.size && d->output.regular)
		warn("%s holds the first %s of the recording.", d->name,
		     format_size(d->output.size).text);
	bool is_file = d->output.regular;
	err = error_first(err, output_close(&d->output));
	d->output.regular = is_file;
	return err;
}

void destination_print_result(const struct destination *d)
{
	if (d->job.report.remark)
		say("%s", d->job.report.remark);
	auto_free char *watched = triggers_totals(&d->triggers);
	if (*watched)
		say("%s", watched);
	if (d->window)
		say("Traces written: %lu. Triggers that came too soon after another: %lu.",
		    d->totals.written, d->totals.ignored);
	else if (rotates(d))
		say("Wrote %lu files (%s), of which the last is %s.", d->rotation.finished,
		    format_size(d->rotation.finished_bytes).text, d->files.path);
	else if (d->output.regular)
		say("Wrote %s (%s).%s%s", d->name, format_size(d->output.size).text,
		    d->format ? "" : " To read it: dntrace report ", d->format ? "" : d->name);
}

void destination_deinit(struct destination *d)
{
	if (d->sink && d->window)
		flight_recorder_free(d->sink);
	else if (d->sink && rotates(d))
		rotation_deinit(&d->rotation);
	else if (d->sink && !d->format)
		nettrace_writer_free(d->sink);
	job_deinit(&d->job);
	file_sequence_deinit(&d->files);
	triggers_deinit(&d->triggers);
	free(d->name);
}
