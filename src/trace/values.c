#include "trace/values.h"

#include <time.h>

#include "base/text.h"

/* A value counts against the budget as its name, its text and this many bytes. */
#define VALUE_COST 16

#define TICKS_PER_SECOND 10000000
#define SECONDS_FROM_1601_TO_1970 11644473600

struct visit {
	value_visitor *visit;
	void *context;
	size_t *budget;
};

static void visit_field(const struct visit *v, const struct field *field, const char *name,
			struct cursor *c);

static void emit(const struct visit *v, struct value value)
{
	size_t cost = VALUE_COST + strlen(value.name ?: "") + strlen(value.text ?: "");

	*v->budget -= MIN(*v->budget, cost);
	v->visit(v->context, &value);
}

/* Visits `count` elements. If `count` is SIZE_MAX, it visits all that `c` has left. */
static void visit_elements(const struct visit *v, const struct field *element, const char *name,
			   size_t count, struct cursor *c)
{
	if (element->type == FIELD_CHAR8) {
		struct cursor bytes = cursor_split(c, count == SIZE_MAX ? cursor_left(c) : count);
		auto_free char *text = xstrndup((const char *)bytes.data, bytes.len);
		if (!bytes.failed)
			emit(v, (struct value){ .kind = VALUE_TEXT, .name = name, .text = text });
		return;
	}
	emit(v, (struct value){ .kind = VALUE_BEGIN_LIST, .name = name });
	/* Stop at an element that takes no room: nested arrays of those would never end. */
	for (size_t i = 0, before = SIZE_MAX;
	     i < count && !c->failed && c->pos != before && (count != SIZE_MAX || cursor_left(c));
	     i++) {
		before = c->pos;
		visit_field(v, element, NULL, c);
	}
	emit(v, (struct value){ .kind = VALUE_END_LIST, .name = name });
}

static void visit_located_array(const struct visit *v, const struct field *field, const char *name,
				struct cursor *c)
{
	uint16_t offset = cursor_u16(c), size = cursor_u16(c);
	struct cursor at = cursor_at(*c, offset + (field->type == FIELD_REL_LOC ? c->pos : 0));
	struct cursor elements = cursor_split(&at, size);

	c->failed |= elements.failed;
	if (!c->failed)
		visit_elements(v, field + 1, name, SIZE_MAX, &elements);
	c->failed |= !*v->budget;
}

static void put_guid(struct buf *out, struct cursor *c)
{
	uint32_t first = cursor_u32(c);
	uint16_t second = cursor_u16(c), third = cursor_u16(c);
	uint64_t rest = __builtin_bswap64(cursor_u64(c));

	buf_printf(out, "%08x-%04x-%04x-%04lx-%012lx", first, second, third, rest >> 48,
		   rest & 0xffffffffffff);
}

void value_put_guid(const uint8_t guid[16], struct buf *out)
{
	struct cursor c = cursor_over(guid, 16);

	put_guid(out, &c);
}

/* Writes a time as ISO 8601 does, with a fraction only if it has one. */
static struct value read_time(struct cursor *c, struct buf *text)
{
	uint64_t ticks = cursor_u64(c);
	time_t seconds = (time_t)(ticks / TICKS_PER_SECOND) - SECONDS_FROM_1601_TO_1970;
	struct tm t;

	gmtime_r(&seconds, &t);
	buf_printf(text, "%04d-%02d-%02dT%02d:%02d:%02d", t.tm_year + 1900, t.tm_mon + 1, t.tm_mday,
		   t.tm_hour, t.tm_min, t.tm_sec);
	if (ticks % TICKS_PER_SECOND)
		buf_printf(text, ".%07lu", ticks % TICKS_PER_SECOND);
	buf_u8(text, 'Z');
	return (struct value){ .kind = VALUE_TEXT, .number = ticks, .text = buf_string(text) };
}

static struct value read_scalar(enum field_type type, struct cursor *c, struct buf *text)
{
	size_t size = field_size(type);

