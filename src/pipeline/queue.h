/* queue.h - carry input from the threads that drain it to the one that processes it. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "diagnostics/session.h"
#include "kernel/perf_source.h"
#include "trace/builtin_events.h"

/* Producers hold back by this measure. Pushing itself never blocks and never fails. */
#define QUEUE_LIMIT (96 * MIB)

enum message_type {
	MESSAGE_KERNEL,
	MESSAGE_IN_RING, /* the same, but for a sample that is still in its ring; see zero_copy.h */
	MESSAGE_RECORD,
	MESSAGE_PROCESS, /* comes before anything else about it */
	MESSAGE_ATTACH,	 /* its runtime has answered, and streams will follow */
	MESSAGE_FORGET,	 /* nothing more about it will come */
	MESSAGE_STREAM,	 /* bytes of a session's stream; none marks its end */
	MESSAGE_TICK,	 /* the rings held nothing older at this time */
	MESSAGE_FINISH,	 /* recording ended at this time */
	MESSAGE_ABORT,	 /* it never began; write nothing */
};

/* For the messages about one process. */
struct process_message {
	uint64_t serial; /* unlike a pid, it is never used again */
	uint64_t time;
	pid_t pid;
	pid_t parent; /* if it has just been forked */
	bool foreign;
	bool with_rundown; /* else every method will be reported as it is loaded, or never */
	bool from_birth;
	enum session_role role;
};

struct message {
	struct message *next;
	enum message_type type;
	uint32_t size;			   /* of `data`, or of what a loan borrows */
	_Atomic(struct message *) outcome; /* of a loan */
	union {
		struct kernel_event kernel;
		struct record record;
		struct process_message about;
		uint64_t time;
	};
	uint64_t data[];
};

/* Messages gathered without a lock. Starts out zeroed. */
struct batch {
	struct message *first, *last;
	size_t bytes, sample_bytes; /* the latter, for CPU samples, is part of the former */
};

struct queue {
	pthread_mutex_t lock;
	pthread_cond_t filled;
	struct batch waiting;
	atomic_size_t bytes, sample_bytes; /* until queue_consumed() */
};

/* Fill in the result; free() it when done. */
struct message *message_new(enum message_type type, size_t size);
struct message *message_from_kernel(const struct kernel_event *event);
struct message *message_from_builtin(enum builtin_event builtin, uint64_t time, uint32_t pid,
				     uint32_t tid, const union field_value *values);
struct message *message_for_process(enum message_type type, struct process_message about,
				    size_t size);
struct message *message_at(enum message_type type, uint64_t time);

static inline size_t message_bytes(const struct message *message)
{
	return sizeof(*message) + message->size;
}

void batch_add(struct batch *batch, struct message *message);

void queue_init(struct queue *queue);
void queue_deinit(struct queue *queue);
/* Empties `batch`. */
void queue_push_batch(struct queue *queue, struct batch *batch);
void queue_push(struct queue *queue, struct message *message);
/* Waits, and returns all waiting messages as a list. */
struct message *queue_take(struct queue *queue);
void queue_consumed(struct queue *queue, const struct message *message);
