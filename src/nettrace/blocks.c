/* The contents of NetTrace blocks. Versions 4 and 5 differ from 6 only where the code says so. */
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "clr/schemas.h"
#include "nettrace/blocks.h"
#include "nettrace/metadata.h"

#define MAX_TABLE_BYTES (128 * MIB)
/* The limit for the ids of event types, the threads and their sequence numbers. */
#define MAX_DEFINITION_BYTES (64 * MIB)
#define DEFINITION_COST (MAP_ENTRY_COST + 2 * sizeof(uint64_t))

struct thread_row {
	uint32_t pid, tid;
};

struct label_list {
	struct activity activity;
	bool has_activity;
	uint64_t true_time;
};

/* The header of an event. A compressed row stores only what differs from the previous row. */
struct row {
	uint32_t metadata_id, sequence, cpu, stack_id, labels_id, size;
	uint64_t capture_thread, thread, ticks;
	struct activity activity;
	uint8_t flags;
};

static bool is_v6(const struct nettrace_reader *r)
{
	return r->header.version >= 6;
}

static bool has_too_many_definitions(const struct nettrace_reader *r)
{
	size_t count = map_count(&r->metadata) + map_count(&r->threads) + map_count(&r->sequences);

	return count * DEFINITION_COST > nettrace_grown_limit(MAX_DEFINITION_BYTES, r->offset);
}

static uint64_t to_ns(const struct nettrace_reader *r, uint64_t ticks)
{
	if (r->ticks_per_second == SECOND)
		return ticks;
	return (uint64_t)((__uint128_t)ticks * SECOND / r->ticks_per_second);
}

static void read_trace_keys(struct nettrace_reader *r, struct cursor *c)
{
	for (uint32_t n = cursor_u32(c); n && !c->failed; n--) {
		auto_free char *key = nettrace_read_string(c);
		auto_free char *value = nettrace_read_string(c);
		uint32_t number = strtoul(value, NULL, 10);
		if (strcmp(key, "HardwareThreadCount") == 0)
			r->header.info.cpus = number;
		else if (strcmp(key, "ProcessId") == 0)
			r->default_pid = number;
		else if (strcmp(key, FORMAT_KEY) == 0)
			r->header.dntrace_format = number;
	}
}

static struct error *read_trace(struct nettrace_reader *r, struct cursor *c)
{
	struct tm utc = { 0 };

	utc.tm_year = cursor_u16(c) - 1900;
	utc.tm_mon = cursor_u16(c) - 1;
	utc.tm_wday = cursor_u16(c);
	utc.tm_mday = cursor_u16(c);
	utc.tm_hour = cursor_u16(c);
	utc.tm_min = cursor_u16(c);
	utc.tm_sec = cursor_u16(c);
	r->header.info.start_utc = timegm(&utc) * SECOND + cursor_u16(c) * MILLISECOND;
	uint64_t ticks = cursor_u64(c);
	r->ticks_per_second = cursor_u64(c);
	r->pointer_size = cursor_u32(c);
	if (is_v6(r)) {
		read_trace_keys(r, c);
	} else {
		r->default_pid = cursor_u32(c);
		r->header.info.cpus = cursor_u32(c);
		r->header.info.sampler_interval = cursor_u32(c);
	}
	c->failed |= !r->ticks_per_second || (r->pointer_size != 4 && r->pointer_size != 8);
	if (c->failed)
		return NULL;
	r->header.info.start = to_ns(r, ticks);
	return r->callbacks->header ? r->callbacks->header(r->context, &r->header) : NULL;
}

static void define_metadata(struct nettrace_reader *r, struct cursor *block, struct cursor row)
{
	auto_draft struct schema_draft draft = { 0 };
	uint32_t id = is_v6(r) ? cursor_varint(&row) : cursor_u32(&row);

	if (!(is_v6(r) ? metadata_read_v6 : metadata_read_v4)(&row, &draft)) {
		block->failed = true;
		return;
	}
	const struct schema **slot = map_intern_id(&r->metadata, id, sizeof(*slot));
	*slot = schemas_intern(r->schemas, &draft);
}

