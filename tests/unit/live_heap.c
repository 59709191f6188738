#include "model/live_heap.h"

#include "model/model.h"
#include "unit.h"

#define REGION 0x40000000UL

struct heap {
	struct model model;
	struct process process;
};

/* The event's payload lists two surviving objects of 1,000 bytes, with room for one between them.
 */
static void add(struct heap *heap, struct clr_event event)
{
	const struct schema schema = { .provider = CLR_PROVIDER, .is_clr = true, .id = event.id };
	auto_vec struct buf payload = { 0 };

	buf_u32(&payload, 0);
	buf_u32(&payload, 2);
	buf_u16(&payload, 0);
	for (uint64_t address = REGION; address <= REGION + 2000; address += 2000) {
		buf_u64(&payload, address);
		buf_u64(&payload, 1000);
	}
	live_heap_add(
		&heap->model, &heap->process,
		&(struct record){ .schema = &schema, .payload = payload.at, .size = payload.len },
		&event);
}

TEST(a_background_collection_frees_young_samples_between_its_survivors)
{
	struct heap heap = { 0 };
	const live_object_list *young = &heap.process.live_heap.young;

	add(&heap, (struct clr_event){
			   .id = CLR_GC_START,
			   .collection = { .number = 1, .generation = 2, .background = true } });
	add(&heap, (struct clr_event){ .id = CLR_GENERATION_RANGE, .region = { .start = REGION } });
	add(&heap, (struct clr_event){ .id = CLR_GC_RESTART_END });
	for (uint64_t offset = 0; offset <= 3000; offset += 1000)
		add(&heap, (struct clr_event){ .id = CLR_ALLOCATION_SAMPLED,
					       .allocation = { .address = REGION + offset } });
	add(&heap, (struct clr_event){ .id = CLR_SURVIVING_RANGES });
	add(&heap, (struct clr_event){ .id = CLR_GC_END, .collection = { .number = 1 } });
	/* The last sample lies beyond all that the collection has reported, so it is kept. */
	assert_int_equal(young->len, 3);
	assert_int_equal(young->at[1]->address, REGION + 2000);
	live_heap_discard(&heap.model, &heap.process, 0);
	assert_int_equal(heap.model.bytes, 0);
}
