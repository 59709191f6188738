#include "trace/layout.h"

#include <limits.h>

#define NO_FIT LONG_MIN

static bool is_small_integer(enum field_type type)
{
	return type >= FIELD_BOOL32 && type <= FIELD_U32;
}

size_t layout_field_size(enum layout layout, enum field_type type)
{
	if (layout == LAYOUT_SHORT_BOOLS && type == FIELD_BOOL32)
		return 1;
	if (layout >= LAYOUT_INTS && is_small_integer(type))
		return layout == LAYOUT_INTS ? sizeof(uint32_t) : sizeof(uint64_t);
	return field_size(type);
}

/* Reads an integer of `size` bytes, and returns true if the field's own type can hold it. */
static bool is_in_range(enum field_type type, size_t size, struct cursor *c)
{
	uint64_t value = cursor_uint(c, size);
	size_t bits = 8 * field_size(type);

	if (type == FIELD_BOOL32)
		return value <= 1;
	if (size == field_size(type))
		return true;
	int64_t extended = size == sizeof(int32_t) ? (int32_t)value : (int64_t)value;
	return !(value >> bits) || extended >> (bits - 1) == -1;
}

/* Returns how many more of a string's units are ASCII than are not. */
static long score_text(struct cursor units)
{
	long score = 0;

	while (cursor_left(&units)) {
		uint16_t unit = cursor_u16(&units);
		score += unit >= ' ' && unit <= '~' ? 1 : -1;
	}
	return score;
}

/* Returns NO_FIT unless the fields fill the payload. With `scores`, it rates their strings. */
static long try_layout(const struct record *record, enum layout layout, bool scores)
{
	struct cursor c = record_payload(record);
	long score = 0;

	schema_each_field(field, record->schema) {
		if (is_small_integer(field->type))
			c.failed |= !is_in_range(field->type,
						 layout_field_size(layout, field->type), &c);
		else if (scores && field->type == FIELD_WIDE_STRING)
			score += score_text(cursor_wide(&c));
		else
			field_skip_value(field, &c);
		if (c.failed)
			return NO_FIT;
	}
	return cursor_left(&c) ? NO_FIT : score;
}

enum layout layout_of(const struct record *record)
{
	bool has_integers = false, has_bools = false;

	if (!schema_is_from_event_source(record->schema))
		return LAYOUT_AS_DESCRIBED;
	schema_each_field(field, record->schema) {
		has_integers |= is_small_integer(field->type);
		has_bools |= field->type == FIELD_BOOL32;
	}
	if (!has_integers)
		return LAYOUT_AS_DESCRIBED;
	/*
	 * Both sizes of bool fit if a later string makes up the difference. The bytes in question
	 * are then either the start of that string, or part of a number, which is rarely ASCII.
	 */
	long described = try_layout(record, LAYOUT_AS_DESCRIBED, has_bools);
	if (has_bools && try_layout(record, LAYOUT_SHORT_BOOLS, true) > described)
		return LAYOUT_SHORT_BOOLS;
	for (enum layout wide = LAYOUT_INTS; described == NO_FIT && wide <= LAYOUT_LONGS; wide++) {
		if (try_layout(record, wide, false) != NO_FIT)
			return wide;
	}
	return LAYOUT_AS_DESCRIBED;
}