static void read_metadata_v6(struct nettrace_reader *r, struct cursor *c)
{
	cursor_take(c, cursor_u16(c));
	while (cursor_left(c) && !has_too_many_definitions(r))
		define_metadata(r, c, cursor_split(c, cursor_u16(c)));
}

static void read_threads(struct nettrace_reader *r, struct cursor *c)
{
	while (cursor_left(c) && !has_too_many_definitions(r)) {
		struct cursor row = cursor_split(c, cursor_u16(c));
		struct thread_row *thread =
			map_intern_id(&r->threads, cursor_varint(&row), sizeof(*thread));
		*thread = (struct thread_row){ .pid = r->default_pid };
		while (cursor_left(&row)) {
			uint8_t item = cursor_u8(&row);
			uint64_t value = cursor_varint(&row);
			if (item == THREAD_PID) {
				thread->pid = value;
			} else if (item == THREAD_TID) {
				thread->tid = value;
			} else if (item == THREAD_NAME || item == THREAD_KEY_VALUE) {
				cursor_take(&row, value);
				if (item == THREAD_KEY_VALUE)
					cursor_take(&row, cursor_varint(&row));
			} else {
				break;
			}
		}
		c->failed |= row.failed;
	}
}

/* Defines an entry of a table that lasts until the next sequence point. */
static void *define_entry(struct nettrace_reader *r, struct map *table, uint32_t id, size_t size)
{
	void *old = map_find_id(table, id);

	if (old)
		map_remove(table, old);
	r->table_bytes += size + MAP_ENTRY_COST;
	return map_intern_id(table, id, size);
}

static void read_stacks(struct nettrace_reader *r, struct cursor *c)
{
	uint32_t id = cursor_u32(c);

	for (uint32_t n = cursor_u32(c); n && !c->failed && r->table_bytes <= MAX_TABLE_BYTES;
	     n--) {
		struct cursor bytes = cursor_split(c, cursor_u32(c));
		size_t depth = MIN(bytes.len / r->pointer_size, MAX_STACK_DEPTH);
		struct nettrace_stack *stack = define_entry(
			r, &r->stacks, id++, sizeof(*stack) + 2 * depth * sizeof(uint64_t));
		uint64_t *addresses = (uint64_t *)(stack + 1);
		if (r->pointer_size == sizeof(*addresses))
			memcpy(addresses, bytes.data, depth * sizeof(*addresses));
		for (size_t i = 0; r->pointer_size != sizeof(*addresses) && i < depth; i++)
			addresses[i] = cursor_u32(&bytes);
		*stack = (struct nettrace_stack){ addresses, depth,
						  (const struct location **)(addresses + depth) };
	}
}

static void read_guid(struct cursor *c, uint8_t guid[16])
{
	const void *bytes = cursor_take(c, 16);

	if (bytes)
		memcpy(guid, bytes, 16);
}

static void read_label(struct nettrace_reader *r, struct cursor *c, uint8_t tag,
		       struct label_list *list)
{
	static const uint8_t skipped[] = {
		[LABEL_TRACE_ID] = 16, [LABEL_SPAN_ID] = 8, [LABEL_OPCODE] = 1,
		[LABEL_KEYWORDS] = 8,  [LABEL_LEVEL] = 1,   [LABEL_VERSION] = 1,
	};

	if (tag == LABEL_ACTIVITY || tag == LABEL_RELATED_ACTIVITY) {
		read_guid(c, tag == LABEL_ACTIVITY ? list->activity.id : list->activity.related);
		list->has_activity = true;
	} else if (tag == LABEL_STRING) {
		cursor_take(c, cursor_varint(c));
		cursor_take(c, cursor_varint(c));
	} else if (tag == LABEL_NUMBER) {
		auto_free char *key = nettrace_read_string(c);
		int64_t value = cursor_zigzag(c);
		if (strcmp(key, TRUE_TIME_LABEL) == 0)
			list->true_time = to_ns(r, value);
	} else {
		cursor_take(c, tag && tag < ARRAY_SIZE(skipped) ? skipped[tag] : SIZE_MAX);
	}
}

