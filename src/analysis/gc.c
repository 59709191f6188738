#include "analysis/gc.h"

#include "base/text.h"
#include "clr/schemas.h"

#define TYPE_BACKGROUND 1

struct process {
	struct gc_pause pause;	    /* open while `start` is set */
	struct gc_pause background; /* the last such collection, for its second pause */
	bool collected;
	VEC(const struct thread *) workers;
	uint64_t before[FIRST_BLOCKED_STATE + 1];
};

const char *gc_reason_name(uint32_t reason)
{
	static const char *const names[] = {
		"AllocSmall",	     "Induced",
		"LowMemory",	     "Empty",
		"AllocLarge",	     "OutOfSpaceSOH",
		"OutOfSpaceLOH",     "InducedNotForced",
		"Internal",	     "InducedLowMemory",
		"InducedCompacting", "LowMemoryHost",
		"PMFullGC",	     "LowMemoryHostBlocking",
		"BGCTuningSOH",	     "BGCTuningLOH",
		"BGCStepping",	     "InducedAggressive",
	};
	return reason < ARRAY_SIZE(names) ? names[reason] : "Unknown";
}

bool gc_reason_is_allocation(uint32_t reason)
{
	return text_starts(gc_reason_name(reason), "Alloc") ||
	       text_starts(gc_reason_name(reason), "OutOfSpace");
}

bool gc_reason_is_large_object(uint32_t reason)
{
	return text_ends(gc_reason_name(reason), "Large") ||
	       strcmp(gc_reason_name(reason), "OutOfSpaceLOH") == 0;
}

bool gc_reason_is_induced(uint32_t reason)
{
	return text_starts(gc_reason_name(reason), "Induced");
}

static void sum_workers(const struct process *process, uint64_t now,
			uint64_t sum[FIRST_BLOCKED_STATE + 1])
{
	memset(sum, 0, sizeof(process->before));
	vec_each(thread, &process->workers) {
		uint64_t spent[FIRST_BLOCKED_STATE + 1];
		thread_time_so_far(*thread, now, spent);
		for (size_t i = 0; i < ARRAY_SIZE(spent); i++)
			sum[i] += spent[i];
	}
}

/*
 * The collection is done by the thread that asked for it, or with server GC by a thread for each
 * heap.
 */
static void begin_pause(struct process *process, const struct threads *threads,
			const struct record *record)
{
	const struct thread *asker = threads_find(threads, record->pid, record->tid);
	bool team = asker && thread_is_collector(asker);

	process->pause = process->background;
	process->pause.pid = record->pid;
	process->pause.tid = record->tid;
	process->pause.start = record_true_time(record);
	process->collected = false;
	process->workers.len = 0;
	if (asker && !team)
		vec_push(&process->workers, asker);
	for (size_t i = 0; team && i < threads->all.len; i++) {
		const struct thread *thread = threads->all.at[i];
		if (thread->pid == asker->pid && !thread->ended &&
		    strcmp(thread->name, asker->name) == 0)
			vec_push(&process->workers, thread);
	}
	sum_workers(process, record->time, process->before);
}

static void note_collection(struct process *process, const struct record *record)
{
	struct gc_pause *pause = &process->pause;

	process->collected = true;
	pause->number = record_number(record, "Count");
	pause->generation = MIN(record_number(record, "Depth"), GENERATIONS - 1);
	pause->reason = record_number(record, "Reason");
	pause->background = record_number(record, "Type") == TYPE_BACKGROUND;
	pause->started[pause->generation]++;
	if (pause->background)
		process->background = (struct gc_pause){ .number = pause->number,
							 .generation = pause->generation,
							 .reason = pause->reason,
							 .background = true };
}

static void end_pause(struct gc *gc, struct process *process, const struct threads *threads,
		      const struct record *record)
{
	struct gc_pause *pause = &process->pause;

	pause->end = MAX(record_true_time(record), pause->start);
	if (!process->collected && !pause->background) /* of one that began before the recording */
		*pause = (struct gc_pause){ pause->pid,		  pause->tid,
					    pause->start,	  pause->end,
					    pause->suspend_ns,	  .generation = GENERATIONS - 1,
					    .reason = UINT32_MAX, .background = true };
	if (threads->has_states) {
		pause->gc_threads = process->workers.len;
		sum_workers(process, record->time, pause->gc_thread_ns);
		for (size_t i = 0; i < ARRAY_SIZE(process->before); i++)
			pause->gc_thread_ns[i] -= MIN(process->before[i], pause->gc_thread_ns[i]);
	}
	gc->on_pause(gc->context, pause);
	pause->start = 0;
}

void gc_add(struct gc *gc, const struct threads *threads, const struct record *record)
{
	enum clr_event id = clr_event_of(record->schema);

	if (id != CLR_GC_SUSPEND_BEGIN && id != CLR_GC_SUSPEND_END && id != CLR_GC_START &&
	    id != CLR_GC_GLOBAL_HISTORY && id != CLR_GC_RESTART_BEGIN)
		return;
	struct process *process = map_intern_id(&gc->processes, record->pid, sizeof(*process));
	struct gc_pause *pause = &process->pause;
	/*
	 * Two threads can ask at once, as a GC and the tiered compiler do. One then waits for the
	 * other.
	 */
	bool ours = pause->start && (record->tid == pause->tid || process->collected);
	if (id == CLR_GC_SUSPEND_BEGIN && clr_suspends_for_gc(record_number(record, "Reason")) &&
	    !(pause->start && pause->suspend_ns == 0))
		begin_pause(process, threads, record);
	else if (id == CLR_GC_SUSPEND_END && pause->start && !pause->suspend_ns && ours)
		pause->suspend_ns = MAX(record_true_time(record), pause->start + 1) - pause->start;
	else if (id == CLR_GC_START && pause->start)
		note_collection(process, record);
	else if (id == CLR_GC_GLOBAL_HISTORY && pause->start)
		pause->budget = record_number(record, "FinalYoungestDesired") *
				record_number(record, "NumHeaps");
	else if (id == CLR_GC_RESTART_BEGIN && pause->start && (ours || pause->suspend_ns))
		end_pause(gc, process, threads, record);
}

void gc_deinit(struct gc *gc)
{
	map_each(struct process, process, &gc->processes)
		vec_free(&process->workers);
	map_clear(&gc->processes);
}
