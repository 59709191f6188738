#include "pipeline/queue.h"

/* Stream data wakes the pipeline only once this much is queued; less waits for the next tick. */
#define WAKE_THRESHOLD (256 * KIB)

struct message *message_new(enum message_type type, size_t size)
{
	struct message *message = xmalloc(sizeof(*message) + size);

	message->next = NULL;
	message->type = type;
	message->size = size;
	return message;
}

struct message *message_from_kernel(const struct kernel_event *event)
{
	struct message *message = message_new(MESSAGE_KERNEL, kernel_event_extent(event));

	message->kernel = *event;
	kernel_event_move(&message->kernel, message->data);
	return message;
}

struct message *message_from_record(const struct record *record)
{
	struct message *message = message_new(MESSAGE_RECORD, record->size);

	message->record = *record;
	message->record.payload = message->data;
	if (record->size)
		memcpy(message->data, record->payload, record->size);
	return message;
}

struct message *message_from_builtin(enum builtin_event builtin, uint64_t time, uint32_t pid,
				     uint32_t tid, const union field_value *values)
{
	auto_vec struct buf payload = { 0 };
	struct record record = builtin_record(builtin, time, pid, tid, &payload, values);

	return message_from_record(&record);
}

struct message *message_for_process(enum message_type type, struct process_message info,
				    size_t size)
{
	struct message *message = message_new(type, size);

	message->about = info;
	return message;
}

struct message *message_at(enum message_type type, uint64_t time)
{
	struct message *message = message_new(type, 0);

	message->time = time;
	return message;
}

/* Moves all of `tail` to the end of `batch`. */
static void batch_append(struct batch *batch, struct batch *tail)
{
	if (!tail->first)
		return;
	*(batch->last ? &batch->last->next : &batch->first) = tail->first;
	batch->last = tail->last;
	batch->bytes += tail->bytes;
	batch->sample_bytes += tail->sample_bytes;
	*tail = (struct batch){ 0 };
}

static size_t sample_bytes(const struct message *message)
{
	bool is_kernel = message->type == MESSAGE_KERNEL || message->type == MESSAGE_IN_RING;

	return is_kernel && perf_source_ring(message->kernel.source) == RING_SAMPLES ?
		       message_bytes(message) :
		       0;
}

void batch_add(struct batch *batch, struct message *message)
{
	batch_append(batch, &(struct batch){ .first = message,
					     .last = message,
					     .bytes = message_bytes(message),
					     .sample_bytes = sample_bytes(message) });
}

void queue_init(struct queue *queue)
{
	*queue = (struct queue){ .lock = PTHREAD_MUTEX_INITIALIZER,
				 .filled = PTHREAD_COND_INITIALIZER };
}

void queue_deinit(struct queue *queue)
{
	for (struct message *message = queue->waiting.first, *next; message; message = next) {
		next = message->next;
		free(message);
	}
	queue->waiting = (struct batch){ 0 };
}

void queue_push_batch(struct queue *queue, struct batch *batch)
{
	queue->bytes += batch->bytes;
	queue->sample_bytes += batch->sample_bytes;
	pthread_mutex_lock(&queue->lock);
	batch_append(&queue->waiting, batch);
	bool can_wait = queue->waiting.last && queue->waiting.last->type == MESSAGE_STREAM &&
			queue->waiting.bytes < WAKE_THRESHOLD;
	pthread_mutex_unlock(&queue->lock);
	if (!can_wait)
		pthread_cond_signal(&queue->filled);
}

void queue_push(struct queue *queue, struct message *message)
{
	struct batch batch = { 0 };

	batch_add(&batch, message);
	queue_push_batch(queue, &batch);
}

struct message *queue_take(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	while (!queue->waiting.first)
		pthread_cond_wait(&queue->filled, &queue->lock);
	struct message *first = queue->waiting.first;
	queue->waiting = (struct batch){ 0 };
	pthread_mutex_unlock(&queue->lock);
	return first;
}

void queue_consumed(struct queue *queue, const struct message *message)
{
	queue->bytes -= message_bytes(message);
	queue->sample_bytes -= sample_bytes(message);
}
