#include "analysis/route_queue.h"

/* A copy of a request's tag, which may outlast the request. */
struct held_tag {
	struct request_tag tag;
	struct request *request; /* valid while the tag has no route */
	size_t users;
};

struct queued {
	struct queued *next;
	struct held_tag *held; /* or NULL */
	bool is_record;
	const struct thread *thread;
	union {
		struct sample sample;
		struct record record;
	};
	uint64_t data[];
};

static bool can_pass(const struct route_queue *queue, const struct request *request)
{
	return !queue->first && (!request || request->tag.route);
}

static struct queued *append(struct route_queue *queue, struct request *request, size_t extent)
{
	struct queued *entry = arena_alloc(&queue->arena, sizeof(*entry) + extent);

	*entry = (struct queued){ 0 };
	if (request) {
		entry->held = map_intern_id(&queue->tags, request->tag.id, sizeof(*entry->held));
		*entry->held = (struct held_tag){ request->tag, request, entry->held->users + 1 };
	}
	*(queue->first ? &queue->last->next : &queue->first) = entry;
	return queue->last = entry;
}

void route_queue_add_sample(struct route_queue *queue, const struct sample *sample,
			    struct request *request)
{
	if (can_pass(queue, request)) {
		struct sample tagged = *sample;
		tagged.request = request ? &request->tag : NULL;
		queue->on_sample(queue->context, &tagged);
		return;
	}
	size_t frames = sample->stack.depth * sizeof(*sample->stack.frames),
	       message = sample->message ? strlen(sample->message) + 1 : 0;
	struct queued *entry = append(queue, request, frames + message);
	uint8_t *at = (uint8_t *)entry->data;
	entry->sample = *sample;
	entry->sample.request = request ? &entry->held->tag : NULL;
	entry->sample.stack.frames = move_bytes(&at, sample->stack.frames, frames);
	if (message)
		entry->sample.message = move_bytes(&at, sample->message, message);
}

void route_queue_add_record(struct route_queue *queue, const struct thread *thread,
			    const struct record *record, struct request *request)
{
	if (can_pass(queue, request)) {
		queue->on_record(queue->context, thread, record, request ? &request->tag : NULL);
		return;
	}
	struct queued *entry = append(queue, request, record_extent(record));
	entry->is_record = true;
	entry->thread = thread;
	entry->record = *record;
	record_move(&entry->record, entry->data);
}

static void remove_first(struct route_queue *queue)
{
	struct queued *entry = queue->first;

	queue->first = entry->next;
	if (entry->held && !--entry->held->users)
		map_remove(&queue->tags, entry->held);
	arena_free(&queue->arena, entry);
}

void route_queue_release(struct route_queue *queue, const struct request *request)
{
	struct held_tag *held = map_find_id(&queue->tags, request->tag.id);

	if (!held)
		return;
	held->tag = request->tag;
	for (const struct queued *entry;
	     (entry = queue->first) && (!entry->held || entry->held->tag.route);
	     remove_first(queue)) {
		if (entry->is_record)
			queue->on_record(queue->context, entry->thread, &entry->record,
					 entry->held ? &entry->held->tag : NULL);
		else
			queue->on_sample(queue->context, &entry->sample);
	}
}

struct request *route_queue_overdue(const struct route_queue *queue)
{
	return queue->first && queue->arena.bytes > MAX_QUEUED_BYTES ? queue->first->held->request :
								       NULL;
}

void route_queue_deinit(struct route_queue *queue)
{
	while (queue->first)
		remove_first(queue);
	map_clear(&queue->tags);
	arena_deinit(&queue->arena);
}
