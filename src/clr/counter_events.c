#include "clr/counter_events.h"

#include <math.h>

#include "base/text.h"
#include "trace/values.h"

/* A meter's events, and the field that has each one's value, as text. */
static const struct meter_event {
	const char *name, *field;
	enum counter_kind kind;
} meter_events[] = {
	{ "GaugeValuePublished", "lastValue", COUNTER_LEVEL },
	{ "CounterRateValuePublished", "rate", COUNTER_RATE },
	{ "UpDownCounterRateValuePublished", "value", COUNTER_UP_DOWN },
	{ "HistogramValuePublished", "quantiles", COUNTER_MEDIAN },
};

struct reading {
	struct counter_event *event;
	double seconds;
};

static void read_event_counter(void *context, const struct value *value)
{
	struct reading *counter = context;
	struct counter_event *event = counter->event;
	const char *name = value->name ?: "";

	if (value->kind == VALUE_TEXT && strcmp(name, "Name") == 0) {
		replace_string(&event->name, value->text);
	} else if (value->kind == VALUE_TEXT && strcmp(name, "DisplayUnits") == 0) {
		replace_string(&event->unit, value->text);
	} else if (value->kind == VALUE_REAL && strcmp(name, "IntervalSec") == 0) {
		counter->seconds = value->real;
	} else if (value->kind == VALUE_REAL &&
		   (strcmp(name, "Mean") == 0 || strcmp(name, "Increment") == 0)) {
		event->kind = *name == 'M' ? COUNTER_LEVEL : COUNTER_RATE;
		event->value = value->real;
	}
}

static void decode_event_counter(const struct record *record, struct counter_event *event)
{
	struct field_reader reader = field_reader_of(record);
	struct reading counter = { .event = event };

	replace_string(&event->source, record->schema->provider);
	schema_each_field(field, record->schema)
		value_visit(field, &reader, read_event_counter, &counter);
	event->increment = event->value;
	if (event->kind == COUNTER_RATE)
		event->value /= counter.seconds;
}

/* Returns NAN for text that is no number, as a meter sends before it has a value. */
static double number_in(const char *text)
{
	char *end;
	double number = strtod(text, &end);

	return end == text ? NAN : number;
}

/* The text is as in "0.5=0.01;0.95=0.2;0.99=0.3". */
static double quantile_in(const char *text, const char *key)
{
	const char *at = strstr(text, key);

	return at ? number_in(at + strlen(key)) : NAN;
}

static void decode_meter(const struct record *record, struct counter_event *event)
{
	const char *name = record->schema->name;
	auto_free char *type = record_text(record, "instrumentType");

	if (text_starts(type, "Observable"))
		event->kind = COUNTER_OBSERVED;
	if (text_ends(name, "LimitReached") || text_starts(name, "MultipleSessions")) {
		event->kind = COUNTER_PROBLEM;
		replace_string(&event->name,
			       text_starts(name, "Multiple") ?
				       "another tool was reading them with other settings" :
				       "the runtime's limit on their number was reached");
	}
	for (size_t i = 0; i < ARRAY_SIZE(meter_events); i++) {
		if (strcmp(name, meter_events[i].name) != 0)
			continue;
		auto_free char *text = record_text(record, meter_events[i].field);
		event->kind = meter_events[i].kind;
		event->value =
			event->kind == COUNTER_MEDIAN ? quantile_in(text, "0.5=") : number_in(text);
		event->p99 = quantile_in(text, "0.99=");
	}
}

void counter_event_decode(const struct record *record, struct counter_event *ret)
{
	*ret = (struct counter_event){ .source = record_text(record, "meterName"),
				       .name = record_text(record, "instrumentName"),
				       .unit = record_text(record, "unit"),
				       .tags = record_text(record, "tags") };
	if (strcmp(record->schema->name, "EventCounters") == 0)
		decode_event_counter(record, ret);
	else
		decode_meter(record, ret);
	if (!isfinite(ret->value))
		ret->kind = COUNTER_NONE;
}

void counter_event_deinit(struct counter_event *event)
{
	free(event->source);
	free(event->name);
	free(event->unit);
	free(event->tags);
}
