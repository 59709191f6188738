/* processes.h - the model's tables of processes and threads, and the memory that they may take. */
#pragma once

#include "model/entities.h"

/* These two return the latest process or thread with that id, which may have ended, or NULL. */
struct process *model_find_process(const struct model *model, uint32_t pid);
struct thread *process_find_thread(const struct process *process, uint32_t tid);

/* Whether `thread` is one that the runtime runs for diagnostics and their sessions. */
bool thread_serves_tracing(const struct thread *thread);

/* These two find or add the record's process or thread. They return NULL at MODEL_LIMIT. */
struct process *process_of_record(struct model *model, const struct record *record);
struct thread *thread_of_record(struct model *model, struct process *process,
				const struct record *record);
/* Copies the fields of a Process or Runtime record into `process`. */
void process_describe(struct model *model, struct process *process, const struct record *record);
/*
 * Copies `stack` into `list`, which belongs to a thread. Leaves `list` empty if it would have to
 * grow and the model is at MODEL_LIMIT.
 */
void thread_keep_stack(struct model *model, location_list *list, struct stack stack);

/*
 * These two mark a thread or process as ended. Call them after the intervals of the thread, or of
 * all the process's threads, have ended.
 */
void thread_mark_ended(struct model *model, struct thread *thread, uint64_t time);
void process_mark_ended(struct model *model, struct process *process, uint64_t time);
/* Frees the threads and processes that had ended by `time`. */
void processes_free_ended(struct model *model, uint64_t time);
