#include "report/overview.h"

#include "base/text.h"

#define EVENTS_PER_GROUP 8

typedef VEC(struct event_count) count_list;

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

static int by_count(const void *a, const void *b)
{
	const struct event_count *x = a, *y = b;
	return COMPARE(y->count, x->count) ?: COMPARE(x->schema->index, y->schema->index);
}

/* With `group` NULL, whether any group covers it. */
static bool is_in_group(const struct inventory *inventory, const struct schema *schema,
			const char *group)
{
	vec_each(enabled, &inventory->enabled) {
		if ((!group || strcmp(enabled->by, group) == 0) && enabled_covers(enabled, schema))
			return true;
	}
	return false;
}

/* With `group` NULL: the events that only the union of several profiles enabled. */
static void print_group(FILE *out, const struct inventory *inventory, const char *group)
{
	auto_vec count_list events = { 0 };
	uint64_t rest = 0;

	vec_each(event, &inventory->events) {
		if (event->count && is_in_group(inventory, event->schema, group) == (group != NULL))
			vec_push(&events, *event);
	}
	if (group || events.len)
		print_line(out, "  %s%s", group ?: "in combination",
			   events.len ? "" : ": no events");
	vec_sort(&events, by_count);
	for (size_t i = 0; i < events.len; i++) {
		auto_free char *label = schema_label(events.at[i].schema);
		if (i < EVENTS_PER_GROUP || events.len == EVENTS_PER_GROUP + 1)
			print_line(out, "  %12s  %s", format_count(events.at[i].count).text, label);
		else
			rest += events.at[i].count;
	}
	if (rest)
		print_line(out, "  %12s  in %zu more kinds of event", format_count(rest).text,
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

void overview_print(FILE *out, const struct inventory *inventory)
{
	auto_map struct map groups = { 0 };

	fprintf(out, "Recorded %s events:\n", format_count(inventory->event_total).text);
	vec_each(enabled, &inventory->enabled)
		map_intern_text(&groups, enabled->by, 0);
	map_each(void, group, &groups)
		print_group(out, inventory, map_key(group));
	print_group(out, inventory, NULL);
	fprintf(out, "Lost: %s\n",
		inventory->lost_total ? format_count(inventory->lost_total).text : "nothing");
	map_each(uint64_t, count, &inventory->lost)
		print_line(out, "  %12s  %s", format_count(*count).text,
			   (const char *)map_key(count));
	if (inventory->late)
		fprintf(out,
			"Late: %s events came too late to be put in order; each keeps its true "
			"time in a label.\n",
			format_count(inventory->late).text);
	print_quality(out, &inventory->quality);
	map_each(void, notice, &inventory->notices)
		print_line(out, "Note: %s", (const char *)map_key(notice));
}
