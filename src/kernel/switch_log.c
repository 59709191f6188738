#include "kernel/switch_log.h"

#include <stdatomic.h>

#define PID_MASK ((1UL << (SWITCH_KIND_SHIFT - 32)) - 1)

static uint64_t batch_start(uint64_t count)
{
	return count - count % SWITCH_BATCH;
}

void switch_log_copy(struct switch_log *log, const struct switch_batch *shared)
{
	uint64_t count = __atomic_load_n(&shared->count, __ATOMIC_ACQUIRE);

	if (count == log->copied_count)
		return;
	memcpy(log->copied, shared->entries, count % SWITCH_BATCH * sizeof(*log->copied));
	atomic_thread_fence(memory_order_acquire);
	/* If the next batch has begun, the copy may be torn, and the ring has this batch anyway. */
	log->copied_count = batch_start(__atomic_load_n(&shared->count, __ATOMIC_RELAXED)) ==
					    batch_start(count) ?
				    count :
				    0;
}

/* `entries` are those from the number `first` on. */
static void report(struct switch_log *log, uint64_t first, struct cursor entries,
		   const struct kernel_event *origin, kernel_event_handler *handler, void *context)
{
	struct kernel_event event = { .source = origin->source, .cpu = origin->cpu };

	if (first > log->next) {
		struct kernel_event loss = event;

		loss.type = KERNEL_LOST;
		loss.time = entries.len ? cursor_peek(entries, 0, sizeof(uint64_t)) : origin->time;
		loss.count = first - log->next;
		handler(context, &loss);
		log->next = first;
	}
	for (size_t at = (log->next - first) * sizeof(struct switch_entry);
	     at + sizeof(struct switch_entry) <= entries.len; at += sizeof(struct switch_entry)) {
		struct switch_entry entry;

		memcpy(&entry, entries.data + at, sizeof(entry));

		enum switch_kind kind = entry.ids >> SWITCH_KIND_SHIFT;

		event.type = kind == SWITCHED_IN ? KERNEL_SWITCH_IN : KERNEL_SWITCH_OUT;
		event.preempted = kind == SWITCHED_OUT_PREEMPTED;
		event.time = entry.time;
		event.pid = entry.ids >> 32 & PID_MASK;
		event.tid = (uint32_t)entry.ids;
		handler(context, &event);
		log->next++;
	}
}

void switch_log_read_record(struct switch_log *log, const struct kernel_event *origin,
			    kernel_event_handler *handler, void *context)
{
	struct cursor record = origin->data;
	uint64_t count = cursor_u64(&record);

	report(log, batch_start(count), cursor_split(&record, sizeof(log->copied)), origin, handler,
	       context);
}

void switch_log_read_copy(struct switch_log *log, const struct kernel_event *origin,
			  kernel_event_handler *handler, void *context)
{
	report(log, batch_start(log->copied_count),
	       cursor_over(log->copied, log->copied_count % SWITCH_BATCH * sizeof(*log->copied)),
	       origin, handler, context);
}
