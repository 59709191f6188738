#include "trace/values.h"

#include "base/text.h"

struct visit {
	value_visitor *visit;
	void *context;
};

static void visit_field(const struct visit *v, const struct field *field, const char *name,
			struct cursor *c);

static void emit(const struct visit *v, struct value value)
{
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
	     i < count && c->pos != before && (count != SIZE_MAX || cursor_left(c)); i++) {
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
}

static void put_guid(struct buf *out, struct cursor *c)
{
	uint32_t first = cursor_u32(c);
	uint16_t second = cursor_u16(c), third = cursor_u16(c);
	uint64_t rest = __builtin_bswap64(cursor_u64(c));

	buf_printf(out, "%08x-%04x-%04x-%04lx-%012lx", first, second, third, rest >> 48,
		   rest & 0xffffffffffff);
}

static struct value read_scalar(enum field_type type, struct cursor *c, struct buf *text)
{
	size_t size = field_size(type);

	if (type == FIELD_VARINT)
		return (struct value){ .kind = VALUE_SIGNED, .number = cursor_zigzag(c) };
	if (type == FIELD_VARUINT)
		return (struct value){ .kind = VALUE_UNSIGNED, .number = cursor_varint(c) };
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
	if (type == FIELD_FLOAT || type == FIELD_DOUBLE)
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
	if (c->failed)
		return;
	if (field->type == FIELD_STRUCT) {
		const struct field *member = field + 1;
		emit(v, (struct value){ .kind = VALUE_BEGIN_STRUCT, .name = name });
		for (unsigned i = 0; i < field->count; i++, member = field_next(member))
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

void value_visit(const struct field *field, struct cursor *c, value_visitor *visit, void *context)
{
	visit_field(&(struct visit){ visit, context }, field, field->name, c);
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

void value_put_text(const struct field *field, struct cursor *c, struct buf *out)
{
	value_visit(field, c, put_text, &(struct text_writer){ .out = out });
}

static void ignore(void *context, const struct value *value)
{
}

static bool skip_if_hidden(const struct schema *schema, const struct field *field, struct cursor *c)
{
	bool hidden = schema->format &&
		      (text_starts(field->name, "_padding") || text_starts(field->name, "common_"));

	if (hidden)
		value_visit(field, c, ignore, NULL);
	return hidden;
}

bool record_put_fields(const struct record *record, struct buf *out)
{
	struct cursor c = record_payload(record);
	size_t start = out->len;

	schema_each_field(field, record->schema) {
		size_t before = out->len;
		if (skip_if_hidden(record->schema, field, &c))
			continue;
		buf_printf(out, "%s%s=", before > start ? " " : "", field->name);
		value_put_text(field, &c, out);
		if (c.failed)
			out->len = before;
	}
	return !c.failed;
}

static void put_json(void *json, const struct value *value)
{
	switch (value->kind) {
	case VALUE_SIGNED:
		return json_int(json, value->name, (int64_t)value->number);
	case VALUE_UNSIGNED:
		return json_uint(json, value->name, value->number);
	case VALUE_REAL:
		return json_real(json, value->name, value->real);
	case VALUE_BOOL:
		return json_bool(json, value->name, value->number);
	case VALUE_TEXT:
		return json_string(json, value->name, value->text);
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

void record_json_fields(const struct record *record, struct json *json)
{
	struct cursor c = record_payload(record);

	schema_each_field(field, record->schema) {
		if (!skip_if_hidden(record->schema, field, &c))
			value_visit(field, &c, put_json, json);
	}
}
