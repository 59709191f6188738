#include "nettrace/encoder.h"

#include "base/clock.h"
#include "nettrace/format.h"
#include "nettrace/intern.h"
#include "nettrace/metadata.h"

#define BLOCK_TARGET (256 * KIB)
/* This bounds the stacks and labels that a reader has to keep between sequence points. */
#define MAX_TABLE_BYTES (12 * MIB)
#define ENTRY_OVERHEAD 96
#define MAX_THREADS 50000
#define CAPTURE_THREAD 0

/* The stacks, or the label lists, defined so far. Those in one block have consecutive ids. */
struct id_table {
	struct intern_table ids;
	struct buf pending;
	uint32_t count, pending_count;
};

struct row {
	uint32_t metadata_id, sequence, cpu, thread, stack_id, labels_id, size;
	uint64_t time;
};

struct encoder {
	struct buf *out;
	struct buf metadata, threads, rows, label;
	struct id_table stacks, labels;
	struct map thread_ids;
	uint32_t metadata_count, sequence;
	size_t table_bytes;
	struct row previous; /* the last row of the current block */
	uint64_t first_time, last_time;
};

static void put_block(struct encoder *e, enum block_kind kind, const void *header,
		      size_t header_len, struct buf *body)
{
	if (!body->len)
		return;
	buf_u32(e->out, (uint32_t)kind << 24 | (header_len + body->len));
	buf_bytes(e->out, header, header_len);
	buf_bytes(e->out, body->at, body->len);
	body->len = 0;
}

static void put_key(struct buf *body, const char *key, long value)
{
	auto_free char *text = xasprintf("%ld", value);

	nettrace_put_string(body, key);
	nettrace_put_string(body, text);
}

static void put_trace_block(struct encoder *e, const struct trace_info *info)
{
	auto_vec struct buf body = { 0 };
	time_t seconds = (time_t)(info->start_utc / SECOND);
	struct tm t;

	gmtime_r(&seconds, &t);
	const uint16_t date[] = { t.tm_year + 1900, t.tm_mon + 1,
				  t.tm_wday,	    t.tm_mday,
				  t.tm_hour,	    t.tm_min,
				  t.tm_sec,	    info->start_utc % SECOND / MILLISECOND };
	buf_u64(&body, info->start);
	buf_u64(&body, SECOND);
	buf_u32(&body, sizeof(uint64_t));
	buf_u32(&body, 3);
	put_key(&body, "HardwareThreadCount", info->cpus);
	put_key(&body, "SystemPageSize", sysconf(_SC_PAGESIZE));
	put_key(&body, FORMAT_KEY, FORMAT_VERSION);
	put_block(e, BLOCK_TRACE, date, sizeof(date), &body);
}

static uint32_t thread_index(struct encoder *e, uint32_t pid, uint32_t tid)
{
	const uint32_t key[] = { pid, tid };
	bool added;
	uint32_t *index = map_intern(&e->thread_ids, key, sizeof(key), sizeof(*index), &added);

	if (added) {
		size_t start = e->threads.len;
		*index = map_count(&e->thread_ids) - 1;
		buf_u16(&e->threads, 0);
		buf_varint(&e->threads, *index);
		buf_u8(&e->threads, THREAD_PID);
		buf_varint(&e->threads, pid);
		buf_u8(&e->threads, THREAD_TID);
		buf_varint(&e->threads, tid);
		buf_patch(&e->threads, start, e->threads.len - start - 2, 2);
	}
	return *index;
}

struct encoder *encoder_new(struct buf *out, const struct trace_info *info)
{
	struct encoder *e = xcalloc(1, sizeof(*e));

	e->out = out;
	buf_text(out, NETTRACE_MAGIC);
	buf_bytes(out, (const uint32_t[]){ 0, 6, 0 }, 12);
	put_trace_block(e, info);
	thread_index(e, 0, 0); /* CAPTURE_THREAD */
	return e;
}

void encoder_free(struct encoder *e)
{
	if (!e)
		return;
	struct buf *buffers[] = { &e->metadata, &e->threads,	    &e->rows,
				  &e->label,	&e->stacks.pending, &e->labels.pending };
	for (size_t i = 0; i < ARRAY_SIZE(buffers); i++)
		vec_free(buffers[i]);
	intern_deinit(&e->stacks.ids);
	intern_deinit(&e->labels.ids);
	map_clear(&e->thread_ids);
	free(e);
}

static void put_id_table(struct encoder *e, enum block_kind kind, struct id_table *table)
{
	const uint32_t header[] = { table->count - table->pending_count + 1, table->pending_count };

	put_block(e, kind, header, sizeof(header), &table->pending);
	table->pending_count = 0;
}

void encoder_flush(struct encoder *e)
{
	const struct __attribute__((packed)) {
		uint16_t size, compressed;
		uint64_t first_time, last_time;
	} header = { .size = EVENT_BLOCK_HEADER_SIZE,
		     .compressed = 1,
		     .first_time = e->first_time,
		     .last_time = e->last_time };

	put_block(e, BLOCK_METADATA, &(const uint16_t){ 0 }, 2, &e->metadata);
	put_block(e, BLOCK_THREADS, NULL, 0, &e->threads);
	put_id_table(e, BLOCK_STACKS, &e->stacks);
	put_id_table(e, BLOCK_LABELS, &e->labels);
	put_block(e, BLOCK_EVENTS, &header, sizeof(header), &e->rows);
	e->previous = (struct row){ 0 };
}

