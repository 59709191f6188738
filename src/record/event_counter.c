#include "record/event_counter.h"
#include "clr/schemas.h"

/* These are in ns, as measured on one machine. docs/recording.md has the method. */
#define EVENT_COST 150
#define WALK_COST 500
#define FRAME_COST 100
/* The runtime formats the type and the message of an exception, and names the method that catches
 * it. */
#define THROW_COST 8000

static struct error *on_event(void *context, struct nettrace_event *event)
{
	struct event_counter *counter = context;
	uint64_t stack_ns = event->stack.depth ? WALK_COST + FRAME_COST * event->stack.depth : 0;

	counter->count++;
	counter->stack_ns += stack_ns;
	counter->cost_ns += EVENT_COST + stack_ns +
			    (clr_event_of(event->record.schema) == CLR_EXCEPTION ? THROW_COST : 0);
	return NULL;
}

static void on_lost(void *context, uint64_t time, uint64_t count)
{
	((struct event_counter *)context)->count += count;
}

uint64_t event_counter_feed(struct event_counter *counter, const void *bytes, size_t len)
{
	static const struct nettrace_callbacks callbacks = { .event = on_event, .lost = on_lost };

	if (counter->broken)
		return 0;
	if (!counter->reader)
		counter->reader = nettrace_reader_new(&counter->schemas, &callbacks, counter);
	counter->count = counter->cost_ns = counter->stack_ns = 0;
	/* The pipeline reads the same bytes, and reports any that are unreadable. */
	struct error *err = nettrace_reader_feed(counter->reader, bytes, len);
	counter->broken = err;
	error_free(err);
	return counter->count;
}

void event_counter_reset(struct event_counter *counter)
{
	nettrace_reader_free(counter->reader);
	schemas_deinit(&counter->schemas);
	*counter = (struct event_counter){ 0 };
}
