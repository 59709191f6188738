#include "analysis/counter_table.h"

#include <math.h>
#include <string.h>

#include "clr/counter_events.h"

static char *key_of(uint32_t pid, const struct counter_event *event, const char *rest)
{
	return xasprintf("%u\n%s\n%s\n%s", pid, event->source, event->name, rest);
}

/* `suffix` follows the counter's name. */
static void add_point(struct counter_table *c, const struct record *record,
		      const struct counter_event *event, const char *suffix, double value)
{
	auto_free char *rest = xasprintf("%s\n%s", suffix, event->tags);
	auto_free char *key = key_of(record->pid, event, rest);

	if (c->bytes >= MAX_COUNTER_BYTES || !isfinite(value))
		return;
	struct counter_series *series = map_intern_text(&c->series, key, sizeof(*series));
	if (!series->name) {
		/* A unit in braces only says what is counted. */
		const char *unit = *event->unit == '{' ? "" : event->unit;
		*series = (struct counter_series){
			.pid = record->pid,
			.source = xstrdup(event->source),
			.name = xasprintf("%s%s", event->name, suffix),
			.unit = xasprintf("%s%s", unit, event->kind == COUNTER_RATE ? "/s" : ""),
			.tags = xstrdup(event->tags),
			.min = value,
			.max = value
		};
		c->bytes += sizeof(*series) + 4 * MAP_ENTRY_COST + 2 * strlen(key) + strlen(unit);
	}
	vec_push(&series->points, (struct counter_point){ record->time, value });
	series->min = MIN(series->min, value);
	series->max = MAX(series->max, value);
	series->sum += value;
	c->bytes += 2 * sizeof(struct counter_point);
}

void counter_table_add(struct counter_table *c, const struct record *record)
{
	if (request_decode(&c->decoder, record).kind != COUNTER_EVENT)
		return;
	__attribute__((cleanup(counter_event_deinit))) struct counter_event event;
	counter_event_decode(record, &event);
	auto_free char *instrument = key_of(record->pid, &event, "");
	if (event.kind == COUNTER_PROBLEM) {
		replace_string(&c->problem, event.name);
	} else if (event.kind == COUNTER_OBSERVED && c->bytes < MAX_COUNTER_BYTES) {
		map_intern_text(&c->observable, instrument, 0);
		c->bytes += MAP_ENTRY_COST + strlen(instrument);
	} else if (event.kind == COUNTER_MEDIAN) {
		add_point(c, record, &event, " (p50)", event.value);
		add_point(c, record, &event, " (p99)", event.p99);
	} else if (event.kind == COUNTER_UP_DOWN) {
		/* Such an instrument counts from zero when the first tool begins to listen. */
		bool is_level = map_find(&c->observable, instrument, strlen(instrument));
		add_point(c, record, &event, is_level ? "" : " (change)", event.value);
	} else if (event.kind) {
		add_point(c, record, &event, "", event.value);
	}
}

static int by_name(const void *a, const void *b)
{
	const struct counter_series *x = *(const struct counter_series *const *)a,
				    *y = *(const struct counter_series *const *)b;
	return COMPARE(x->pid, y->pid)		    ?:
		       strcmp(x->source, y->source) ?:
		       strcmp(x->name, y->name)	    ?:
						      strcmp(x->tags, y->tags);
}

void counter_table_finish(struct counter_table *c)
{
	map_each(const struct counter_series, series, &c->series)
		vec_push(&c->sorted, series);
	vec_sort(&c->sorted, by_name);
}

void counter_table_deinit(struct counter_table *c)
{
	map_each(struct counter_series, series, &c->series) {
		free(series->source);
		free(series->name);
		free(series->unit);
		free(series->tags);
		vec_free(&series->points);
	}
	map_clear(&c->series);
	map_clear(&c->observable);
	vec_free(&c->sorted);
	request_decoder_deinit(&c->decoder);
	free(c->problem);
}