	if (type == FIELD_VARINT)
		return (struct value){ .kind = VALUE_SIGNED, .number = cursor_zigzag(c) };
	if (type == FIELD_VARUINT)
		return (struct value){ .kind = VALUE_UNSIGNED, .number = cursor_varint(c) };
	if (type == FIELD_TIME)
		return read_time(c, text);
	if (type == FIELD_GUID)
		put_guid(text, c);
	else if (type == FIELD_WIDE_STRING || type == FIELD_CHAR16)
		text_from_wide(text, size ? cursor_split(c, size) : cursor_wide(c));
	if (type == FIELD_GUID || type == FIELD_WIDE_STRING || type == FIELD_CHAR16)
		return (struct value){ .kind = VALUE_TEXT, .text = buf_string(text) };

	c->failed |= !size;
	union {
		uint64_t bits;
		float single;
		double real;
	} raw = { cursor_uint(c, size) };
	if (type == FIELD_FLOAT || type == FIELD_DOUBLE || type == FIELD_DECIMAL)
		return (struct value){ .kind = VALUE_REAL,
				       .real = type == FIELD_FLOAT ? raw.single : raw.real };
	if (type == FIELD_I8 || type == FIELD_I16 || type == FIELD_I32 || type == FIELD_I64)
		return (struct value){ .kind = VALUE_SIGNED,
				       .number = (int64_t)(raw.bits << (-8 * size & 63)) >>
						 (-8 * size & 63) };
	return (struct value){ .kind = type == FIELD_BOOL32 || type == FIELD_BOOL8 ? VALUE_BOOL :
										     VALUE_UNSIGNED,
			       .number = raw.bits };
}

static void visit_field(const struct visit *v, const struct field *field, const char *name,
			struct cursor *c)
{
	c->failed |= !*v->budget;
	if (c->failed)
		return;
	if (field->type == FIELD_STRUCT) {
		const struct field *member = field + 1;
		emit(v, (struct value){ .kind = VALUE_BEGIN_STRUCT, .name = name });
		for (unsigned i = 0; i < field->count && !c->failed;
		     i++, member = field_next(member))
			visit_field(v, member, member->name, c);
		emit(v, (struct value){ .kind = VALUE_END_STRUCT, .name = name });
	} else if (field->type == FIELD_ARRAY || field->type == FIELD_FIXED_ARRAY) {
		visit_elements(v, field + 1, name,
			       field->type == FIELD_ARRAY ? cursor_u16(c) : field->count, c);
	} else if (field_has_element(field->type)) {
		visit_located_array(v, field, name, c);
	} else {
		auto_vec struct buf text = { 0 };
		struct value value = read_scalar(field->type, c, &text);
		value.name = name;
		if (!c->failed)
			emit(v, value);
	}
}

struct field_reader field_reader_of(const struct record *record)
{
	size_t budget = BUDGET_FOR_ANY_PAYLOAD + (size_t)BUDGET_PER_BYTE * record->size;

	return (struct field_reader){ record_payload(record), layout_of(record),
				      MIN(budget, MAX_BUDGET) };
}

void value_visit(const struct field *field, struct field_reader *reader, value_visitor *visit,
		 void *context)
{
	const struct visit v = { visit, context, &reader->budget };
	size_t size = reader->layout ? layout_field_size(reader->layout, field->type) : 0;

	if (!size || size == field_size(field->type)) {
		visit_field(&v, field, field->name, &reader->c);
		return;
	}
	/* The number's low bytes are its value in the type that the field declares. */
	uint64_t number = cursor_uint(&reader->c, size);
	struct cursor resized = cursor_over(&number, sizeof(number));
	visit_field(&v, field, field->name, &resized);
	reader->c.failed |= resized.failed;
}

struct text_writer {
	struct buf *out;
	int depth;
	bool needs_comma;
};

