/* values.h - walk through the fields of a record's payload. */
#pragma once

#include "base/json.h"
#include "trace/layout.h"

/* The name under which the bytes that no field accounts for are shown, in hex. */
#define LEFTOVER_FIELD "_bytes"

/*
 * Arrays can point at the same bytes many times, and each element repeats the names of its members.
 * So the values of one payload have a budget in bytes, which grows with the payload's size.
 */
#define BUDGET_FOR_ANY_PAYLOAD (16 * KIB)
#define BUDGET_PER_BYTE 128
#define MAX_BUDGET (16 * MIB)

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
	uint64_t number;  /* A time is text, and also has its ticks here. */
	double real;
	const char *text;
};

typedef void value_visitor(void *context, const struct value *value);

/* A position in a record's payload, from which the top-level fields are read in their order. */
struct field_reader {
	struct cursor c;
	enum layout layout;
	size_t budget; /* how many more bytes of values the payload may expand to */
};

enum payload_fit { PAYLOAD_FITS, PAYLOAD_TOO_SHORT, PAYLOAD_TOO_LONG, PAYLOAD_OVER_BUDGET };

struct field_reader field_reader_of(const struct record *record);
/*
 * Visits the top-level `field` and all that is nested in it. The reader's cursor fails if the
 * payload is too short, points outside itself or exceeds the budget. Even then, each struct or list
 * that was begun gets its end.
 */
void value_visit(const struct field *field, struct field_reader *reader, value_visitor *visit,
		 void *context);
/* Appends the field's value as text: 42, hello, [1, 2] or {A=1, B=x}. */
void value_put_text(const struct field *field, struct field_reader *reader, struct buf *out);
/* Appends a GUID as 11111111-2222-3333-4444-555555555555. */
void value_put_guid(const uint8_t guid[16], struct buf *out);

/*
 * Appends the fields as "A=1 B=x", and then LEFTOVER_FIELD if any bytes remain. It leaves out a
 * tracepoint's padding and common fields, and fields that the payload lacks.
 */
enum payload_fit record_put_fields(const struct record *record, struct buf *out);
/* Writes the same fields as members of the JSON object that is open. */
enum payload_fit record_json_fields(const struct record *record, struct json *json);
