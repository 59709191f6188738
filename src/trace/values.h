/* values.h - walk through the fields of a record's payload. */
#pragma once

#include "base/json.h"
#include "trace/record.h"

enum value_kind {
	VALUE_SIGNED,
	VALUE_UNSIGNED,
	VALUE_REAL,
	VALUE_BOOL,
	VALUE_TEXT,
	VALUE_BEGIN_STRUCT,
	VALUE_END_STRUCT,
	VALUE_BEGIN_LIST,
	VALUE_END_LIST,
};

struct value {
	enum value_kind kind;
	const char *name; /* NULL in a list */
	uint64_t number;
	double real;
	const char *text;
};

typedef void value_visitor(void *context, const struct value *value);

/*
 * Visits the top-level `field` and all that is nested in it. `c` must cover the whole payload, and
 * be positioned at the field's value. It fails if the payload is too short or points outside
 * itself. Even then, each struct or list that was begun gets its end.
 */
void value_visit(const struct field *field, struct cursor *c, value_visitor *visit, void *context);
/* Appends the field's value as text: 42, hello, [1, 2] or {A=1, B=x}. */
void value_put_text(const struct field *field, struct cursor *c, struct buf *out);

/*
 * Appends the fields as "A=1 B=x", and returns whether the payload had them all. It leaves out a
 * tracepoint's padding and common fields, and fields that the payload lacks.
 */
bool record_put_fields(const struct record *record, struct buf *out);
/* Writes the same fields as members of the JSON object that is open. */
void record_json_fields(const struct record *record, struct json *json);

#define schema_each_field(field, schema)                                                  \
	for (const struct field *field = (schema)->field_count ? (schema)->fields : NULL; \
	     field && field < (schema)->fields + (schema)->field_count; field = field_next(field))