static void read_labels(struct nettrace_reader *r, struct cursor *c)
{
	uint32_t id = cursor_u32(c);

	for (uint32_t n = cursor_u32(c); n && !c->failed && r->table_bytes <= MAX_TABLE_BYTES;
	     n--) {
		struct label_list *list = define_entry(r, &r->labels, id++, sizeof(*list));
		for (uint8_t tag = 0; !(tag & LABEL_LAST) && !c->failed;) {
			tag = cursor_u8(c);
			read_label(r, c, tag & ~LABEL_LAST, list);
		}
	}
}

/*
 * Reports the events after number `last`, up to and including `reached`, as lost. Numbers can wrap,
 * or restart with a new thread, so a step backwards is not loss.
 */
static void note_sequence(struct nettrace_reader *r, uint32_t last, uint32_t reached,
			  uint64_t ticks)
{
	int32_t missing = (int32_t)(reached - last);

	if (missing > 0 && r->callbacks->lost)
		r->callbacks->lost(r->context, to_ns(r, ticks), missing);
}

static void read_sequence_point(struct nettrace_reader *r, struct cursor *c)
{
	uint64_t ticks = cursor_u64(c);
	uint32_t flags = is_v6(r) ? cursor_u32(c) : 0;
	struct map listed = { 0 };
	size_t most = nettrace_grown_limit(MAX_DEFINITION_BYTES, r->offset) / DEFINITION_COST;

	/* A sequence point lists the threads that still write, so forget the others. */
	for (uint32_t n = cursor_u32(c); n && !c->failed && map_count(&listed) <= most; n--) {
		uint64_t thread = is_v6(r) ? cursor_varint(c) : cursor_u64(c);
		uint32_t reached = is_v6(r) ? cursor_varint(c) : cursor_u32(c);
		const uint32_t *known = map_find_id(&r->sequences, thread);
		uint32_t last = known ? *known : 0;
		note_sequence(r, last, reached, ticks);
		*(uint32_t *)map_intern_id(&listed, thread, sizeof(last)) =
			(int32_t)(reached - last) > 0 ? reached : last;
	}
	map_clear(&r->sequences);
	r->sequences = listed;
	map_clear(&r->stacks);
	map_clear(&r->labels);
	r->table_bytes = 0;
	if (flags & FORGET_THREADS) {
		map_clear(&r->threads);
		map_clear(&r->sequences);
	}
	if (flags & FORGET_METADATA)
		map_clear(&r->metadata);
}

static void read_row(const struct nettrace_reader *r, struct cursor *c, struct row *row)
{
	row->flags = cursor_u8(c);
	if (row->flags & ROW_METADATA)
		row->metadata_id = cursor_varint(c);
	if (row->flags & ROW_SEQUENCE) {
		row->sequence += (uint32_t)cursor_varint(c);
		row->capture_thread = cursor_varint(c);
		row->cpu = cursor_varint(c);
	}
	row->sequence += row->metadata_id || is_v6(r);
	if (row->flags & ROW_THREAD)
		row->thread = cursor_varint(c);
	if (row->flags & ROW_STACK)
		row->stack_id = cursor_varint(c);
	row->ticks += cursor_varint(c);
	if (row->flags & ROW_LABELS) {
		if (is_v6(r))
			row->labels_id = cursor_varint(c);
		else
			read_guid(c, row->activity.id);
	}
	if (row->flags & ROW_RELATED_ACTIVITY && !is_v6(r))
		read_guid(c, row->activity.related);
	if (row->flags & ROW_SIZE)
		row->size = cursor_varint(c);
}

/*
 * Updates `event` for the ids that changed in `row`. Returns false if its metadata or its thread is
 * undefined.
 */
static bool look_up_row(struct nettrace_reader *r, const struct row *row, uint8_t changed,
			struct nettrace_event *event)
{
	static const struct activity none;
	struct record *record = &event->record;

