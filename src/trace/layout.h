/*
 * layout.h - how wide an EventSource has written the fields of one payload.
 *
 * The runtime describes an event by its method's parameters, but the bytes come from the call to
 * WriteEvent(). A self-describing source writes a bool in one byte instead of four. A small enum is
 * written as an int, and so is any small integer for which the compiler picks an overload with ints
 * or longs. The metadata tells none of this, so the layout is the one that the payload fits.
 */
#pragma once

#include "trace/record.h"

/* A layout applies only to top-level fields. */
enum layout {
	LAYOUT_AS_DESCRIBED,
	LAYOUT_SHORT_BOOLS,
	LAYOUT_INTS,  /* Each integer takes at least four bytes. */
	LAYOUT_LONGS, /* Each integer takes eight bytes. */
};

/* Returns the layout that fills the payload exactly, or LAYOUT_AS_DESCRIBED if none does. */
enum layout layout_of(const struct record *record);
/* Returns the size of a value of this type, or 0 if that varies. */
size_t layout_field_size(enum layout layout, enum field_type type);
