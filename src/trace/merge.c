#include "trace/merge.h"

#include <stdbool.h>

static bool before(const struct merge_run *a, const struct merge_run *b)
{
	return a->head->time != b->head->time ? a->head->time < b->head->time :
						a->arrival < b->arrival;
}

void merge_push(struct merge *merge, struct merge_node *node)
{
	struct merge_node *previous = merge->newest;

	node->next = NULL;
	merge->newest = node;
	if (previous && previous->time <= node->time) {
		previous->next = node;
		return;
	}
	struct merge_run run = { node, merge->runs++ };
	vec_push(&merge->heap, run);
	size_t at = merge->heap.len - 1;
	for (; at && before(&run, &merge->heap.at[(at - 1) / 2]); at = (at - 1) / 2)
		merge->heap.at[at] = merge->heap.at[(at - 1) / 2];
	merge->heap.at[at] = run;
}

struct merge_node *merge_pop(struct merge *merge, uint64_t limit)
{
	struct merge_run *heap = merge->heap.at;

	if (!merge->heap.len || heap[0].head->time > limit)
		return NULL;
	struct merge_node *node = heap[0].head;
	struct merge_run run = { node->next, heap[0].arrival };
	if (node == merge->newest)
		merge->newest = NULL;
	if (!run.head)
		run = heap[--merge->heap.len];
	size_t at = 0;
	for (size_t child; (child = 2 * at + 1) < merge->heap.len; at = child) {
		child += child + 1 < merge->heap.len && before(&heap[child + 1], &heap[child]);
		if (!before(&heap[child], &run))
			break;
		heap[at] = heap[child];
	}
	heap[at] = run;
	return node;
}

void merge_deinit(struct merge *merge)
{
	vec_free(&merge->heap);
}
