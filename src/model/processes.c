#include "model/processes.h"

#include "model/cgroup.h"
#include "model/live_heap.h"

/* The approximate bytes of one map entry and one list element. */
#define TABLE_OVERHEAD 96
#define THREAD_BYTES (sizeof(struct thread) + TABLE_OVERHEAD)
#define PROCESS_BYTES (sizeof(struct process) + 4 * TABLE_OVERHEAD)

struct process *model_find_process(const struct model *model, uint32_t pid)
{
	if (model->last_used && model->last_used->pid == pid)
		return model->last_used;
	struct process **slot = map_find_id(&model->by_pid, pid);
	return slot ? *slot : NULL;
}

struct thread *process_find_thread(const struct process *process, uint32_t tid)
{
	struct thread **slot = process ? map_find_id(&process->threads, tid) : NULL;

	return slot ? *slot : NULL;
}

bool thread_serves_tracing(const struct thread *thread)
{
	return strcmp(thread->name, ".NET EventPipe") == 0;
}

static bool reserve(struct model *model, size_t bytes)
{
	bool fits = model->bytes + bytes <= MODEL_LIMIT;

	model->bytes += fits ? bytes : 0;
	return fits;
}

/* Records about a process can follow its exit. Only a Process record shows that a pid is reused. */
struct process *process_of_record(struct model *model, const struct record *record)
{
	struct process *latest = model_find_process(model, record->pid);
	bool describes = record->schema->builtin == BUILTIN_PROCESS;

	if (latest && !(latest->ended && describes))
		return model->last_used = latest;
	if (!reserve(model, PROCESS_BYTES))
		return NULL;
	struct process *process = xmalloc(sizeof(*process));
	*process = (struct process){ .index = model->process_count++,
				     .pid = record->pid,
				     .reuse = latest ? latest->reuse + 1 : 0,
				     .start = describes ? record->time : model->start };
	TAILQ_INIT(&process->live_threads);
	TAILQ_INIT(&process->requests);
	TAILQ_INSERT_TAIL(&model->live_processes, process, link);
	if (model->keeps_history)
		vec_push(&model->processes, process);
	*(struct process **)map_intern_id(&model->by_pid, record->pid, sizeof(process)) = process;
	return model->last_used = process;
}

struct thread *thread_of_record(struct model *model, struct process *process,
				const struct record *record)
{
	struct thread *latest = process_find_thread(process, record->tid);

	if (latest && !(latest->ended && record->schema->builtin == BUILTIN_THREAD_START))
		return latest;
	if (!reserve(model, THREAD_BYTES))
		return NULL;
	struct thread *thread = xmalloc(sizeof(*thread));
	*thread = (struct thread){ .index = model->thread_count++,
				   .pid = record->pid,
				   .tid = record->tid,
				   .process = process,
				   .start = process->ended ? process->end : process->start,
				   .state = SCHED_UNKNOWN,
				   .since = process->start };
	process->thread_count++;
	TAILQ_INSERT_TAIL(&process->live_threads, thread, link);
	if (model->keeps_history)
		vec_push(&model->threads, thread);
	*(struct thread **)map_intern_id(&process->threads, record->tid, sizeof(thread)) = thread;
	if (process->ended)
		thread_mark_ended(model, thread, process->end);
	return thread;
}

static void free_text(struct model *model, char **slot)
{
	model->bytes -= *slot ? strlen(*slot) : 0;
	free(*slot);
	*slot = NULL;
}

static void set_text(struct model *model, char **slot, const struct record *record,
		     const char *field)
{
	auto_free char *text = record_text(record, field);

	free_text(model, slot);
	*slot = xstrdup(reserve(model, strlen(text)) ? text : "");
}

void process_describe(struct model *model, struct process *process, const struct record *record)
{
	if (record->schema->builtin == BUILTIN_PROCESS) {
		set_text(model, &process->name, record, "Name");
		set_text(model, &process->command_line, record, "CommandLine");
		return;
	}
	set_text(model, &process->runtime_version, record, "Version");
	set_text(model, &process->entry_assembly, record, "EntryAssembly");
	set_text(model, &process->transport, record, "Transport");
	set_text(model, &process->service, record, "Service");
	set_text(model, &process->container, record, "Container");
	set_text(model, &process->container_name, record, "ContainerName");
	set_text(model, &process->pod, record, "Pod");
	set_text(model, &process->namespace, record, "Namespace");
}

void thread_keep_stack(struct model *model, location_list *list, struct stack stack)
{
	size_t before = list->cap;

	list->len = 0;
	if (!stack.depth || (stack.depth > before && model->bytes >= MODEL_LIMIT))
		return;
	location_list_set(list, stack);
	model->bytes += (list->cap - before) * sizeof(*list->at);
}

static void free_stack(struct model *model, location_list *list)
{
	model->bytes -= list->cap * sizeof(*list->at);
	vec_free(list);
}

void thread_mark_ended(struct model *model, struct thread *thread, uint64_t time)
{
	thread->ended = true;
	thread->end = time;
	free_stack(model, &thread->stack);
	free_stack(model, &thread->lock.stack);
	free_stack(model, &thread->handle.stack);
	TAILQ_REMOVE(&thread->process->live_threads, thread, link);
	TAILQ_INSERT_TAIL(&model->ended_threads, thread, link);
}

void process_mark_ended(struct model *model, struct process *process, uint64_t time)
{
	process->ended = true;
	process->end = time;
	TAILQ_REMOVE(&model->live_processes, process, link);
	TAILQ_INSERT_TAIL(&model->ended_processes, process, link);
}

static void free_thread(struct model *model, struct thread *thread)
{
	struct thread **latest = map_find_id(&thread->process->threads, thread->tid);

	if (latest && *latest == thread)
		map_remove(&thread->process->threads, latest);
	thread->process->thread_count--;
	TAILQ_REMOVE(&model->ended_threads, thread, link);
	model->bytes -= THREAD_BYTES;
	free(thread);
}

static void free_process(struct model *model, struct process *process)
{
	struct process **latest = map_find_id(&model->by_pid, process->pid);
	char **texts[] = {
		&process->name,		  &process->command_line,   &process->runtime_version,
		&process->entry_assembly, &process->transport,	    &process->service,
		&process->container,	  &process->container_name, &process->pod,
		&process->namespace,
	};

	if (latest && *latest == process)
		map_remove(&model->by_pid, latest);
	model->last_used = NULL;
	map_clear(&process->threads);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		free_text(model, texts[i]);
	cgroups_leave(model, process);
	vec_free(&process->gc.worker_tids);
	live_heap_discard(model, process, 0);
	vec_each(lock, &process->owned_locks)
		vec_free(&lock->stack);
	vec_free(&process->owned_locks);
	TAILQ_REMOVE(&model->ended_processes, process, link);
	model->bytes -= PROCESS_BYTES;
	free(process);
}

void processes_free_ended(struct model *model, uint64_t time)
{
	for (struct thread *thread;
	     (thread = TAILQ_FIRST(&model->ended_threads)) && thread->end <= time;)
		free_thread(model, thread);
	/* A thread whose first record came after its process's exit is further down the list. */
	for (struct process *process; (process = TAILQ_FIRST(&model->ended_processes)) &&
				      process->end <= time && !process->thread_count;)
		free_process(model, process);
}
