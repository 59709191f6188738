/* queue.h - carry input from the threads that drain it to the one that processes it. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "diagnostics/session.h"
#include "kernel/perf_source.h"
#include "trace/builtin_events.h"

/* Producers drop or delay input as the queue nears this size. A push never blocks or fails. */
#define QUEUE_LIMIT (96 * MIB)

enum message_type {
	MESSAGE_KERNEL,	 /* A kernel event, with a copy of its bytes. */
	MESSAGE_IN_RING, /* A reference to a sample that is still in its ring; see zero_copy.h. */
	MESSAGE_RECORD,
	MESSAGE_PROCESS,    /* A new process. It precedes all other messages about the process. */
	MESSAGE_ATTACH,	    /* The process's runtime has answered, and streams will follow. */
	MESSAGE_FORGET,	    /* No more messages about the process will come. */
	MESSAGE_STREAM,	    /* Bytes of a session's stream. A size of 0 marks the stream's end. */
	MESSAGE_TICK,	    /* Everything that the rings held at `time` has been queued. */
	MESSAGE_FINISH,	    /* The recording has ended; emit all that is pending. */
	MESSAGE_ABORT,	    /* The recording never began; end without emitting anything more. */
	MESSAGE_SCHEDULING, /* An array of `struct scheduler_event`. */
};

/* The body of MESSAGE_PROCESS, MESSAGE_ATTACH, MESSAGE_FORGET and MESSAGE_STREAM. */
struct process_message {
	uint64_t serial; /* It identifies the process. Unlike a pid, it is never reused. */
	uint64_t time;
	pid_t pid;
	pid_t parent;	   /* The parent, if the process has just been forked; otherwise 0. */
	bool foreign;	   /* The process is outside our pid namespace. */
	bool with_rundown; /* A rundown will list the methods loaded before the attach. */
	bool from_birth;   /* We attached before any managed code ran, so every load is reported. */
	enum session_role role;
};

/* A switch or a wake-up. They can come by the million, so they share a message. */
struct scheduler_event {
	uint64_t time;
	uint32_t pid, tid, cpu;
	uint8_t type; /* an `enum kernel_event_type` */
	bool preempted;
	uint32_t waker_pid, waker_tid;
};

struct message {
	struct message *next;
	enum message_type type;
	/* The size of `data`, or for MESSAGE_IN_RING that of the sample's bytes in the ring. */
	uint32_t size;
	_Atomic(struct message *) outcome; /* Only for MESSAGE_IN_RING; see zero_copy.c. */
	union {
		struct kernel_event kernel;
		struct record record;
		struct process_message about;
		uint64_t time;
	};
	uint64_t data[];
};

/* A list of messages that one thread gathers without a lock. Start it zeroed. */
struct batch {
	struct message *first, *last;
	size_t bytes, sample_bytes; /* `sample_bytes` is the part of `bytes` in CPU samples. */
};

struct queue {
	pthread_mutex_t lock;
	pthread_cond_t filled;
	struct batch waiting;
	atomic_size_t bytes, sample_bytes; /* A message counts here until queue_consumed(). */
};

/* Returns a message with `size` bytes of `data`, for the caller to fill in. Free it with free(). */
struct message *message_new(enum message_type type, size_t size);
struct message *message_from_kernel(const struct kernel_event *event);
struct message *message_from_record(const struct record *record);
struct message *message_from_builtin(enum builtin_event builtin, uint64_t time, uint32_t pid,
				     uint32_t tid, const union field_value *values);
struct message *message_for_process(enum message_type type, struct process_message info,
				    size_t size);
struct message *message_at(enum message_type type, uint64_t time);

static inline struct scheduler_event scheduler_event_pack(const struct kernel_event *event)
{
	return (struct scheduler_event){
		event->time,	  event->pid,
		event->tid,	  event->cpu,
		event->type,	  event->type == KERNEL_SWITCH_OUT && event->preempted,
		event->waker.pid, event->waker.tid
	};
}

/* Sets only the members of `event` that a switch or a wake-up has, and not its source. */
static inline void scheduler_event_unpack(const struct scheduler_event *packed,
					  struct kernel_event *event)
{
	event->type = packed->type;
	event->time = packed->time;
	event->pid = packed->pid;
	event->tid = packed->tid;
	event->cpu = packed->cpu;
	event->waker.pid = packed->waker_pid;
	event->waker.tid = packed->waker_tid;
	if (packed->type == KERNEL_SWITCH_OUT)
		event->preempted = packed->preempted;
}

static inline size_t message_bytes(const struct message *message)
{
	return sizeof(*message) + message->size;
}

void batch_add(struct batch *batch, struct message *message);

void queue_init(struct queue *queue);
void queue_deinit(struct queue *queue);
/* Moves all the messages of `batch` to the queue. */
void queue_push_batch(struct queue *queue, struct batch *batch);
void queue_push(struct queue *queue, struct message *message);
/* Waits until the queue is not empty, and returns all its messages as a list. */
struct message *queue_take(struct queue *queue);
void queue_consumed(struct queue *queue, const struct message *message);