	if (changed & ROW_METADATA) {
		const struct schema **schema = map_find_id(&r->metadata, row->metadata_id);
		if (!schema)
			return false;
		record->schema = *schema;
	}
	if (changed & ROW_THREAD) {
		struct thread_row own = { r->default_pid, row->thread };
		const struct thread_row *thread =
			is_v6(r) ? map_find_id(&r->threads, row->thread) : &own;
		if (!thread)
			return false;
		record->pid = thread->pid;
		record->tid = thread->tid;
	}
	if (changed & ROW_STACK) {
		const struct nettrace_stack *stack = map_find_id(&r->stacks, row->stack_id);
		event->stack = stack ? *stack : (struct nettrace_stack){ 0 };
	}
	if (changed & (ROW_LABELS | ROW_RELATED_ACTIVITY) && is_v6(r)) {
		const struct label_list *list = map_find_id(&r->labels, row->labels_id);
		record->activity = list && list->has_activity ? &list->activity : NULL;
		record->true_time = list ? list->true_time : 0;
	} else if (changed & (ROW_LABELS | ROW_RELATED_ACTIVITY)) {
		record->activity =
			memcmp(&row->activity, &none, sizeof(none)) ? &row->activity : NULL;
	}
	return true;
}

static struct error *read_rows(struct nettrace_reader *r, enum block_kind kind, struct cursor *c)
{
	struct cursor header = cursor_split(c, cursor_u16(c) - 2U);
	struct nettrace_event event = { 0 };
	struct row row = { 0 };
	uint32_t *sequence = NULL;

	if (!(cursor_u16(&header) & 1) && !header.failed)
		return error_new(
			"its events have uncompressed headers, which dntrace does not read");
	while (cursor_left(c) && !has_too_many_definitions(r)) {
		read_row(r, c, &row);
		struct cursor payload = cursor_split(c, row.size);
		if (kind == BLOCK_METADATA) {
			define_metadata(r, c, payload);
			continue;
		}
		uint8_t changed = sequence ? row.flags : UINT8_MAX;
		c->failed |= !look_up_row(r, &row, changed, &event);
		if (c->failed)
			break;
		if (!sequence || changed & ROW_SEQUENCE)
			sequence =
				map_intern_id(&r->sequences, row.capture_thread, sizeof(*sequence));
		note_sequence(r, *sequence, row.sequence - 1, row.ticks);
		*sequence = row.sequence;

		event.record.time = to_ns(r, row.ticks);
		event.record.cpu = row.cpu;
		event.record.payload = payload.data;
		event.record.size = payload.len;
		event.sorted = row.flags & ROW_SORTED;
		struct nettrace_event copy = event; /* the consumer may change it */
		if (r->pointer_size == sizeof(uint32_t) && copy.record.schema->is_native)
			clr_widen_pointers(&copy.record, &r->widened);
		TRY(r->callbacks->event(r->context, &copy));
	}
	return NULL;
}

struct error *nettrace_read_block(struct nettrace_reader *r, enum block_kind kind, struct cursor *c)
{
	if (kind == BLOCK_TRACE)
		return read_trace(r, c);
	if (kind == BLOCK_EVENTS || (kind == BLOCK_METADATA && !is_v6(r)))
		TRY(read_rows(r, kind, c));
	else if (kind == BLOCK_METADATA)
		read_metadata_v6(r, c);
	else if (kind == BLOCK_THREADS)
		read_threads(r, c);
	else if (kind == BLOCK_STACKS)
		read_stacks(r, c);
	else if (kind == BLOCK_LABELS)
		read_labels(r, c);
	else if (kind == BLOCK_SEQUENCE_POINT)
		read_sequence_point(r, c);
	if (r->table_bytes > MAX_TABLE_BYTES)
		return error_new(
			"it has over %zu MiB of stacks and labels between two sequence points",
			MAX_TABLE_BYTES / MIB);
	if (has_too_many_definitions(r))
		return error_new("it defines over %zu MiB of threads and event types",
				 nettrace_grown_limit(MAX_DEFINITION_BYTES, r->offset) / MIB);
	return NULL;
}
