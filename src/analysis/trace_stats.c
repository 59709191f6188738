#include "analysis/trace_stats.h"

#define MAX_ENTRIES 100000

bool schema_is_event(const struct schema *schema)
{
	return !schema->fact || schema->fact == FACT_SAMPLE || schema->fact == FACT_SWITCH_OUT ||
	       schema->fact == FACT_SWITCH_IN || schema->fact == FACT_WAKEUP ||
	       schema->fact == FACT_WAIT_SAMPLE;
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

static void add_process_fact(struct inventory *inventory, const struct record *record)
{
	if (map_count(&inventory->processes) >= MAX_ENTRIES)
		return;
	struct process_info *process =
		map_intern_id(&inventory->processes, record->pid, sizeof(*process));
	if (record->schema->fact == FACT_PROCESS) {
		set_text(&process->name, record, "Name");
		set_text(&process->command_line, record, "CommandLine");
	} else {
		set_text(&process->runtime_version, record, "Version");
		set_text(&process->entry_assembly, record, "EntryAssembly");
		set_text(&process->transport, record, "Transport");
		set_text(&process->service, record, "Service");
		set_text(&process->container, record, "Container");
	}
}

static void add_fact(struct inventory *inventory, const struct record *record)
{
	switch (record->schema->fact) {
	case FACT_SETTING:
		set_text(entry_for(&inventory->settings, record, "Name", sizeof(char *)), record,
			 "Value");
		break;
	case FACT_ENABLED:
		if (inventory->enabled.len < MAX_ENTRIES)
			vec_push(&inventory->enabled,
				 (struct enabled){ record_text(record, "EnabledBy"),
						   record_text(record, "Provider"),
						   record_text(record, "Event"),
						   record_number(record, "Keywords"),
						   record_number(record, "Level") });
		break;
	case FACT_PROCESS:
	case FACT_RUNTIME:
		add_process_fact(inventory, record);
		break;
	case FACT_LOST:
		*(uint64_t *)entry_for(&inventory->lost, record, "Source", sizeof(uint64_t)) +=
			record_number(record, "Count");
		inventory->lost_total += record_number(record, "Count");
		break;
	case FACT_NOTICE:
		entry_for(&inventory->notices, record, "Text", 0);
		break;
	case FACT_STACK_QUALITY:
		inventory->quality = (struct stack_quality){
			record_number(record, "Stacks"),
			record_number(record, "Cut"),
			record_number(record, "WithGaps"),
			record_number(record, "Frames"),
			record_number(record, "Unnamed"),
			record_number(record, "ManagedFrames"),
			record_number(record, "ManagedUnnamed"),
		};
		break;
	case FACT_END:
		set_text(&inventory->end_reason, record, "Reason");
		break;
	default:
		break;
	}
}

void inventory_add(struct inventory *inventory, const struct record *record)
{
	inventory->first_time = inventory->first_time ?: record->time;
	inventory->last_time = record->time;
	if (!schema_is_event(record->schema)) {
		add_fact(inventory, record);
		return;
	}
	struct event_count *entry = vec_slot(&inventory->events, record->schema->index);
	entry->schema = record->schema;
	entry->count++;
	inventory->event_total++;
	inventory->late += record->true_time != 0;
}

uint64_t inventory_count(const struct inventory *inventory, enum fact fact)
{
	return fact < inventory->events.len ? inventory->events.at[fact].count : 0;
}

void inventory_deinit(struct inventory *inventory)
{
	map_each(char *, value, &inventory->settings)
		free(*value);
	map_each(struct process_info, process, &inventory->processes) {
		free(process->name);
		free(process->command_line);
		free(process->runtime_version);
		free(process->entry_assembly);
		free(process->transport);
		free(process->service);
		free(process->container);
	}
	vec_each(enabled, &inventory->enabled) {
		free(enabled->by);
		free(enabled->provider);
		free(enabled->event);
	}
	map_clear(&inventory->lost);
	map_clear(&inventory->settings);
	map_clear(&inventory->notices);
	map_clear(&inventory->processes);
	vec_free(&inventory->enabled);
	vec_free(&inventory->events);
	free(inventory->end_reason);
}
