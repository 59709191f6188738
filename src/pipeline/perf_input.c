#include "pipeline/perf_input.h"

#include "base/text.h"
#include "pipeline/cpu_time.h"
#include "pipeline/off_cpu_sampler.h"
#include "pipeline/processes.h"
#include "pipeline/thread_ids.h"
#include "pipeline/zero_copy.h"
#include "trace/loss.h"

static struct record record_at(const struct kernel_event *event, const struct schema *schema,
			       const void *payload, size_t size)
{
	return (struct record){ .time = event->time,
				.pid = event->pid,
				.tid = event->tid,
				.cpu = event->cpu,
				.schema = schema,
				.payload = payload,
				.size = size };
}

static void add_builtin(struct pipeline_process *process, const struct kernel_event *event,
			enum builtin_event builtin, const void *payload, size_t size)
{
	struct record record = record_at(event, builtin_schema(builtin), payload, size);
	reorder_add(process->pipeline, process, &record);
}

/* Unwinds into `p->frames` and returns NULL, or returns a deferred stack to unwind later. */
static struct deferred_stack *unwind_sample(struct pipeline *p, struct pipeline_process *process,
					    const struct kernel_event *event)
{
	p->frames.len = 0;
	if (!event->source->stacks ||
	    unwind_stack(process->unwinder, &event->stack, event->time, &p->frames))
		return NULL;
	return reorder_defer_stack(p, process, &event->stack, event->time);
}

static void add_sample(struct pipeline *p, struct pipeline_process *process,
		       const struct kernel_event *event, struct deferred_stack *deferred)
{
	const struct perf_source *source = event->source;
	struct record record = record_at(event, source->schema, event->data.data, event->data.len);

	if (source->kind == SOURCE_CPU || source->kind == SOURCE_COUNTER)
		record = record_at(event, source->schema ?: builtin_schema(BUILTIN_SAMPLE),
				   &event->count, sizeof(event->count));
	if (!deferred)
		record.stack = stack_of(&p->frames);
	struct pending_record *pending = reorder_add(p, process, &record);
	pending->user_events_provider = source->provider;
	pending->from_runtime = source->provider;
	pending->deferred = deferred;
}

static void on_scheduler_event(struct pipeline_process *process, const struct kernel_event *event)
{
	switch (event->type) {
	case KERNEL_SWITCH_IN:
		add_builtin(process, event, BUILTIN_SWITCH_IN, NULL, 0);
		break;
	case KERNEL_SWITCH_OUT:
		add_builtin(process, event, BUILTIN_SWITCH_OUT, &(uint8_t){ event->preempted }, 1);
		break;
	case KERNEL_WAKEUP:
		add_builtin(process, event, BUILTIN_WAKEUP, &event->waker, sizeof(event->waker));
		break;
	case KERNEL_THROTTLE:
		reorder_add_loss(process->pipeline, NULL, event->time, LOST_SAMPLING_PAUSES, 1);
		break;
	default:
		break;
	}
}

static void on_task_event(struct pipeline *p, struct pipeline_process *process,
			  const struct kernel_event *event)
{
	const char *text = (const char *)event->data.data;

	switch (event->type) {
	case KERNEL_MAPPING:
		address_space_map(process->space, event->time,
				  &(struct proc_mapping){ .start = event->mapping.start,
							  .end = event->mapping.end,
							  .offset = event->mapping.offset,
							  .inode = event->mapping.inode,
							  .executable = true,
							  .path = text });
		break;
	case KERNEL_RESERVATION:
		if (text_starts(text, JIT_MEMFD))
			address_space_add_view(process->space,
					       (struct memfd_view){ event->mapping.start,
								    event->mapping.end,
								    event->mapping.offset });
		break;
	case KERNEL_EXEC:
		address_space_exec(process->space, event->time);
		processes_describe(process, event->time, text);
		__attribute__((fallthrough));
	case KERNEL_NAME:
		reorder_add_builtin(p, BUILTIN_THREAD_NAME, event->time, process, event->tid,
				    VALUES(TEXT(text)));
		break;
	case KERNEL_FORK:
		/* The thread takes its parent's name at that time, which emit.c fills in. */
		thread_ids_learn(process, (pid_t)event->tid);
		add_builtin(process, event, BUILTIN_THREAD_START, &event->parent.tid,
			    sizeof(event->parent.tid));
		break;
	case KERNEL_EXIT:
		add_builtin(process, event, BUILTIN_THREAD_EXIT, NULL, 0);
		if (event->tid == event->pid) /* The clock may be gone by the next poll. */
			cpu_time_read(process);
		break;
	case KERNEL_LONG_WAIT:
		off_cpu_note_long_wait(process, (pid_t)event->tid);
		break;
	default:
		on_scheduler_event(process, event);
	}
}

static void on_loss(struct pipeline *p, const struct kernel_event *event)
{
	enum ring_class class = perf_source_ring(event->source);

	reorder_add_loss(p, NULL, event->time, ring_class_name(class), event->count);
	if (class != RING_TASKS)
		return;
	map_each(struct pipeline_process, process, &p->processes) {
		if (!process->forgotten)
			address_space_read_mappings(process->space, event->time);
	}
}

static struct pipeline_process *process_of(struct pipeline *p, const struct kernel_event *event)
{
	/* CPU-wide sources start a little before the recording does; ignore those events. */
	return event->time >= p->params.info.start ? processes_find(p, event->pid) : NULL;
}

void perf_input_add(struct pipeline *p, struct message *message)
{
	const struct kernel_event *event = &message->kernel;
	struct pipeline_process *process = process_of(p, event);

	if (process && event->type == KERNEL_SAMPLE)
		add_sample(p, process, event, unwind_sample(p, process, event));
	else if (event->type == KERNEL_LOST)
		on_loss(p, event);
	else if (process)
		on_task_event(p, process, event);
	free(message);
}

void perf_input_add_scheduling(struct pipeline *p, const struct message *message)
{
	const struct scheduler_event *packed = (const void *)message->data;
	struct kernel_event event = { 0 };

	for (size_t i = 0; i < message->size / sizeof(*packed); i++) {
		scheduler_event_unpack(packed + i, &event);

		struct pipeline_process *process = process_of(p, &event);

		if (process)
			on_scheduler_event(process, &event);
	}
}

void perf_input_add_in_ring(struct pipeline *p, struct message *reference)
{
	struct kernel_event event = reference->kernel;
	struct pipeline_process *process =
		zero_copy_was_copied(reference) ? NULL : process_of(p, &event);
	struct deferred_stack *deferred = process ? unwind_sample(p, process, &event) : NULL;
	struct message *copy = zero_copy_release(reference);

	if (copy) {
		reorder_free_stack(p, deferred);
		perf_input_add(p, copy);
	} else if (process) {
		add_sample(p, process, &event, deferred);
	}
}

void perf_input_prefetch(struct pipeline *p, const struct message *message)
{
	if (message->type != MESSAGE_IN_RING && message->type != MESSAGE_KERNEL)
		return;
	const struct kernel_event *event = &message->kernel;
	struct pipeline_process *process = event->stack.has_registers ? process_of(p, event) : NULL;
	if (process)
		unwind_prefetch(process->unwinder, &event->stack);
}
