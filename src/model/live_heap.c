#include "model/live_heap.h"

#include "clr/heap_events.h"

/* It leaves the other half of the model's memory to its threads. */
#define LIVE_HEAP_LIMIT (MODEL_LIMIT / 2)
#define SMALLEST_REGION MIB

static size_t size_of(const struct live_object *object)
{
	return sizeof(*object) + (object->depth + 4) * sizeof(*object->frames) +
	       strlen(object->type) + 1;
}

static void free_object(struct model *model, struct live_object *object)
{
	model->bytes -= size_of(object);
	free(object);
}

void live_heap_discard(struct model *model, struct process *process, uint64_t time)
{
	struct live_heap *h = &process->live_heap;

	vec_each(object, &h->young)
		free_object(model, *object);
	vec_each(object, &h->old)
		free_object(model, *object);
	vec_free(&h->young);
	vec_free(&h->old);
	vec_free(&h->regions);
	vec_free(&h->foreground.condemned);
	vec_free(&h->background.condemned);
	*h = (struct live_heap){ .is_followed = h->is_followed,
				 .is_off = h->is_off,
				 .discarded_at = time };
}

static void add_object(struct model *model, struct live_heap *h, const struct record *record,
		       struct live_object object, struct cursor type)
{
	auto_free char *name = clr_text(type);

	object.type = name;
	object.depth = record->stack.depth;
	object.time = record->time;
	object.tid = record->tid;
	if (model->bytes >= LIVE_HEAP_LIMIT) {
		h->discarded_at = record->time;
		return;
	}

	struct live_object *kept = xmalloc(size_of(&object));

	*kept = object;
	for (uint32_t i = 0; i < object.depth; i++)
		kept->frames[i] = record->stack.frames[i];
	kept->type = memcpy(kept->frames + object.depth, name, strlen(name) + 1);
	model->bytes += size_of(kept);
	vec_push(&h->young, kept);
}

static int by_address(const void *a, const void *b)
{
	return COMPARE((*(struct live_object *const *)a)->address,
		       (*(struct live_object *const *)b)->address);
}

/* An object outside all regions is in one that has just been taken for generation 0. */
static uint8_t generation_of(const struct live_heap *h, uint64_t address)
{
	size_t count = vec_count_at_most(&h->regions, address);

	return count && address < h->regions.at[count - 1].end ?
		       h->regions.at[count - 1].generation :
		       0;
}

/* Once a collection's regions are complete, moves the objects of generation 2 to `old`. */
static void end_regions(struct live_heap *h)
{
	struct open_collection *collection = h->describing;
	size_t kept = 0;

	h->describing = NULL;
	if (!collection || !collection->has_regions)
		return;
	vec_sort(&h->regions, compare_leading_u64);
	vec_each(entry, &h->young) {
		struct live_object *object = *entry;

		object->old_since = generation_of(h, object->address) == GENERATIONS - 1 ?
					    collection->number :
					    0;
		if (object->old_since)
			vec_push(&h->old, object);
		else
			h->young.at[kept++] = object;
	}
	h->young.len = kept;
}

/* Lists the objects that the collection can free. For a concurrent one, that is what was old at its
 * start. */
static void prepare(struct live_heap *h, struct open_collection *collection)
{
	if (collection->is_prepared)
		return;
	collection->is_prepared = true;
	vec_each(object, &h->young) {
		if (!collection->is_concurrent &&
		    generation_of(h, (*object)->address) <= collection->generation)
			vec_push(&collection->condemned, *object);
	}
	for (size_t i = 0; collection->generation == GENERATIONS - 1 && i < h->old.len; i++) {
		if (!collection->is_concurrent || h->old.at[i]->old_since <= collection->number)
			vec_push(&collection->condemned, h->old.at[i]);
	}
	vec_sort(&collection->condemned, by_address);
}

