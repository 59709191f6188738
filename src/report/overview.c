#include "report/overview.h"

#include <time.h>

#include "base/clock.h"

#define EVENTS_PER_GROUP 8
#define LISTED_PROCESSES 12

typedef VEC(struct event_count) count_list;

static int by_count(const void *a, const void *b)
{
	const struct event_count *x = a, *y = b;
	return COMPARE(y->count, x->count) ?: COMPARE(x->schema->index, y->schema->index);
}

/* Whether the profile or option `group` enabled the event. With NULL, whether any group did. */
static bool is_in_group(const struct trace_stats *stats, const struct schema *schema,
			const char *group)
{
	vec_each(enabled, &stats->enabled) {
		if ((!group || strcmp(enabled->by, group) == 0) && enabled_covers(enabled, schema))
			return true;
	}
	return false;
}

/*
 * Prints the counts of the events that `group` enabled. With NULL, it prints the events that only
 * the union of several profiles enabled.
 */
static void print_group(FILE *out, const struct trace_stats *stats, const char *group,
			bool every_event)
{
	auto_vec count_list events = { 0 };
	auto_map struct map positions = { 0 };
	uint64_t unlisted = 0;

	vec_each(event, &stats->events) {
		if (!event->count || is_in_group(stats, event->schema, group) != (group != NULL))
			continue;
		/* One event can have several schemas, as when its version differs. */
		auto_free char *label = schema_label(event->schema);
		size_t *position = map_intern_text(&positions, label, sizeof(*position));
		if (!*position) {
			vec_push(&events, (struct event_count){ event->schema, 0 });
			*position = events.len;
		}
		vec_slot(&events, *position - 1)->count += event->count;
	}
	if (group || events.len)
		print_line(out, "  %s%s", group ?: "in combination",
			   events.len ? "" : ": no events");
	vec_sort(&events, by_count);
	for (size_t i = 0; i < events.len; i++) {
		auto_free char *label = schema_label(events.at[i].schema);
		if (every_event || i < EVENTS_PER_GROUP || events.len == EVENTS_PER_GROUP + 1)
			print_line(out, "  %12s  %s", format_count(events.at[i].count).text, label);
		else
			unlisted += events.at[i].count;
	}
	if (unlisted)
		print_line(out, "  %12s  in %zu more kinds of event", format_count(unlisted).text,
			   events.len - EVENTS_PER_GROUP);
}

static void print_quality(FILE *out, const struct stack_quality *q)
{
	if (!q->stacks)
		return;
	fprintf(out, "Stacks: %s, of which %.2f%% are cut and %.2f%% have gaps.\n",
		format_count(q->stacks).text, percent(q->cut, q->stacks),
		percent(q->with_gaps, q->stacks));
	fprintf(out, "Frames: %.2f%% are unnamed", percent(q->unnamed, q->frames));
	if (q->managed_frames)
		fprintf(out, " (%.2f%% of the managed ones)",
			percent(q->managed_unnamed, q->managed_frames));
	fputs(".\n", out);
}

static void list_groups(const struct trace_stats *stats, struct map *groups)
{
	vec_each(enabled, &stats->enabled)
		map_intern_text(groups, enabled->by, 0);
}

void overview_print_events(FILE *out, const struct trace_stats *stats, bool every_event)
{
	auto_map struct map groups = { 0 };

	fprintf(out, "Recorded %s:\n", format_counted(stats->event_total, "event").text);
	list_groups(stats, &groups);
	map_each(void, group, &groups)
		print_group(out, stats, map_key(group), every_event);
	print_group(out, stats, NULL, every_event);
}

void overview_print_health(FILE *out, const struct trace_stats *stats)
{
	fprintf(out, "Lost: %s\n",
		stats->lost_total ? format_count(stats->lost_total).text : "nothing");
	map_each(uint64_t, count, &stats->lost)
		print_line(out, "  %12s  %s", format_count(*count).text,
			   (const char *)map_key(count));
	if (stats->late)
		fprintf(out,
			"Late: %s events came too late to be put in order; each keeps its true "
			"time in a label.\n",
			format_count(stats->late).text);
	print_quality(out, &stats->quality);
	map_each(void, notice, &stats->notices)
		print_line(out, "Note: %s", (const char *)map_key(notice));
}

void overview_print(FILE *out, const struct trace_stats *stats, bool every_event)
{
	overview_print_events(out, stats, every_event);
	overview_print_health(out, stats);
}

