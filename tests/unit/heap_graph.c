#include "analysis/heap_graph.h"

#include "unit.h"

static void add(struct heap_graph *graph, enum clr_event_id id, const struct buf *payload)
{
	const struct schema schema = { .provider = CLR_PROVIDER, .is_clr = true, .id = id };

	heap_graph_add(graph, &(struct record){ .schema = &schema,
						.payload = payload->at,
						.size = payload->len });
}

static void dump_objects(struct heap_graph *graph, uint32_t count)
{
	auto_vec struct buf payload = { 0 };

	buf_u32(&payload, 0);
	buf_u32(&payload, count);
	buf_u16(&payload, 0);
	for (uint64_t i = 1; i <= count; i++) {
		buf_u64(&payload, 24 * i);
		buf_u64(&payload, 24);
		buf_u64(&payload, 1);
		buf_u64(&payload, 0);
	}
	add(graph, CLR_HEAP_NODES, &payload);
}

static void end_collection(struct heap_graph *graph, uint32_t generation)
{
	auto_vec struct buf payload = { 0 };

	buf_u32(&payload, 1);
	buf_u32(&payload, generation);
	add(graph, CLR_GC_END, &payload);
}

TEST(a_snapshot_is_the_dump_of_the_first_full_collection)
{
	struct heap_graph graph = { 0 };

	/* A background collection ends without a dump. */
	end_collection(&graph, 2);
	dump_objects(&graph, 9);
	end_collection(&graph, 0);
	end_collection(&graph, 2);
	dump_objects(&graph, 8);
	end_collection(&graph, 1);
	dump_objects(&graph, 5);
	end_collection(&graph, 2);
	dump_objects(&graph, 6);
	end_collection(&graph, 0);
	dump_objects(&graph, 4);
	end_collection(&graph, 2);
	heap_graph_finish(&graph);
	assert_int_equal(graph.objects, 5);
	assert_null(graph.problem);
	heap_graph_deinit(&graph);
}

TEST(a_snapshot_without_collections_is_its_first_dump)
{
	struct heap_graph graph = { 0 };

	dump_objects(&graph, 9);
	dump_objects(&graph, 8);
	assert_int_equal(graph.objects, 9);
	heap_graph_deinit(&graph);
}
