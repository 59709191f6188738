#include "record/budget.h"

#include "base/clock.h"

/* A runtime sends its events every 100 ms, so a period has to span two of those times. */
#define PERIOD (210 * MILLISECOND)
#define WINDOW (4 * MILLISECOND)
/* A runtime goes on preparing the events for up to this long after a window. */
#define AFTER_WINDOW (100 * MILLISECOND)
/* A report of the runtime's counters has more events than this. */
#define ONE_REPORT 15
#define CALM_TIME (6 * SECOND)
/* A burst, such as the JIT's at the start, is over before so many periods have passed. */
#define LASTING_PERIODS 3

/* Preparing the events takes half the time of a process that only throws. */
static uint64_t pause_length(const struct budget *b)
{
	return (uint64_t)MIN((double)AFTER_WINDOW / 2 / b->limit, 30.0 * SECOND);
}

uint64_t budget_deadline(const struct budget *b)
{
	if (b->limit <= 0)
		return UINT64_MAX;
	return MIN(b->since + PERIOD,
		   b->exceptions == EXCEPTIONS_WINDOW ? b->step_since + WINDOW : UINT64_MAX);
}

static void step_to(struct budget *b, enum exception_step step, uint64_t now)
{
	b->exceptions = step;
	b->step_since = now;
	b->exception_ns = 0;
	b->counter_events = 0;
}

/* These steps depend on time and on what has arrived, and not on a period's cost. */
static void follow_windows(struct budget *b, uint64_t now, bool is_sending)
{
	if (b->exceptions == EXCEPTIONS_AWAIT_COUNTER && b->counter_events >= ONE_REPORT)
		step_to(b, EXCEPTIONS_PAUSED, now);
	else if (b->exceptions == EXCEPTIONS_PAUSED && !is_sending &&
		 now - b->step_since >= pause_length(b))
		step_to(b, EXCEPTIONS_WINDOW, now);
	else if (b->exceptions == EXCEPTIONS_WINDOW && now - b->step_since >= WINDOW)
		b->exceptions = EXCEPTIONS_WINDOW_ENDED;
	else if (b->exceptions == EXCEPTIONS_WINDOW_ENDED && !is_sending)
		step_to(b,
			(double)b->exception_ns > b->limit * WINDOW / 2 ? EXCEPTIONS_PAUSED :
									  EXCEPTIONS_ON_TRIAL,
			now);
}

static void judge_exceptions(struct budget *b, uint64_t now, bool is_over)
{
	if (b->exceptions == EXCEPTIONS_WHOLE && is_over)
		step_to(b, EXCEPTIONS_AWAIT_COUNTER, now);
	else if (b->exceptions == EXCEPTIONS_ON_TRIAL && is_over)
		step_to(b, EXCEPTIONS_PAUSED, now);
	else if (b->exceptions == EXCEPTIONS_ON_TRIAL && now - b->step_since >= CALM_TIME)
		step_to(b, EXCEPTIONS_WHOLE, now);
}

static void judge_stacks(struct budget *b, uint64_t now, double allowed, bool is_lasting)
{
	if (!b->drops_stacks && is_lasting && (double)b->stack_ns > allowed / 2) {
		b->drops_stacks = true;
		b->stack_ns_for_each = (double)b->stack_ns / (double)MAX(b->stream_events, 1);
		b->periods_over = 0;
	}
	if (!b->drops_stacks || b->stack_ns ||
	    (double)b->thinned_events * b->stack_ns_for_each > allowed / 4)
		b->stacks_calm_since = now;
	b->drops_stacks &= now - b->stacks_calm_since < CALM_TIME;
}

void budget_update(struct budget *b, uint64_t now, uint64_t cpu_ns, bool is_sending)
{
	if (b->limit <= 0)
		return;
	follow_windows(b, now, is_sending);
	if (now - b->since < PERIOD)
		return;

	double base = (double)MAX(now - b->since, cpu_ns - MIN(cpu_ns, b->cpu_ns ?: cpu_ns)),
	       allowed = b->limit * base;
	bool is_in_window =
		b->exceptions == EXCEPTIONS_WINDOW || b->exceptions == EXCEPTIONS_WINDOW_ENDED;
	bool lacks_counter =
		b->exceptions == EXCEPTIONS_AWAIT_COUNTER && now - b->step_since > CALM_TIME;
	double unavoidable = (double)(b->other_ns + (lacks_counter ? b->exception_ns : 0));

	b->periods_over = unavoidable > allowed ? b->periods_over + 1 : 0;
	if (b->may_pause_exceptions)
		judge_exceptions(b, now, (double)b->exception_ns > allowed);
	if (b->may_drop_stacks)
		judge_stacks(b, now, allowed, b->periods_over >= LASTING_PERIODS - 1);
	if (b->periods_over >= LASTING_PERIODS)
		b->excess = unavoidable / base;
	b->since = now;
	b->cpu_ns = cpu_ns;
	b->exception_ns = is_in_window ? b->exception_ns : 0;
	b->other_ns = b->stack_ns = b->thinned_events = b->stream_events = 0;
}
