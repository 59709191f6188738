#include "symbols/methods.h"

#include "base/clock.h"
#include "base/cursor.h"

#define BUCKET_SHIFT 10
#define MAX_METHOD_SIZE (64 * MIB)
#define MAX_PARTS 1024
#define HEADER_WORDS 6
/* These include what the map, the bucket's array and the allocator add. */
#define BUCKET_COST 320
#define ENTRY_COST 40
#define METHOD_OVERHEAD 32

/* An entry has a copy of its method's range, so that a search reads only the methods that match. */
struct bucket_entry {
	uint64_t start, size;
	struct method *method;
};

struct bucket {
	VEC(struct bucket_entry) methods;
	/*
	 * The first `passing` entries are of methods that start in an earlier bucket. This holds
	 * only while the horizon is 0, when no entry is ever removed.
	 */
	uint32_t passing;
	bool marked_absent;
};

/*
 * The time from a method's unload until we learnt of it. Look-ups in between may have been wrong.
 */
struct stale_interval {
	uint64_t from, until;
};

typedef VEC(struct stale_interval) stale_interval_list;

static size_t cost_of(const struct method *method)
{
	return sizeof(*method) + METHOD_OVERHEAD + strlen(method->name);
}

static struct bucket *intern_bucket(struct methods *table, uint64_t key)
{
	bool added;
	struct bucket *bucket =
		map_intern(&table->buckets, &key, sizeof(key), sizeof(*bucket), &added);

	table->bytes += added ? BUCKET_COST : 0;
	return bucket;
}

static void release(struct methods *table, struct method *method)
{
	table->bytes -= ENTRY_COST;
	if (--method->references)
		return;
	table->bytes -= cost_of(method);
	free(method->name);
	vec_free(&method->parts);
	inline_tree_free(method->inlinees);
	free(method);
	table->count--;
}

static void mark_unloaded(struct methods *table, struct method *method, uint64_t time)
{
	if (method->assumed_loaded) {
		stale_interval_list *list = map_intern_id(
			&table->late_unloads, (uintptr_t)method->frame->function, sizeof(*list));
		vec_push(list, (struct stale_interval){ time, clock_now() });
	}
	table->changes += method->cached;
	method->cached = method->assumed_loaded = false;
	method->unloaded = MIN(method->unloaded, time);
}

static void add_to_bucket(struct methods *table, struct bucket *bucket, struct method *method)
{
	/* Two methods that both start before this bucket have been compared in an earlier one. */
	bool passes = !table->horizon && map_key_id(bucket) > method->start >> BUCKET_SHIFT;

	for (size_t i = bucket->methods.len; i-- > (passes ? bucket->passing : 0);) {
		struct method *other = bucket->methods.at[i].method;
		bool overlaps = other->start < method->start + method->size &&
				method->start < other->start + other->size;
		if (overlaps && other->loaded < method->loaded)
			mark_unloaded(table, other, method->loaded);
		if (overlaps && other->loaded > method->loaded)
			mark_unloaded(table, method, other->loaded);
		if (other->unloaded < table->horizon) {
			bucket->methods.at[i] = bucket->methods.at[--bucket->methods.len];
			release(table, other);
		}
	}
	table->changes += bucket->marked_absent;
	bucket->marked_absent = false;
	method->references++;
	table->bytes += ENTRY_COST;
	struct bucket_entry entry = { method->start, method->size, method };
	vec_push(&bucket->methods, entry);
	if (passes) {
		*vec_last(&bucket->methods) = bucket->methods.at[bucket->passing];
		bucket->methods.at[bucket->passing++] = entry;
	}
}

struct method *methods_add(struct methods *table, const struct method *method)
{
	uint64_t last = method->start + method->size - 1;

	table->was_full |= table->bytes >= MAX_METHOD_BYTES;
	if (table->bytes >= MAX_METHOD_BYTES || method->size - 1 >= MAX_METHOD_SIZE ||
	    last < method->start) {
		free(method->name);
		return NULL;
	}
	struct method *kept = memcpy(xmalloc(sizeof(*kept)), method, sizeof(*kept));
	uint64_t key = method->start >> BUCKET_SHIFT;
	table->count++;
	table->bytes += cost_of(kept);
	do
		add_to_bucket(table, intern_bucket(table, key), kept);
	while (key++ < last >> BUCKET_SHIFT);
	return kept;
}

void methods_unload(struct methods *table, const struct method *method)
{
	struct method *known = methods_find(table, method->start, method->unloaded);

	if (known && known->start == method->start && strcmp(known->name, method->name) == 0) {
		mark_unloaded(table, known, method->unloaded);
		free(method->name);
	} else {
		methods_add(table, method);
	}
}

void methods_unload_all(struct methods *table, uint64_t time)
{
	map_each(struct bucket, bucket, &table->buckets) {
		vec_each(entry, &bucket->methods) {
			if (entry->method->loaded < time)
				mark_unloaded(table, entry->method, time);
		}
	}
}

/*
 * If several methods match, the one loaded last wins. Among those whose load time is unknown, the
 * one unloaded first wins, as it was there first.
 */
struct method *methods_find(const struct methods *table, uint64_t address, uint64_t time)
{
	const struct bucket *bucket = map_find_id(&table->buckets, address >> BUCKET_SHIFT);
	struct method *best = NULL;

