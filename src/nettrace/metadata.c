#include "nettrace/metadata.h"

#include <zlib.h>

#include "base/text.h"
#include "clr/schemas.h"
#include "nettrace/format.h"
#include "trace/builtin_events.h"

enum { TAG_OPCODE = 1, TAG_FIELDS = 2 };

char *nettrace_read_string(struct cursor *c)
{
	struct cursor text = cursor_split(c, cursor_varint(c));
	return xstrndup((const char *)text.data, text.len);
}

void nettrace_put_string(struct buf *out, const char *text)
{
	buf_varint(out, strlen(text));
	buf_text(out, text);
}

static uint16_t read_fields_v4(struct cursor *c, struct schema_draft *draft, bool sized, int depth);

static void read_type_v4(struct cursor *c, struct schema_draft *draft, bool sized, int depth)
{
	uint32_t type = cursor_u32(c);

	/*
	 * Only EventSource.Write() makes nested fields. It declares a bool of 4 bytes but writes 1.
	 */
	if (type == FIELD_BOOL32 && depth)
		type = FIELD_U8;
	if (type > FIELD_ARRAY || depth > MAX_FIELD_NESTING ||
	    draft->fields.len >= MAX_SCHEMA_FIELDS)
		c->failed = true;
	size_t index = schema_draft_field(draft, "", c->failed ? 0 : type, 0);
	if (c->failed)
		return;
	if (type == FIELD_ARRAY && sized) {
		read_type_v4(c, draft, sized, depth + 1);
	} else if (type == FIELD_ARRAY) {
		schema_draft_field(draft, "", FIELD_U8, 0);
	} else if (type == FIELD_STRUCT) {
		uint16_t members = read_fields_v4(c, draft, sized, depth + 1);
		draft->fields.at[index].count = members;
	}
}

/*
 * Reads a list of fields, and returns their count. A `sized` list, new in version 5, has a size and
 * the name before each type, and allows arrays.
 */
static uint16_t read_fields_v4(struct cursor *c, struct schema_draft *draft, bool sized, int depth)
{
	uint32_t count = cursor_u32(c);

	c->failed |= count > UINT16_MAX;
	for (uint32_t i = 0; i < count && !c->failed; i++) {
		size_t index = draft->fields.len;
		char *name = NULL;
		if (sized) {
			cursor_u32(c);
			name = text_read_wide(c);
		}
		read_type_v4(c, draft, sized, depth);
		draft->fields.at[index].name = schema_draft_own(draft, name ?: text_read_wide(c));
	}
	return count;
}

bool metadata_read_v4(struct cursor *c, struct schema_draft *draft)
{
	struct schema *schema = &draft->schema;

	schema->provider = schema_draft_own(draft, text_read_wide(c));
	schema->id = cursor_u32(c);
	schema->name = schema_draft_own(draft, text_read_wide(c));
	schema->keywords = cursor_u64(c);
	schema->version = cursor_u32(c);
	schema->level = cursor_u32(c);
	schema->opcode = NO_OPCODE;
	if (c->failed)
		return false;
	if (cursor_left(c))
		read_fields_v4(c, draft, false, 0);
	while (cursor_left(c)) {
		uint32_t size = cursor_u32(c);
		uint8_t kind = cursor_u8(c);
		struct cursor tag = cursor_split(c, size);
		if (kind == TAG_OPCODE) {
			schema->opcode = cursor_u8(&tag);
		} else if (kind == TAG_FIELDS) {
			draft->fields.len = 0;
			read_fields_v4(&tag, draft, true, 0);
		}
		c->failed |= tag.failed;
	}
	/* If the fields are malformed, keep the event, but without fields. */
	if (c->failed)
		draft->fields.len = 0;
	/*
	 * EventSource.Write() wraps its fields in a struct without a name, which hides them in
	 * viewers.
	 */
	struct field *first = draft->fields.at;
	if (draft->fields.len && first->type == FIELD_STRUCT && !*first->name)
		memmove(first, first + 1, --draft->fields.len * sizeof(*first));
	clr_describe_schema(draft);
	return true;
}

static uint16_t read_fields_v6(struct cursor *c, struct schema_draft *draft, int depth);

static void read_type_v6(struct cursor *c, struct schema_draft *draft, const char *name, int depth)
{
	enum field_type type = cursor_u8(c);
	size_t index = schema_draft_field(draft, name, type, 0);
	uint16_t count = 0;

	c->failed |= depth > MAX_FIELD_NESTING + 1;
	if (c->failed)
		return;
	if (type == FIELD_STRUCT)
		count = read_fields_v6(c, draft, depth + 1);
	if (field_has_element(type))
		read_type_v6(c, draft, "", depth + 1);
	if (type == FIELD_FIXED_ARRAY)
		count = cursor_u16(c);
	draft->fields.at[index].count = count;
}

static uint16_t read_fields_v6(struct cursor *c, struct schema_draft *draft, int depth)
{
	uint16_t count = cursor_u16(c);

	for (unsigned i = 0; i < count && !c->failed; i++) {
		struct cursor field = cursor_split(c, cursor_u16(c));
		if (draft->fields.len > MAX_SCHEMA_FIELDS)
			continue;
		auto_free char *name = nettrace_read_string(&field);
		read_type_v6(&field, draft, name, depth);
		c->failed |= field.failed;
	}
	return count;
}

