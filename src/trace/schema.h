/* schema.h - what an event is called and how its payload is laid out. */
#pragma once

#include "base/buf.h"
#include "base/map.h"

#define MAX_FIELD_NESTING 16
/* An event type with more fields, nested ones included, is read as having none. */
#define MAX_SCHEMA_FIELDS 512
#define MAX_SCHEMA_BYTES (32 * MIB)
#define NO_OPCODE (-1)
/* EventSource sets these keywords on every event, for its own purposes. */
#define SESSION_KEYWORDS 0xf00000000000UL

#define EVENT_IDS 65536

/* The ids of some of one provider's events. */
typedef VEC(uint32_t) id_list;

/* The numbers are NetTrace's. */
enum field_type {
	FIELD_STRUCT = 1,
	FIELD_BOOL32 = 3,
	FIELD_CHAR16 = 4,
	FIELD_I8 = 5,
	FIELD_U8 = 6,
	FIELD_I16 = 7,
	FIELD_U16 = 8,
	FIELD_I32 = 9,
	FIELD_U32 = 10,
	FIELD_I64 = 11,
	FIELD_U64 = 12,
	FIELD_FLOAT = 13,
	FIELD_DOUBLE = 14,
	FIELD_DECIMAL = 15, /* The runtime writes it as a double. */
	FIELD_TIME = 16,    /* in units of 100 ns since 1601, in UTC */
	FIELD_GUID = 17,
	FIELD_WIDE_STRING = 18,
	FIELD_ARRAY = 19, /* the payload holds a u16 count */
	FIELD_VARINT = 20,
	FIELD_VARUINT = 21,
	FIELD_FIXED_ARRAY = 22,
	FIELD_CHAR8 = 23,
	/* A u32 of size << 16 | offset, as in tracepoints. The offset counts from the u32's end. */
	FIELD_REL_LOC = 24,
	/* Like FIELD_REL_LOC, but the offset counts from the start of the payload. */
	FIELD_DATA_LOC = 25,
	FIELD_BOOL8 = 26,
	/* This is ours, for the runtime's events, and no trace stores it. It takes eight bytes. */
	FIELD_POINTER = 27,
};

/* Fields lie in prefix order: a struct is followed by its members, an array by its element. */
struct field {
	const char *name;
	enum field_type type;
	uint16_t count; /* members of a struct, elements of a fixed array */
};

/*
 * The event ids of the provider Dntrace, whose fields builtin_events.c lists. Traces store these
 * values, so do not change or reuse one.
 */
enum builtin_event {
	BUILTIN_NONE = 0,
	BUILTIN_SETTING = 1,
	BUILTIN_ENABLED = 2,
	BUILTIN_PROCESS = 3,
	BUILTIN_PROCESS_EXIT = 4,
	BUILTIN_RUNTIME = 5,
	BUILTIN_THREAD_START = 6,
	BUILTIN_THREAD_NAME = 7,
	BUILTIN_THREAD_EXIT = 8,
	BUILTIN_SAMPLE = 9,
	BUILTIN_SWITCH_OUT = 10,
	BUILTIN_SWITCH_IN = 11,
	BUILTIN_LOST = 12,
	BUILTIN_STACK_QUALITY = 13,
	BUILTIN_END = 14,
	BUILTIN_NOTICE = 15,
	BUILTIN_WAKEUP = 16,
	BUILTIN_ALREADY_WAITING = 17,
	BUILTIN_THROTTLED = 18,
	BUILTIN_OPEN_WAIT = 19,
	BUILTIN_WAIT_SAMPLE = 20,
	BUILTIN_OPEN_PAUSE = 21,
	BUILTIN_CGROUP = 22,
	BUILTIN_CPU_TIME = 23,
	BUILTIN_REQUEST_COVERAGE = 24,
	BUILTIN_OPEN_REQUEST = 25,
	BUILTIN_AWAIT = 26,
	BUILTIN_THINNING = 27,
	BUILTIN_ESTIMATED_EXCEPTIONS = 28,
	BUILTIN_LIVE_OBJECT = 29,
	BUILTIN_LOCK_OWNER = 30,
	BUILTIN_COUNT,
};

struct schema {
	uint32_t index; /* dense; for a built-in event, it equals `builtin` */
	enum builtin_event builtin;
	const char *provider, *name;
	uint64_t keywords;
	uint32_t id;
	uint8_t level, version;
	int16_t opcode;
	/* True if clr_describe_schema() supplied the name and fields, not the event's source. */
	bool is_native;
	/* True for a native event of the runtime's main provider, and for the runtime's samples. */
	bool is_clr;
	uint32_t field_count; /* nested ones included */
	const char *format;   /* a tracepoint's format file, else NULL */
	const struct field *fields;
};

/* A schema under construction. It starts out zeroed, and owns the strings passed to it. */
struct schema_draft {
	struct schema schema;
	VEC(struct field) fields;
	VEC(char *) strings;
};

#define auto_draft __attribute__((cleanup(schema_draft_deinit)))
void schema_draft_deinit(struct schema_draft *draft);
/* Makes the draft the owner of `text`, and returns `text`. */
const char *schema_draft_own(struct schema_draft *draft, char *text);
/* Appends a field with a copy of `name`, and returns the field's index. */
size_t schema_draft_field(struct schema_draft *draft, const char *name, enum field_type type,
			  uint16_t count);

/* Interned schemas, which live as long as the table. It starts out zeroed. */
struct schemas {
	struct map interned;
	size_t bytes;
};

/*
 * Returns the interned schema that equals `draft`, and empties the draft. Once the table is full,
 * all new schemas share one that has no fields.
 */
const struct schema *schemas_intern(struct schemas *table, struct schema_draft *draft);
void schemas_deinit(struct schemas *table);

static inline bool field_has_element(enum field_type type)
{
	return type == FIELD_ARRAY || type == FIELD_FIXED_ARRAY || type == FIELD_REL_LOC ||
	       type == FIELD_DATA_LOC;
}

/* Returns true if the event's own source described it, and that source is not the kernel or us. */
static inline bool schema_is_from_event_source(const struct schema *schema)
{
	return !schema->builtin && !schema->is_native && !schema->format;
}

#define schema_each_field(field, schema)                                                  \
	for (const struct field *field = (schema)->field_count ? (schema)->fields : NULL; \
	     field && field < (schema)->fields + (schema)->field_count; field = field_next(field))

/* Returns the field that follows `field`, skipping all that is nested in it. */
const struct field *field_next(const struct field *field);
/* Returns the size of a value of this type in a payload, or 0 if that varies. */
size_t field_size(enum field_type type);
/* Returns true if the two schemas have the same name and fields. */
bool schema_same_layout(const struct schema *a, const struct schema *b);
