#include "clr/schemas.h"

#include "base/config.h"
#include "base/text.h"

static enum field_type type_named(const char *name)
{
	static const struct field types[] = {
		{ "u8", FIELD_U8, 0 },	     { "u16", FIELD_U16, 0 },
		{ "u32", FIELD_U32, 0 },     { "u64", FIELD_U64, 0 },
		{ "i32", FIELD_I32, 0 },     { "i64", FIELD_I64, 0 },
		{ "bool", FIELD_BOOL32, 0 }, { "double", FIELD_DOUBLE, 0 },
		{ "guid", FIELD_GUID, 0 },   { "pointer", FIELD_POINTER, 0 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if (strcmp(name, types[i].name) == 0)
			return types[i].type;
	}
	return FIELD_WIDE_STRING;
}

/* Returns the text that lists the provider's events, or NULL. */
static const char *events_of(const char *provider)
{
	if (strcmp(provider, CLR_PROVIDER) == 0)
		return builtin_text("tracepoints/" CLR_PROVIDER ".events");
	if (strcmp(provider, CLR_RUNDOWN_PROVIDER) == 0)
		return builtin_text("tracepoints/" CLR_RUNDOWN_PROVIDER ".events");
	if (strcmp(provider, CLR_PRIVATE_PROVIDER) == 0)
		return builtin_text("tracepoints/" CLR_PRIVATE_PROVIDER ".events");
	return NULL;
}

void clr_describe_schema(struct schema_draft *draft)
{
	struct schema *schema = &draft->schema;

	if (*schema->name || draft->fields.len)
		return;
	if (strcmp(schema->provider, SAMPLER_PROVIDER) == 0 && !schema->id) {
		schema->name = "ThreadSample";
		schema->is_native = schema->is_clr = true;
		schema_draft_field(draft, "Type", FIELD_U32, 0);
	}
	const char *events = events_of(schema->provider);
	if (!events)
		return;
	auto_free char *start = xasprintf("\n%u ", schema->id);
	const char *found = strstr(events, start);
	if (!found)
		return;
	found += strlen(start);
	auto_free char *line = xstrndup(found, strcspn(found, "\n"));
	char *rest = line;
	schema->is_native = true;
	schema->is_clr = strcmp(schema->provider, CLR_PROVIDER) == 0;
	schema->name = schema_draft_own(draft, xstrdup(strsep(&rest, " ")));
	uint64_t keywords = strtoul(rest, &rest, 16);
	uint8_t level = strtoul(rest, &rest, 10);
	uint8_t version = strtoul(rest, &rest, 10);
	if (!schema->keywords && !schema->level) {
		/* The runtime's own metadata never arrived. */
		schema->keywords = keywords;
		schema->level = level;
		schema->version = schema->version ?: version;
	}
	for (char *item; (item = text_next_item(&rest, " "));) {
		const char *name = strsep(&item, ":");
		schema_draft_field(draft, name, type_named(item), 0);
	}
}

void clr_widen_pointers(struct record *record, struct buf *storage)
{
	struct cursor c = record_payload(record);
	size_t copied = 0;

	storage->len = 0;
	schema_each_field(field, record->schema) {
		if (field->type != FIELD_POINTER) {
			field_skip_value(field, &c);
			continue;
		}
		if (cursor_left(&c) < sizeof(uint32_t))
			break;
		buf_bytes(storage, c.data + copied, c.pos - copied);
		buf_u64(storage, cursor_u32(&c));
		copied = c.pos;
	}
	if (!copied)
		return;
	buf_bytes(storage, c.data + copied, c.len - copied);
	record->payload = storage->at;
	record->size = storage->len;
}