	for (size_t i = 0; bucket && i < bucket->methods.len; i++) {
		const struct bucket_entry *entry = &bucket->methods.at[i];
		struct method *method = entry->method;
		if (address - entry->start >= entry->size || method->loaded > time ||
		    (!method->loaded && method->unloaded < time))
			continue;
		if (!best || method->loaded > best->loaded ||
		    (method->loaded == best->loaded &&
		     (COMPARE(best->unloaded, method->unloaded) ?:
			      COMPARE(method->start, best->start)) > 0))
			best = method;
	}
	return best && best->unloaded >= time ? best : NULL;
}

bool methods_ever_at(const struct methods *table, uint64_t address)
{
	const struct bucket *bucket = map_find_id(&table->buckets, address >> BUCKET_SHIFT);

	for (size_t i = 0; bucket && i < bucket->methods.len; i++) {
		if (address - bucket->methods.at[i].start < bucket->methods.at[i].size)
			return true;
	}
	return false;
}

void methods_mark_absent(struct methods *table, uint64_t address)
{
	intern_bucket(table, address >> BUCKET_SHIFT)->marked_absent = true;
}

bool methods_mistook(const struct methods *table, const struct location *frame, uint64_t time)
{
	const stale_interval_list *list =
		map_find_id(&table->late_unloads, (uintptr_t)frame->function);

	for (size_t i = 0; list && i < list->len; i++) {
		if (time > list->at[i].from && time <= list->at[i].until)
			return true;
	}
	return false;
}

/* Frees the methods that were unloaded before the horizon, and the buckets that they leave empty.
 */
static void sweep(struct methods *table)
{
	map_each(struct bucket, bucket, &table->buckets) {
		size_t kept = 0;
		vec_each(entry, &bucket->methods) {
			if (entry->method->unloaded < table->horizon)
				release(table, entry->method);
			else
				bucket->methods.at[kept++] = *entry;
		}
		bucket->methods.len = kept;
		if (kept || bucket->marked_absent)
			continue;
		vec_free(&bucket->methods);
		map_remove(&table->buckets, bucket);
		table->bytes -= BUCKET_COST;
	}
	table->bytes_after_sweep = table->bytes;
}

void methods_advance(struct methods *table, uint64_t horizon)
{
	table->horizon = MAX(table->horizon, horizon);
	if (table->bytes >= MIN(2 * table->bytes_after_sweep + MIB, MAX_METHOD_BYTES))
		sweep(table);
	map_each(stale_interval_list, list, &table->late_unloads) {
		size_t kept = 0;
		vec_each(interval, list) {
			if (interval->until >= horizon)
				list->at[kept++] = *interval;
		}
		list->len = kept;
		if (kept)
			continue;
		vec_free(list);
		map_remove(&table->late_unloads, list);
	}
}

void methods_deinit(struct methods *table)
{
	methods_advance(table, NEVER);
	map_clear(&table->late_unloads);
	map_each(struct bucket, bucket, &table->buckets) {
		vec_each(entry, &bucket->methods)
			release(table, entry->method);
		vec_free(&bucket->methods);
	}
	map_clear(&table->buckets);
}

/*
 * Returns the address of the method's count of parts, or 0. The word before jitted code points to a
 * header. That has a few pointers, whose number differs between versions, then the method's id, the
 * count, and a RUNTIME_FUNCTION for each part.
 */
static uint64_t find_part_table(const struct method *method, struct process_memory *memory)
{
	uint64_t header, words[HEADER_WORDS];

	if (!process_memory_read(memory, method->start - sizeof(header), &header, sizeof(header)) ||
	    !process_memory_read(memory, header, words, sizeof(words)))
		return 0;
	for (size_t i = 0; i < HEADER_WORDS; i++) {
		if (words[i] == method->id)
			return header + (i + 1) * sizeof(*words);
	}
	return 0;
}

static bool read_unwind_codes(struct method_part *part, uint64_t address,
			      struct process_memory *memory)
{
	if (process_memory_read(memory, address, part->unwind, sizeof(part->unwind)))
		return true;
	/* The codes may end just before an unmapped page, so read only their true length. */
	return process_memory_read(memory, address, part->unwind, 4) &&
	       process_memory_read(memory, address, part->unwind,
				   MIN(4 + 2UL * part->unwind[2], sizeof(part->unwind)));
}

void method_read_parts(struct method *method, struct process_memory *memory)
{
	uint32_t count = 0, rows[MAX_PARTS][3];

	if (method->parts_read || !method->jitted)
		return;
	method->parts_read = true;
	uint64_t table = find_part_table(method, memory);
	if (!table || !process_memory_read(memory, table, &count, sizeof(count)) ||
	    count - 1 >= MAX_PARTS ||
	    !process_memory_read(memory, table + sizeof(count), rows, count * sizeof(*rows)))
		return;
	/* Ids are reused along with addresses, so this may be the header of a later method. */
	uint64_t base = method->start - rows[0][0];
	if (base + rows[count - 1][1] != method->start + method->size)
		return;
	method->parts.at = xcalloc(count, sizeof(*method->parts.at));
	method->parts.cap = count;
	for (uint32_t i = 0; i < count; i++) {
		struct method_part part = { .start = base + rows[i][0],
					    .end = base + rows[i][1],
					    .is_funclet = i > 0 };
		if (read_unwind_codes(&part, base + rows[i][2], memory))
			vec_push(&method->parts, part);
	}
}
