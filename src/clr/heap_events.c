#include "clr/heap_events.h"

#include "clr/events.h"

enum { ROOT_IS_PINNED = 1, ROOT_IS_WEAK = 2 };

struct heap_entries heap_entries_of(const struct record *record)
{
	struct heap_entries e = { .id = clr_event_of(record->schema), .c = record_payload(record) };
	bool is_numbered = (e.id >= CLR_HEAP_ROOTS && e.id <= CLR_HEAP_EDGES) ||
			   e.id == CLR_SURVIVING_RANGES || e.id == CLR_MOVED_RANGES;

	if (!is_numbered && e.id != CLR_HEAP_TYPES && e.id != CLR_HEAP_STATICS)
		return (struct heap_entries){ 0 };
	e.index = is_numbered ? cursor_u32(&e.c) : 0;
	e.left = cursor_u32(&e.c);
	cursor_take(&e.c, e.id == CLR_HEAP_STATICS ? 10 : 2); /* AppDomainID, ClrInstanceID */
	return e;
}

static void read_root(struct cursor *c, struct heap_entry *entry)
{
	entry->address = cursor_u64(c);
	entry->root_kind = cursor_u8(c);

	uint32_t flags = cursor_u32(c);

	entry->is_pinned = flags & ROOT_IS_PINNED;
	entry->is_weak = flags & ROOT_IS_WEAK;
	cursor_u64(c); /* its id */
}

bool heap_entries_next(struct heap_entries *e, struct heap_entry *entry)
{
	struct cursor *c = &e->c;

	if (!e->left)
		return false;
	e->left--;
	switch (e->id) {
	case CLR_HEAP_TYPES:
		entry->type = cursor_u64(c);
		entry->other = cursor_u64(c);
		entry->token = cursor_u32(c);
		cursor_take(c, 5); /* flags, and its element type */
		entry->name = cursor_wide(c);
		cursor_take(c, cursor_u32(c) * sizeof(uint64_t));
		break;
	case CLR_HEAP_STATICS:
		cursor_u64(c); /* its id */
		entry->address = cursor_u64(c);
		cursor_take(c, 12); /* the object's type, and flags */
		entry->name = cursor_wide(c);
		break;
	case CLR_HEAP_ROOTS:
		read_root(c, entry);
		break;
	case CLR_HEAP_NODES:
		entry->address = cursor_u64(c);
		entry->size = cursor_u64(c);
		entry->type = cursor_u64(c);
		entry->edges = cursor_u64(c);
		break;
	case CLR_HEAP_EDGES:
		entry->address = cursor_u64(c);
		cursor_u32(c); /* the field, which is always 0 */
		break;
	case CLR_SURVIVING_RANGES:
		entry->other = entry->address = cursor_u64(c);
		entry->size = cursor_u64(c);
		break;
	default: /* A dependent handle ends with its id, and a moved range with its size. */
		entry->address = cursor_u64(c);
		entry->other = cursor_u64(c);
		entry->size = cursor_u64(c);
		break;
	}
	return !c->failed;
}

static unsigned bit_of(enum clr_event_id id)
{
	return 1U << id % 32;
}

/* A collection sends its dump just before its end. */
static enum heap_dump_step end_collection(struct heap_dump *dump, const struct record *record)
{
	if (dump->is_closed || !(dump->begun & bit_of(CLR_HEAP_NODES)))
		return HEAP_DUMP_SKIP;
	dump->is_closed = clr_decode(record).collection.generation == GENERATIONS - 1;
	if (dump->is_closed)
		return HEAP_DUMP_SKIP;
	dump->begun = bit_of(CLR_HEAP_TYPES);
	return HEAP_DUMP_RESTART;
}

enum heap_dump_step heap_dump_follow(struct heap_dump *dump, const struct record *record)
{
	struct heap_entries e = heap_entries_of(record);

	if (dump->begun && record->pid != dump->pid)
		return HEAP_DUMP_SKIP;
	if (clr_event_of(record->schema) == CLR_GC_END)
		return end_collection(dump, record);
	if (!e.left || e.id == CLR_SURVIVING_RANGES || e.id == CLR_MOVED_RANGES)
		return HEAP_DUMP_SKIP;
	/* Where the collection's end is missing, the next dump shows by counting from 0 again. */
	dump->is_closed |= (e.id == CLR_HEAP_ROOTS || e.id == CLR_HEAP_NODES) && !e.index &&
			   dump->begun & bit_of(e.id);
	dump->begun |= bit_of(e.id);
	dump->pid = record->pid;
	return !dump->is_closed || e.id == CLR_HEAP_TYPES ? HEAP_DUMP_ADD : HEAP_DUMP_SKIP;
}
