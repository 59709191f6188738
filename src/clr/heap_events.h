/* heap_events.h - step through the entries of the runtime's bulk events about its heap. */
#pragma once

#include "clr/schemas.h"
#include "trace/record.h"

enum root_kind { ROOT_STACK, ROOT_FINALIZER, ROOT_HANDLE };

/* Each comment lists the events that set those members. */
struct heap_entry {
	uint64_t address; /* all but CLR_HEAP_TYPES: an object, or the start of a range */
	uint64_t size;	  /* CLR_HEAP_NODES and the ranges */
	uint64_t type;	  /* CLR_HEAP_NODES and CLR_HEAP_TYPES */
	uint64_t edges; /* CLR_HEAP_NODES: how many of the edges, in their order, are this object's
			 */
	uint64_t other; /* A dependent handle's value, where a range is afterwards, or a type's
			   module. */
	uint32_t token; /* CLR_HEAP_TYPES */
	struct cursor name; /* CLR_HEAP_TYPES and CLR_HEAP_STATICS, in UTF-16 */
	uint8_t root_kind;  /* CLR_HEAP_ROOTS, like the next two */
	bool is_weak, is_pinned;
};

struct heap_entries {
	enum clr_event_id id;
	uint32_t index; /* The events of one id are numbered from 0 in each dump, except for types
			   and statics. */
	uint32_t left;
	struct cursor c;
};

/* For any other event, there are no entries. */
struct heap_entries heap_entries_of(const struct record *record);
/* Returns false after the last entry, or where the payload is cut short. */
bool heap_entries_next(struct heap_entries *entries, struct heap_entry *ret);

/*
 * The runtime dumps the heap in every collection that runs while the forced one waits for its turn,
 * and again for another tool's session. A young collection's dump includes the dead objects of the
 * older generations. So the snapshot is the dump of the first full collection. Starts out zeroed.
 */
struct heap_dump {
	uint32_t pid;
	unsigned begun; /* a bit for each kind of event that has come */
	bool is_closed;
};

enum heap_dump_step {
	HEAP_DUMP_SKIP,	  /* The record is no part of the snapshot. */
	HEAP_DUMP_ADD,	  /* Its entries are, unless a restart follows. */
	HEAP_DUMP_RESTART /* All that was added is void, except for the types. */
};

/* Give it every record, in time order. */
enum heap_dump_step heap_dump_follow(struct heap_dump *dump, const struct record *record);
