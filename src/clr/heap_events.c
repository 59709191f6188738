#include "clr/heap_events.h"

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
