#include "chunks/checkpoint.h"

#include "clr/schemas.h"
#include "trace/builtin_events.h"

#define MAX_SETTINGS 20000
#define MAX_THREADS 100000

struct open_wait {
	uint64_t since; /* 0 if there is none */
	uint32_t owner;
	location_list stack;
};

struct thread {
	char *name;
	struct open_wait blocked, lock, wait;
};

struct process {
	struct record *description, *runtime;
	struct map threads;
	bool paused;
};

static struct record *copy_of(const struct record *record)
{
	struct record *copy = xmalloc(sizeof(*copy) + record_extent(record));

	*copy = *record;
	record_move(copy, copy + 1);
	return copy;
}

static void keep(struct record **slot, const struct record *record)
{
	free(*slot);
	*slot = copy_of(record);
}

static void forget_thread(struct process *process, struct thread *thread)
{
	free(thread->name);
	vec_free(&thread->blocked.stack);
	vec_free(&thread->lock.stack);
	vec_free(&thread->wait.stack);
	map_remove(&process->threads, thread);
}

static void set_paused(struct checkpoint *b, struct process *process, bool paused)
{
	b->pauses += paused - process->paused;
	process->paused = paused;
}

static void forget_process(struct checkpoint *b, struct process *process)
{
	set_paused(b, process, false);
	map_each(struct thread, thread, &process->threads)
		forget_thread(process, thread);
	free(process->description);
	free(process->runtime);
	map_remove(&b->processes, process);
}

static void open_wait(struct open_wait *wait, const struct record *record)
{
	wait->since = record_true_time(record);
	location_list_set(&wait->stack, record->stack);
}

static void add_thread_record(struct process *process, const struct record *record)
{
	enum builtin_event builtin = record->schema->builtin;
	enum clr_event id = clr_event_of(record->schema);
	bool names = builtin == BUILTIN_THREAD_START || builtin == BUILTIN_THREAD_NAME;
	struct thread *thread =
		names && map_count(&process->threads) < MAX_THREADS ?
			map_intern_id(&process->threads, record->tid, sizeof(*thread)) :
			map_find_id(&process->threads, record->tid);

	if (!thread)
		return;
	if (names) {
		free(thread->name);
		thread->name = record_text(record, "Name");
	} else if (builtin == BUILTIN_THREAD_EXIT) {
		forget_thread(process, thread);
	} else if (builtin == BUILTIN_ALREADY_WAITING ||
		   (builtin == BUILTIN_SWITCH_OUT && !cursor_peek(record_payload(record), 0, 1))) {
		open_wait(&thread->blocked, record);
	} else if (builtin == BUILTIN_SWITCH_IN || builtin == BUILTIN_WAKEUP) {
		thread->blocked.since = 0;
	} else if (id == CLR_CONTENTION_START || id == CLR_WAIT_START) {
		open_wait(id == CLR_WAIT_START ? &thread->wait : &thread->lock, record);
		thread->lock.owner = id == CLR_WAIT_START ?
					     thread->lock.owner :
					     record_number(record, "LockOwnerThreadID");
	} else if (id == CLR_CONTENTION_STOP || id == CLR_WAIT_STOP) {
		(id == CLR_WAIT_STOP ? &thread->wait : &thread->lock)->since = 0;
	}
}

void checkpoint_add(struct checkpoint *b, const struct record *record, bool at_start)
{
	enum builtin_event builtin = record->schema->builtin;
	enum clr_event id = clr_event_of(record->schema);

	if ((!builtin && !id) || builtin == BUILTIN_SAMPLE)
		return;
	if (builtin == BUILTIN_SETTING || builtin == BUILTIN_ENABLED ||
	    (builtin == BUILTIN_NOTICE && at_start)) {
		if (b->settings.len < MAX_SETTINGS)
			vec_push(&b->settings, copy_of(record));
		return;
	}
	struct process *process =
		builtin == BUILTIN_PROCESS ?
			map_intern_id(&b->processes, record->pid, sizeof(*process)) :
			map_find_id(&b->processes, record->pid);
	if (!process)
		return;
	if (builtin == BUILTIN_PROCESS || builtin == BUILTIN_RUNTIME)
		keep(builtin == BUILTIN_PROCESS ? &process->description : &process->runtime,
		     record);
	else if (builtin == BUILTIN_PROCESS_EXIT)
		forget_process(b, process);
	else if (id == CLR_GC_SUSPEND_BEGIN || id == CLR_GC_RESTART_END)
		set_paused(b, process, id == CLR_GC_SUSPEND_BEGIN);
	else
		add_thread_record(process, record);
}

struct replay {
	struct checkpoint *checkpoint;
	uint64_t time;
	struct sink *sink;
	size_t *count;
};

static struct error *tell(const struct replay *r, struct record record)
{
	record.time = r->time;
	record.true_time = 0;
	++*r->count;
	return r->sink->record(r->sink, &record);
}

static struct error *tell_of_thread(const struct replay *r, uint32_t pid,
				    const struct thread *thread)
{
	const struct open_wait *waits[] = { &thread->blocked, &thread->lock, &thread->wait };
	struct buf *payload = &r->checkpoint->payload;
	uint32_t tid = map_key_id(thread);

	TRY(tell(r, builtin_record(BUILTIN_THREAD_NAME, 0, pid, tid, payload,
				   VALUES(TEXT(thread->name)))));
	for (size_t i = 0; i < ARRAY_SIZE(waits); i++) {
		if (!waits[i]->since)
			continue;
		struct record record = builtin_record(
			waits[i] == &thread->blocked ? BUILTIN_ALREADY_WAITING : BUILTIN_OPEN_WAIT,
			0, pid, tid, payload,
			VALUES(NUMBER(waits[i] == &thread->lock), NUMBER(waits[i]->owner),
			       NUMBER(r->time - waits[i]->since)));
		record.stack = stack_of(&waits[i]->stack);
		TRY(tell(r, record));
	}
	return NULL;
}

struct error *checkpoint_write(struct checkpoint *b, uint64_t time, struct sink *sink,
			       size_t *count)
{
	const struct replay r = { b, time, sink, count };

	vec_each(setting, &b->settings)
		TRY(tell(&r, **setting));
	map_each(const struct process, process, &b->processes) {
		TRY(tell(&r, *process->description));
		if (process->runtime)
			TRY(tell(&r, *process->runtime));
		map_each(const struct thread, thread, &process->threads)
			TRY(tell_of_thread(&r, map_key_id(process), thread));
	}
	return NULL;
}

void checkpoint_deinit(struct checkpoint *b)
{
	vec_each(setting, &b->settings)
		free(*setting);
	vec_free(&b->settings);
	map_each(struct process, process, &b->processes)
		forget_process(b, process);
	vec_free(&b->payload);
}