static void read_option(struct cursor *c, struct schema_draft *draft)
{
	struct schema *schema = &draft->schema;

	switch (cursor_u8(c)) {
	case OPTION_OPCODE:
		schema->opcode = cursor_u8(c);
		break;
	case OPTION_KEYWORDS:
		schema->keywords = cursor_u64(c);
		break;
	case OPTION_MESSAGE:
	case OPTION_DESCRIPTION:
		cursor_take(c, cursor_varint(c));
		break;
	case OPTION_KEY_VALUE: {
		auto_free char *key = nettrace_read_string(c);
		const char *value = schema_draft_own(draft, nettrace_read_string(c));
		if (strcmp(key, TRACEPOINT_FORMAT_KEY) == 0)
			schema->format = value;
		break;
	}
	case OPTION_PROVIDER_GUID:
		cursor_take(c, 16);
		break;
	case OPTION_LEVEL:
		schema->level = cursor_u8(c);
		break;
	case OPTION_VERSION:
		schema->version = cursor_u8(c);
		break;
	default: /* an unknown option has an unknown size, so skip the rest */
		cursor_take(c, cursor_left(c));
	}
}

bool metadata_read_v6(struct cursor *c, struct schema_draft *draft)
{
	struct schema *schema = &draft->schema;

	schema->provider = schema_draft_own(draft, nettrace_read_string(c));
	schema->id = cursor_varint(c);
	schema->name = schema_draft_own(draft, nettrace_read_string(c));
	schema->opcode = NO_OPCODE;
	read_fields_v6(c, draft, 0);
	if (draft->fields.len > MAX_SCHEMA_FIELDS)
		draft->fields.len = 0;
	struct cursor options = cursor_split(c, cursor_u16(c));
	while (cursor_left(&options))
		read_option(&options, draft);
	if (options.failed)
		return false;
	clr_describe_schema(draft);
	return true;
}

static size_t begin_sized(struct buf *out)
{
	buf_u16(out, 0);
	return out->len;
}

static void end_sized(struct buf *out, size_t start)
{
	buf_patch(out, start - 2, out->len - start, 2);
}

static void write_fields(struct buf *out, const struct field *field, const struct field *end);

static void write_type(struct buf *out, const struct field *field)
{
	/* Older versions of TraceEvent reject a whole file that has FIELD_BOOL8. */
	buf_u8(out, field->type == FIELD_BOOL8 ? FIELD_U8 : field->type);
	if (field->type == FIELD_STRUCT)
		write_fields(out, field + 1, field_next(field));
	if (field_has_element(field->type))
		write_type(out, field + 1);
	if (field->type == FIELD_FIXED_ARRAY)
		buf_u16(out, field->count);
}

static void write_fields(struct buf *out, const struct field *field, const struct field *end)
{
	size_t list = begin_sized(out);
	unsigned count = 0;

	for (; field != end; field = field_next(field), count++) {
		size_t start = begin_sized(out);
		nettrace_put_string(out, field->name);
		write_type(out, field);
		end_sized(out, start);
	}
	buf_patch(out, list - 2, count, 2);
}

static void write_options(struct buf *out, const struct schema *schema)
{
	size_t start = begin_sized(out);

	if (schema->opcode != NO_OPCODE)
		buf_bytes(out, (const uint8_t[]){ OPTION_OPCODE, schema->opcode }, 2);
	buf_u8(out, OPTION_KEYWORDS);
	buf_u64(out, schema->keywords);
	buf_bytes(out,
		  (const uint8_t[]){ OPTION_LEVEL, schema->level, OPTION_VERSION, schema->version },
		  4);
	/*
	 * A GUID derived from the name would make dotnet-trace take these for EventSource events,
	 * and charge each the time until its thread's next event.
	 */
	if (schema->format || strcmp(schema->provider, DNTRACE_PROVIDER) == 0) {
		uint32_t crc = crc32(0, (const Bytef *)schema->provider, strlen(schema->provider));
		buf_u8(out, OPTION_PROVIDER_GUID);
		buf_bytes(out, (const uint32_t[]){ crc, 0x4e546e64, 0x61727480, 0x00656361 }, 16);
	}
	if (schema->format) {
		buf_u8(out, OPTION_KEY_VALUE);
		nettrace_put_string(out, TRACEPOINT_FORMAT_KEY);
		nettrace_put_string(out, schema->format);
	}
	end_sized(out, start);
}

void metadata_write_v6(struct buf *out, uint32_t metadata_id, const struct schema *schema,
		       uint32_t event_id)
{
	struct schema shown = *schema;
	size_t start = begin_sized(out);

	/* Readers have their own, fuller descriptions of the runtime's events, so omit ours. */
	if (shown.is_native) {
		shown.name = "";
		shown.field_count = 0;
	}
	/*
	 * A row holds 64 KiB. Until it fits, drop the format text, then the fields, then the names.
	 */
	do {
		out->len = start;
		buf_varint(out, metadata_id);
		nettrace_put_string(out, shown.provider);
		buf_varint(out, event_id);
		nettrace_put_string(out, shown.name);
		write_fields(out, shown.fields,
			     shown.field_count ? shown.fields + shown.field_count : shown.fields);
		write_options(out, &shown);
		if (shown.format)
			shown.format = NULL;
		else if (shown.field_count)
			shown.field_count = 0;
		else
			shown.provider = shown.name = "NameTooLong";
	} while (out->len - start > UINT16_MAX);
	end_sized(out, start);
}