static void json_counts(struct json *json, const char *key, const struct trace_stats *stats,
			const char *group)
{
	auto_map struct map counts = { 0 };

	vec_each(event, &stats->events) {
		if (!event->count || (group && !is_in_group(stats, event->schema, group)))
			continue;
		auto_free char *label = schema_label(event->schema);
		*(uint64_t *)map_intern_text(&counts, label, sizeof(uint64_t)) += event->count;
	}
	json_begin_object(json, key);
	map_each(uint64_t, count, &counts)
		json_uint(json, map_key(count), *count);
	json_end_object(json);
}

void overview_json(struct json *json, const struct trace_stats *stats)
{
	const struct stack_quality *q = &stats->quality;
	auto_map struct map groups = { 0 };

	json_bool(json, "complete", stats->end_reason);
	json_counts(json, "events", stats, NULL);
	list_groups(stats, &groups);
	json_begin_object(json, "profiles");
	map_each(void, group, &groups)
		json_counts(json, map_key(group), stats, map_key(group));
	json_end_object(json);
	json_begin_object(json, "lost");
	map_each(uint64_t, count, &stats->lost)
		json_uint(json, map_key(count), *count);
	json_end_object(json);
	json_uint(json, "late", stats->late);
	json_begin_object(json, "stacks");
	json_uint(json, "count", q->stacks);
	json_number(json, "cut_percent", percent(q->cut, q->stacks));
	json_number(json, "with_gaps_percent", percent(q->with_gaps, q->stacks));
	json_number(json, "unnamed_frames_percent", percent(q->unnamed, q->frames));
	json_number(json, "unnamed_managed_frames_percent",
		    percent(q->managed_unnamed, q->managed_frames));
	json_end_object(json);
	json_begin_object(json, "settings");
	map_each(char *, value, &stats->settings)
		json_text(json, map_key(value), *value);
	json_end_object(json);
	json_begin_array(json, "notes");
	map_each(void, notice, &stats->notices)
		json_text(json, NULL, map_key(notice));
	json_end_array(json);
}

char *overview_heading(const struct analysis *a)
{
	char date[40];
	struct tm utc = { 0 };

	gmtime_r(&(time_t){ (a->info.start_utc + a->from - a->info.start) / SECOND }, &utc);
	strftime(date, sizeof(date), "%Y-%m-%d %H:%M:%S UTC", &utc);
	return xasprintf("%s from %s, on %u CPUs.", format_time(analysis_duration(a)).text, date,
			 a->info.cpus);
}

static char *describe_process(const struct model *model, const struct process *process)
{
	struct buf text = { 0 };

	buf_printf(&text, "Process %u (%s)", process->pid, process->name);
	if (process->reuse)
		buf_printf(&text, ", which took that id after %s",
			   format_time(process->start - model->start).text);
	if (process->runtime_version)
		buf_printf(&text, ": %s%s.NET %s, transport %s", process->entry_assembly,
			   *process->entry_assembly ? " on " : "", process->runtime_version,
			   process->transport);
	buf_u8(&text, '.');
	return buf_string(&text);
}

char *overview_processes(const struct model *model)
{
	size_t count = 0, listed = 0, runtimes_left = 0;
	struct buf text = { 0 };

	model_each_described(process, model)
		count++;
	model_each_described(process, model) {
		bool is_listed = count <= LISTED_PROCESSES ||
				 (process->runtime_version && listed < LISTED_PROCESSES);
		runtimes_left += !is_listed && process->runtime_version;
		if (!is_listed)
			continue;
		auto_free char *line = describe_process(model, process);
		auto_free char *safe = text_printable(line);
		buf_printf(&text, "%s\n", safe);
		listed++;
	}
	if (count > listed)
		buf_printf(&text,
			   "%s%s%s processes, %zu of them .NET. The JSON summary lists all.\n",
			   listed ? "And " : "", format_count(count - listed).text,
			   listed ? " more" : "", runtimes_left);
	return buf_string(&text);
}

char *overview_warning(const struct trace_stats *stats)
{
	struct buf text = { 0 };

	if (!stats->end_reason)
		buf_text(&text, "The trace is incomplete: its recorder was killed, or the file was "
				"cut short.");
	if (stats->lost_total)
		buf_printf(&text, "%sThe recording lost data, so figures may be off:",
			   text.len ? " " : "");
	map_each(uint64_t, count, &stats->lost)
		buf_printf(&text, " %s %s%s", format_count(*count).text,
			   (const char *)map_key(count), map_next(count) ? "," : ".");
	if (stats->untracked)
		buf_printf(&text,
			   "%sThe trace has more threads and processes than fit in %s, so %s "
			   "records are not attributed to a thread or process.",
			   text.len ? " " : "", format_size(MODEL_LIMIT).text,
			   format_count(stats->untracked).text);
	return text.len ? buf_string(&text) : NULL;
}