size_t encoder_pending(const struct encoder *e)
{
	return e->rows.len + e->stacks.pending.len + e->metadata.len + e->labels.pending.len;
}

void encoder_prepare(struct encoder *e)
{
	bool forget_threads = map_count(&e->thread_ids) > MAX_THREADS;
	bool full = forget_threads || e->table_bytes > MAX_TABLE_BYTES;

	if (full || encoder_pending(e) > BLOCK_TARGET)
		encoder_flush(e);
	if (!full)
		return;
	auto_vec struct buf body = { 0 };
	buf_u64(&body, e->last_time);
	buf_u32(&body, forget_threads ? FORGET_THREADS : 0);
	buf_u32(&body, 1);
	buf_varint(&body, CAPTURE_THREAD);
	buf_varint(&body, e->sequence);
	put_block(e, BLOCK_SEQUENCE_POINT, NULL, 0, &body);
	intern_reset(&e->stacks.ids);
	intern_reset(&e->labels.ids);
	e->stacks.count = e->labels.count = 0;
	e->table_bytes = 0;
	if (forget_threads) {
		map_clear(&e->thread_ids);
		thread_index(e, 0, 0);
		e->sequence = 0; /* or readers would count every earlier event as lost */
	}
}

uint32_t encoder_define_schema(struct encoder *e, const struct schema *schema, uint32_t event_id)
{
	metadata_write_v6(&e->metadata, ++e->metadata_count, schema, event_id);
	return e->metadata_count;
}

static uint32_t *id_table_slot(struct encoder *e, struct id_table *table, uint64_t scope,
			       const void *key, size_t len)
{
	uint32_t *id = intern_slot(&table->ids, scope, key, len);

	if (!*id)
		e->table_bytes += len + ENTRY_OVERHEAD;
	return id;
}

static uint32_t id_table_add(struct id_table *table, const void *bytes, size_t len)
{
	buf_bytes(&table->pending, bytes, len);
	table->pending_count++;
	return ++table->count;
}

uint32_t *encoder_stack_slot(struct encoder *e, uint64_t scope, struct stack stack)
{
	return id_table_slot(e, &e->stacks, scope, stack.frames,
			     stack.depth * sizeof(*stack.frames));
}

uint32_t encoder_define_stack(struct encoder *e, const uint64_t *addresses, uint32_t depth)
{
	buf_u32(&e->stacks.pending, depth * sizeof(*addresses));
	return id_table_add(&e->stacks, addresses, depth * sizeof(*addresses));
}

static uint32_t labels_id(struct encoder *e, const struct record *record)
{
	static const uint8_t none[16];
	struct buf *list = &e->label;
	size_t last_tag = 0;

	list->len = 0;
	for (int tag = LABEL_ACTIVITY; record->activity && tag <= LABEL_RELATED_ACTIVITY; tag++) {
		const uint8_t *guid =
			tag == LABEL_ACTIVITY ? record->activity->id : record->activity->related;
		if (memcmp(guid, none, sizeof(none)) == 0)
			continue;
		last_tag = list->len;
		buf_u8(list, tag);
		buf_bytes(list, guid, sizeof(none));
	}
	if (record->true_time) {
		last_tag = list->len;
		buf_u8(list, LABEL_NUMBER);
		nettrace_put_string(list, TRUE_TIME_LABEL);
		buf_varint(list, record->true_time << 1);
	}
	if (!list->len)
		return 0;
	list->at[last_tag] |= LABEL_LAST;
	uint32_t *id = id_table_slot(e, &e->labels, 0, list->at, list->len);
	if (!*id)
		*id = id_table_add(&e->labels, list->at, list->len);
	return *id;
}

/* Writes an item of the row if it differs from the previous row's, and returns its flag if so. */
static uint8_t put_changed(struct buf *out, uint32_t value, uint32_t previous, enum row_flag flag)
{
	if (value == previous)
		return 0;
	buf_varint(out, value);
	return flag;
}

void encoder_event(struct encoder *e, const struct record *record, uint32_t metadata_id,
		   uint32_t stack_id)
{
	const struct row *old = &e->previous;
	const struct row row = {
		.metadata_id = metadata_id,
		.sequence = ++e->sequence,
		.cpu = record->cpu,
		.thread = thread_index(e, record->pid, record->tid),
		.stack_id = stack_id,
		.labels_id = labels_id(e, record),
		.size = record->size,
		.time = record->time,
	};
	struct buf *out = &e->rows;
	size_t start = out->len;
	uint8_t flags = ROW_SORTED;

	if (!start)
		e->first_time = row.time;
	buf_u8(out, 0);
	flags |= put_changed(out, row.metadata_id, old->metadata_id, ROW_METADATA);
	if (row.sequence != old->sequence + 1 || row.cpu != old->cpu) {
		flags |= ROW_SEQUENCE;
		buf_varint(out, row.sequence - old->sequence - 1);
		buf_varint(out, CAPTURE_THREAD);
		buf_varint(out, row.cpu);
	}
	flags |= put_changed(out, row.thread, old->thread, ROW_THREAD);
	flags |= put_changed(out, row.stack_id, old->stack_id, ROW_STACK);
	buf_varint(out, row.time - old->time);
	flags |= put_changed(out, row.labels_id, old->labels_id, ROW_LABELS);
	flags |= put_changed(out, row.size, old->size, ROW_SIZE);
	out->at[start] = flags;
	buf_bytes(out, record->payload, record->size);
	e->previous = row;
	e->last_time = row.time;
}

void encoder_skip(struct encoder *e, uint64_t count)
{
	e->sequence += MIN(count, INT32_MAX);
}
