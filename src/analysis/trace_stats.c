#include "analysis/trace_stats.h"

#define MAX_ENTRIES 100000

bool schema_is_event(const struct schema *schema)
{
	return !schema->builtin || schema->builtin == BUILTIN_SAMPLE ||
	       schema->builtin == BUILTIN_SWITCH_OUT || schema->builtin == BUILTIN_SWITCH_IN ||
	       schema->builtin == BUILTIN_WAKEUP || schema->builtin == BUILTIN_WAIT_SAMPLE ||
	       schema->builtin == BUILTIN_ESTIMATED_EXCEPTIONS;
}

char *schema_label(const struct schema *schema)
{
	return *schema->name ? xasprintf("%s/%s", schema->provider, schema->name) :
			       xasprintf("%s/EventID(%u)", schema->provider, schema->id);
}

bool enabled_covers(const struct enabled *enabled, const struct schema *schema)
{
	uint64_t keywords = schema->keywords & ~SESSION_KEYWORDS;

	if (strcasecmp(enabled->provider, schema->provider) != 0)
		return false;
	if (*enabled->event)
		return strcmp(enabled->event, schema->name) == 0;
	return (!keywords || keywords & enabled->keywords) &&
	       (!enabled->level || schema->level <= enabled->level);
}

static void set_text(char **slot, const struct record *record, const char *field)
{
	free(*slot);
	*slot = record_text(record, field);
}

static void *entry_for(struct map *map, const struct record *record, const char *field, size_t size)
{
	auto_free char *key = record_text(record, field);
	return map_intern_text(map, map_count(map) < MAX_ENTRIES ? key : "others", size);
}

static void add_builtin(struct trace_stats *stats, const struct record *record)
{
	switch (record->schema->builtin) {
	case BUILTIN_SETTING:
		set_text(entry_for(&stats->settings, record, "Name", sizeof(char *)), record,
			 "Value");
		break;
	case BUILTIN_ENABLED:
		if (stats->enabled.len < MAX_ENTRIES)
			vec_push(&stats->enabled,
				 (struct enabled){ .by = record_text(record, "EnabledBy"),
						   .provider = record_text(record, "Provider"),
						   .event = record_text(record, "Event"),
						   .keywords = record_number(record, "Keywords"),
						   .level = record_number(record, "Level") });
		break;
	case BUILTIN_LOST:
		*(uint64_t *)entry_for(&stats->lost, record, "Source", sizeof(uint64_t)) +=
			record_number(record, "Count");
		stats->lost_total += record_number(record, "Count");
		break;
	case BUILTIN_NOTICE:
		entry_for(&stats->notices, record, "Text", 0);
		break;
	case BUILTIN_STACK_QUALITY:
		stats->quality = (struct stack_quality){
			.stacks = record_number(record, "Stacks"),
			.cut = record_number(record, "Cut"),
			.with_gaps = record_number(record, "WithGaps"),
			.frames = record_number(record, "Frames"),
			.unnamed = record_number(record, "Unnamed"),
			.managed_frames = record_number(record, "ManagedFrames"),
			.managed_unnamed = record_number(record, "ManagedUnnamed"),
		};
		break;
	case BUILTIN_END:
		set_text(&stats->end_reason, record, "Reason");
		break;
	default:
		break;
	}
}

void trace_stats_add(struct trace_stats *stats, const struct record *record)
{
	stats->first_time = stats->first_time ?: record->time;
	stats->last_time = record->time;
	if (!schema_is_event(record->schema)) {
		add_builtin(stats, record);
		return;
	}
	struct event_count *entry = vec_slot(&stats->events, record->schema->index);
	entry->schema = record->schema;
	entry->count++;
	stats->event_total++;
	stats->late += record->true_time != 0;
}

uint64_t trace_stats_count(const struct trace_stats *stats, enum builtin_event builtin)
{
	return builtin < stats->events.len ? stats->events.at[builtin].count : 0;
}

void trace_stats_deinit(struct trace_stats *stats)
{
	map_each(char *, value, &stats->settings)
		free(*value);
	vec_each(enabled, &stats->enabled) {
		free(enabled->by);
		free(enabled->provider);
		free(enabled->event);
	}
	map_clear(&stats->lost);
	map_clear(&stats->settings);
	map_clear(&stats->notices);
	vec_free(&stats->enabled);
	vec_free(&stats->events);
	free(stats->end_reason);
}