static void put_text(void *context, const struct value *value)
{
	struct text_writer *s = context;
	bool begins = value->kind == VALUE_BEGIN_STRUCT || value->kind == VALUE_BEGIN_LIST;

	if (value->kind == VALUE_END_STRUCT || value->kind == VALUE_END_LIST) {
		buf_u8(s->out, value->kind == VALUE_END_LIST ? ']' : '}');
		s->depth--;
		s->needs_comma = true;
		return;
	}
	buf_text(s->out, s->needs_comma ? ", " : "");
	if (s->depth && value->name)
		buf_printf(s->out, "%s=", value->name);
	if (begins)
		buf_u8(s->out, value->kind == VALUE_BEGIN_LIST ? '[' : '{');
	else if (value->kind == VALUE_REAL)
		buf_printf(s->out, "%.15g", value->real);
	else if (value->kind == VALUE_TEXT || value->kind == VALUE_BOOL)
		buf_text(s->out, value->text ?: value->number ? "true" : "false");
	else
		buf_printf(s->out, value->kind == VALUE_SIGNED ? "%ld" : "%lu", value->number);
	s->depth += begins;
	s->needs_comma = !begins;
}

void value_put_text(const struct field *field, struct field_reader *reader, struct buf *out)
{
	value_visit(field, reader, put_text, &(struct text_writer){ .out = out });
}

static void ignore(void *context, const struct value *value)
{
}

static bool skip_if_hidden(const struct schema *schema, const struct field *field,
			   struct field_reader *reader)
{
	bool hidden = schema->format &&
		      (text_starts(field->name, "_padding") || text_starts(field->name, "common_"));

	if (hidden)
		value_visit(field, reader, ignore, NULL);
	return hidden;
}

/*
 * Returns the payload's bytes from `end` on in hex, or NULL if there are none. A tracepoint has
 * none, because what follows its fields is their strings and padding. The caller frees the result.
 */
static char *leftover(const struct record *record, size_t end)
{
	if (end == record->size || record->schema->format)
		return NULL;
	return text_hex((const uint8_t *)record->payload + end, record->size - end);
}

static enum payload_fit fit_of(const struct field_reader *reader, const char *rest)
{
	if (reader->c.failed && !reader->budget)
		return PAYLOAD_OVER_BUDGET;
	return reader->c.failed ? PAYLOAD_TOO_SHORT : rest ? PAYLOAD_TOO_LONG : PAYLOAD_FITS;
}

enum payload_fit record_put_fields(const struct record *record, struct buf *out)
{
	struct field_reader reader = field_reader_of(record);
	size_t start = out->len, end = 0;

	schema_each_field(field, record->schema) {
		size_t before = out->len;
		if (skip_if_hidden(record->schema, field, &reader))
			continue;
		buf_printf(out, "%s%s=", before > start ? " " : "", field->name);
		value_put_text(field, &reader, out);
		if (reader.c.failed) {
			out->len = before;
			break;
		}
		end = reader.c.pos;
	}
	auto_free char *rest = leftover(record, end);
	if (rest)
		buf_printf(out, "%s" LEFTOVER_FIELD "=%s", out->len > start ? " " : "", rest);
	return fit_of(&reader, rest);
}

static void put_json(void *json, const struct value *value)
{
	switch (value->kind) {
	case VALUE_SIGNED:
		return json_int(json, value->name, (int64_t)value->number);
	case VALUE_UNSIGNED:
		return json_uint(json, value->name, value->number);
	case VALUE_REAL:
		return json_double(json, value->name, value->real);
	case VALUE_BOOL:
		return json_bool(json, value->name, value->number);
	case VALUE_TEXT:
		return json_text(json, value->name, value->text);
	case VALUE_BEGIN_STRUCT:
		return json_begin_object(json, value->name);
	case VALUE_END_STRUCT:
		return json_end_object(json);
	case VALUE_BEGIN_LIST:
		return json_begin_array(json, value->name);
	case VALUE_END_LIST:
		return json_end_array(json);
	}
}

enum payload_fit record_json_fields(const struct record *record, struct json *json)
{
	struct field_reader reader = field_reader_of(record);
	size_t end = 0;

	schema_each_field(field, record->schema) {
		if (!skip_if_hidden(record->schema, field, &reader))
			value_visit(field, &reader, put_json, json);
		if (reader.c.failed)
			break;
		end = reader.c.pos;
	}
	auto_free char *rest = leftover(record, end);
	if (rest)
		json_text(json, LEFTOVER_FIELD, rest);
	return fit_of(&reader, rest);
}
