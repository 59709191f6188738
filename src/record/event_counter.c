#include "record/event_counter.h"

static struct error *on_event(void *context, struct nettrace_event *event)
{
	((struct event_counter *)context)->count++;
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
	counter->count = 0;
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
