/* Add up the samples that findings.c draws its conclusions from. */
#include "analysis/attribution.h"
#include "analysis/findings.h"
#include "base/text.h"

#define POOL_SEMAPHORE "System.Threading.LowLevelLifoSemaphore."

/*
 * Returns the function that a finding blames for a CPU sample. It skips kernel frames, because the
 * author of a process without managed code cannot change those.
 */
static const struct function *charged_cpu_function(struct stack stack)
{
	uint32_t i = attribution_user_frame(stack);

	while (i + 1 < stack.depth && stack_function(stack, i)->kind == MODULE_KERNEL)
		i++;
	return stack_function(stack, i);
}

/* Whether `function` is one function, and not a label or all the unnamed code of a module. */
static bool is_identified(const struct function *function)
{
	return function->kind != MODULE_MARKER && (function->name || function->offset);
}

/* Whether a function of `stack`, from `first` to before `end`, has a name that starts with `text`.
 */
static bool has_frame(struct stack stack, uint32_t first, uint32_t end, const char *text)
{
	for (uint32_t i = first; i < end; i++) {
		if (text_starts(stack_function(stack, i)->name ?: "", text))
			return true;
	}
	return false;
}

/* A thread has no name in the traces of other tools, but its stack shows the pool's loop. */
static bool is_on_pool_thread(const struct sample *sample)
{
	const char *name = sample->thread ? sample->thread->name : "";

	return text_starts(name, ".NET TP Worker") || text_starts(name, ".NET ThreadPool") ||
	       (!*name && has_frame(sample->stack, sample->self, sample->stack.depth,
				    "System.Threading.ThreadPoolWorkQueue.Dispatch"));
}

static void add_cpu(struct findings *f, const struct sample *sample)
{
	struct stack stack = sample->stack;
	const struct function *function = charged_cpu_function(stack);

	/* The thread may have been waiting in native code, so the sample is no evidence of work. */
	if (sample->state == STATE_UNKNOWN)
		return;
	f->cpu_ns += sample->weight;
	f->request_cpu_ns += sample->request ? sample->weight : 0;
	/* The findings about the GC have this time. */
	if (sample->request && sample->in_pause)
		return;
	if (!function_is_user_code(function) &&
	    has_frame(stack, 0, stack.depth, POOL_SEMAPHORE "Wait")) {
		/* Below WaitForSignal, the thread has stopped spinning, and parks or wakes. */
		if (!has_frame(stack, 0, stack.depth, POOL_SEMAPHORE "WaitForSignal"))
			f->spinning_ns += sample->weight;
	} else if (runtime_work_of(stack, "") == WORK_JIT) {
		f->compiling_ns += sample->weight;
		f->request_compiling_ns += sample->request ? sample->weight : 0;
	} else if (is_identified(function) && !text_starts(function->name ?: "", POOL_SEMAPHORE)) {
		function_totals_add(&f->cpu, function, sample);
	}
}

static void add_blocked(struct findings *f, const struct sample *sample,
			const struct function *function)
{
	if ((sample->state == STATE_SLEEP || sample->state == STATE_WAIT ||
	     sample->state == STATE_IO) &&
	    !(sample->in_library && sample->in_runtime) && function_is_user_code(function) &&
	    is_on_pool_thread(sample))
		function_totals_add(sample->for_task ? &f->task_waits : &f->pool_waits, function,
				    sample);
}

static void add_lock_wait(struct findings *f, const struct sample *sample,
			  const struct function *function)
{
	/* The runtime holds EventSource's lock for a moment when a session starts or stops. */
	if (sample->length_unknown || !function_is_user_code(function) ||
	    has_frame(sample->stack, 0, sample->self, "System.Diagnostics.Tracing."))
		return;
	function_totals_add(sample->in_library ? &f->library_locks : &f->locks, function, sample);
}

void findings_add(struct findings *f, const struct sample *sample)
{
	if (sample->view == VIEW_CPU)
		cpu_split_add(&f->split, sample);
	/* These threads work for the recording. */
	if (sample->thread && thread_serves_tracing(sample->thread))
		return;
	const struct function *function = sample_self_function(sample);
	if (sample->thread && (sample->view == VIEW_CPU || sample->view == VIEW_BLOCKED)) {
		const struct location *place =
			sample->stack.frames[sample->view == VIEW_CPU ?
						     attribution_user_frame(sample->stack) :
						     sample->self];

		votes_add(vec_slot(&f->places, sample->thread->index),
			  function_is_user_code(place->function) ? location_by_line(place) : NULL,
			  sample->weight);
	}
	switch (sample->view) {
	case VIEW_CPU:
		add_cpu(f, sample);
		break;
	case VIEW_BLOCKED:
		add_blocked(f, sample, function);
		break;
	case VIEW_LOCKS:
		add_lock_wait(f, sample, function);
		break;
	case VIEW_ALLOC:
		function_totals_add(&f->allocators, function, sample);
		function_totals_add(&f->allocated_types, stack_function(sample->stack, 0), sample);
		break;
	case VIEW_EXCEPTIONS:
		function_totals_add(&f->throwers, function, sample);
		function_totals_add(&f->thrown_types, stack_function(sample->stack, 0), sample);
		break;
	case VIEW_GC_TRIGGERS:
		function_totals_add(sample->state == STATE_GC ? &f->gc_triggers : &f->gc_inducers,
				    function, sample);
		break;
	case VIEW_LIVE_HEAP:
		function_totals_add(&f->survivors, function, sample);
		break;
	case VIEW_STATES:
		f->states[sample->state] += sample->weight;
		break;
	default:
		break;
	}
}
