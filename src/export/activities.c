#include "export/activities.h"

#include "base/text.h"
#include "trace/values.h"

#define DIAGNOSTIC_SOURCE "Microsoft-Diagnostics-DiagnosticSource"
#define ENTRY_OVERHEAD 512

enum { OPCODE_START = 1, OPCODE_STOP };

typedef VEC(struct activity_span) span_list;

/* What the event of a System.Diagnostics.Activity says about it. */
struct span_identity {
	char *source, *name, *span_id, *id;
	char **next; /* where the value of the present argument goes, or NULL */
};

static void read_identity(void *context, const struct value *value)
{
	struct span_identity *span = context;

	if (value->kind != VALUE_TEXT || !value->name)
		return;
	if (strcmp(value->name, "SourceName") == 0)
		replace_string(&span->source, value->text);
	else if (strcmp(value->name, "ActivityName") == 0)
		replace_string(&span->name, value->text);
	else if (strcmp(value->name, "Key") == 0)
		span->next = strcmp(value->text, "SpanId") == 0 ? &span->span_id :
			     strcmp(value->text, "Id") == 0	? &span->id :
								  NULL;
	/* An activity with an id of the older, hierarchical form has a SpanId of zeros. */
	else if (span->next && value->text[strspn(value->text, "0")])
		replace_string(span->next, value->text);
}

static bool is_span_event(const struct schema *schema)
{
	return strcmp(schema->provider, DIAGNOSTIC_SOURCE) == 0 &&
	       (strcmp(schema->name, "ActivityStart") == 0 ||
		strcmp(schema->name, "ActivityStop") == 0);
}

static char *name_from_event(const struct schema *schema)
{
	const char *suffix = schema->opcode == OPCODE_START ? "Start" : "Stop";
	size_t len = strlen(schema->name) - (text_ends(schema->name, suffix) ? strlen(suffix) : 0);

	return xasprintf("%s/%.*s", schema->provider, (int)len, schema->name);
}

/*
 * Returns the key that a Start shares with its Stop, and sets `*name`. The key has the name, and
 * the first of these that the event has: a span's id, an activity id, the thread.
 */
static char *key_of(uint32_t process, const struct record *record, char **name)
{
	struct span_identity span = { 0 };

	if (is_span_event(record->schema)) {
		struct field_reader reader = field_reader_of(record);
		schema_each_field(field, record->schema)
			value_visit(field, &reader, read_identity, &span);
	}
	*name = span.name ?: name_from_event(record->schema);
	auto_free char *context =
		record->activity ? text_hex(record->activity->id, sizeof(record->activity->id)) :
				   xasprintf("%u", record->tid);
	char *key = xasprintf("%u %s %s %s", process,
			      span.span_id    ?:
				      span.id ?:
						context,
			      span.source ?: "", *name);
	free(span.source);
	free(span.span_id);
	free(span.id);
	return key;
}

static size_t cost_of(const char *key, const struct activity_span *span)
{
	return ENTRY_OVERHEAD + strlen(key) + strlen(span->name) + strlen(span->fields);
}

static void start(struct activities *table, const char *key, const char *name,
		  const struct record *record)
{
	auto_vec struct buf fields = { 0 };

	if (table->bytes >= MAX_OPEN_ACTIVITY_BYTES) {
		table->was_full = true;
		return;
	}
	record_put_fields(record, &fields);
	struct activity_span span = { .start = record->time,
				      .tid = record->tid,
				      .name = xstrdup(name),
				      .fields = xstrdup(buf_string(&fields)) };
	span_list *open = map_intern_text(&table->open, key, sizeof(*open));
	vec_push(open, span);
	table->bytes += cost_of(key, &span);
}

bool activities_add(struct activities *table, uint32_t process, const struct record *record,
		    struct activity_span *ret)
{
	const struct schema *schema = record->schema;

	if (schema->is_native || (schema->opcode != OPCODE_START && schema->opcode != OPCODE_STOP))
		return false;
	auto_free char *name = NULL;
	auto_free char *key = key_of(process, record, &name);
	span_list *open = map_find(&table->open, key, strlen(key));
	if (schema->opcode == OPCODE_START || !open) {
		table->unpaired++;
		if (schema->opcode == OPCODE_START)
			start(table, key, name, record);
		return false;
	}
	/* A Stop ends the latest Start. */
	*ret = open->at[--open->len];
	ret->end = record->time;
	table->unpaired--;
	table->bytes -= cost_of(key, ret);
	if (!open->len) {
		vec_free(open);
		map_remove(&table->open, open);
	}
	return true;
}

void activities_deinit(struct activities *table)
{
	map_each(span_list, open, &table->open) {
		vec_each(span, open) {
			free(span->name);
			free(span->fields);
		}
		vec_free(open);
	}
	map_clear(&table->open);
}