/* `list` is sorted by address. */
static size_t count_below(const live_object_list *list, uint64_t address)
{
	size_t low = 0;

	for (size_t high = list->len; low < high;) {
		size_t middle = (low + high) / 2;

		if (list->at[middle]->address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void keep_ranges(struct live_heap *h, struct open_collection *collection,
			const struct record *record)
{
	const live_object_list *list = &collection->condemned;
	struct heap_entry range;

	prepare(h, collection);
	for (struct heap_entries entries = heap_entries_of(record);
	     list->len && heap_entries_next(&entries, &range);) {
		for (size_t i = count_below(list, range.address);
		     i < list->len && list->at[i]->address - range.address < range.size; i++)
			list->at[i]->next_address =
				list->at[i]->address - range.address + range.other;
	}
}

/*
 * A concurrent collection also sweeps the young generations, and new objects then take the places
 * of the dead. It need not report every young region, so only a short gap between survivors is
 * free.
 */
static void sweep_young(struct live_heap *h, const struct record *record)
{
	struct heap_entry range;
	uint64_t gap = 0;
	auto_vec live_object_list dead = { 0 };

	vec_sort(&h->young, by_address);
	for (struct heap_entries entries = heap_entries_of(record);
	     heap_entries_next(&entries, &range); gap = range.address + range.size) {
		if (range.address - gap >= SMALLEST_REGION)
			continue;
		for (size_t i = count_below(&h->young, gap);
		     i < h->young.len && h->young.at[i]->address < range.address &&
		     dead.len < h->young.len;
		     i++)
			vec_push(&dead, h->young.at[i]);
	}
	vec_each(object, &dead)
		(*object)->address = 0;
}

static void free_dead(struct model *model, live_object_list *list)
{
	size_t kept = 0;

	vec_each(object, list) {
		if ((*object)->address)
			list->at[kept++] = *object;
		else
			free_object(model, *object);
	}
	list->len = kept;
}

static void end_collection(struct model *model, struct process *process,
			   struct open_collection *collection, uint64_t time)
{
	struct live_heap *h = &process->live_heap;

	if (!collection->has_regions) {
		h->is_off = !h->is_followed;
		live_heap_discard(model, process, h->is_followed ? time : 0);
		return;
	}
	prepare(h, collection);
	vec_each(entry, &collection->condemned) {
		(*entry)->address = (*entry)->next_address;
		(*entry)->next_address = 0;
		(*entry)->has_survived = true;
	}
	free_dead(model, &h->young);
	if (collection->generation == GENERATIONS - 1) {
		free_dead(model, &h->old);
		h->last_full_collection = time;
		h->background.condemned.len = h->background.is_prepared = 0;
	}
	collection->is_open = false;
}

static void begin_collection(struct live_heap *h, const struct clr_event *event)
{
	struct open_collection *collection =
		event->collection.background ? &h->background : &h->foreground;

	*collection = (struct open_collection){ .number = event->collection.number,
						.generation = event->collection.generation,
						.is_open = true,
						.condemned = collection->condemned };
	collection->condemned.len = 0;
	h->describing = collection;
}

/* The same events come again after the collection, with the new layout. */
static void add_region(struct live_heap *h, const struct clr_event *event)
{
	if (!h->describing)
		return;
	if (!h->describing->has_regions)
		h->regions.len = 0;
	h->describing->has_regions = h->is_followed = true;
	if (h->regions.len && event->region.start == h->regions.at->start)
		end_regions(h);
	else if (h->regions.len < MODEL_LIMIT / KIB)
		vec_push(&h->regions,
			 (struct heap_region){ event->region.start,
					       event->region.start + event->region.size,
					       event->region.generation });
}

void live_heap_add(struct model *model, struct process *process, const struct record *record,
		   const struct clr_event *event)
{
	struct live_heap *h = &process->live_heap;
	struct open_collection *current = h->foreground.is_open ? &h->foreground : &h->background;
	bool has_ranges = event->id == CLR_SURVIVING_RANGES || event->id == CLR_MOVED_RANGES;

	h->is_off &= event->id != CLR_GENERATION_RANGE;
	if (h->is_off)
		return;
	if (has_ranges || event->id == CLR_GC_START || event->id == CLR_GC_END ||
	    event->id == CLR_GC_RESTART_END)
		end_regions(h);
	if (event->id == CLR_ALLOCATION_SAMPLED) {
		add_object(model, h, record,
			   (struct live_object){ .address = event->allocation.address,
						 .bytes = event->allocation.bytes },
			   event->allocation.type);
	} else if (record->schema->builtin == BUILTIN_LIVE_OBJECT) {
		struct cursor c = cursor_at(record_payload(record), 2 * sizeof(uint64_t) + 1);

		h->is_followed = true;
		add_object(model, h, record,
			   (struct live_object){ .address = record_number(record, "Address"),
						 .bytes = record_number(record, "Bytes"),
						 .has_survived =
							 record_number(record, "HasSurvived") },
			   cursor_wide(&c));
	} else if (event->id == CLR_GC_START) {
		begin_collection(h, event);
	} else if (event->id == CLR_GENERATION_RANGE) {
		add_region(h, event);
	} else if (event->id == CLR_GC_RESTART_END) {
		h->background.is_concurrent = true;
	} else if (has_ranges && current->is_open) {
		keep_ranges(h, current, record);
		if (current->is_concurrent)
			sweep_young(h, record);
	} else if (event->id == CLR_GC_END && current->is_open &&
		   current->number == event->collection.number) {
		end_collection(model, process, current, record->time);
	}
}
