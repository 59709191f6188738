#include "analysis/runtime_sampler.h"

#include "base/clock.h"
#include "base/text.h"
#include "clr/events.h"

/* After a longer gap, the sampler has more likely found no managed thread than been held up. */
#define LONGEST_ROUND SECOND

/* The starts of the names of the library's P/Invokes that do little but wait. */
static const struct {
	enum state state;
	const char *name;
} blocking_calls[] = {
	{ STATE_IO, "Interop.Sys.Read(" },	   { STATE_IO, "Interop.Sys.ReadStdin" },
	{ STATE_IO, "Interop.Sys.ReadFrom" },	   { STATE_IO, "Interop.Sys.Poll" },
	{ STATE_IO, "Interop.Sys.Select" },	   { STATE_IO, "Interop.Sys.FSync" },
	{ STATE_LOCK, "Interop.Sys.FLock" },	   { STATE_WAIT, "Interop.Sys.Wait" },
	{ STATE_IO, "Interop.Kernel32.ReadFile" }, { STATE_IO, "Interop.Kernel32.ReadConsole" },
};

uint64_t runtime_sampler_weigh(struct runtime_sampler *sampler, const struct thread *thread,
			       uint64_t time, uint64_t interval)
{
	if (!thread)
		return interval;
	struct sampler_round *round = vec_slot(&sampler->rounds, thread->process->index);
	uint64_t *last_round = vec_slot(&sampler->last_rounds, thread->index);

	/* A round samples each thread once, so a thread that comes again begins the next. */
	if (!round->start || *last_round == round->number) {
		bool is_known = round->start && time - round->start <= LONGEST_ROUND;
		*round = (struct sampler_round){ .number = round->number + 1,
						 .start = time,
						 .length = is_known ? time - round->start :
								      interval };
	}
	*last_round = round->number;
	return round->length;
}

void runtime_sampler_note_loss(struct runtime_sampler *sampler)
{
	vec_each(round, &sampler->rounds)
		round->start = 0;
}

/* Returns why a thread waits if the innermost method that is no stub is a blocking call. */
static enum state state_in_native_code(struct stack stack)
{
	for (uint32_t i = 0; i < stack.depth; i++) {
		const char *name = stack_function(stack, i)->name ?: "";
		if (text_starts(name, "IL_STUB_") || strstr(name, "g____PInvoke|"))
			continue;
		for (size_t n = 0; n < ARRAY_SIZE(blocking_calls); n++) {
			if (text_starts(name, blocking_calls[n].name))
				return blocking_calls[n].state;
		}
		/* A running thread that the sampler stops at a GC poll leaves managed code there.
		 */
		return text_starts(name, "System.Threading.Thread.") && strstr(name, "PollGC") ?
			       STATE_RUNNING :
			       STATE_UNKNOWN;
	}
	return STATE_UNKNOWN;
}

enum state runtime_sampler_state(const struct record *sample, const struct stack_reason *from_stack)
{
	if (clr_sample_is_managed(sample))
		return STATE_RUNNING;
	return from_stack->explicit ? from_stack->reason : state_in_native_code(sample->stack);
}

void runtime_sampler_deinit(struct runtime_sampler *sampler)
{
	vec_free(&sampler->rounds);
	vec_free(&sampler->last_rounds);
}
