/* A record from a ring buffer, as each kind of source would have it. */
#include "fuzz.h"
#include "kernel/perf_source.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	kernel_event_id(cursor_over(data, size));
	for (unsigned kind = 0; kind < 8; kind++) {
		const struct perf_source source = { .type = kind & 1 ? PERF_TYPE_TRACEPOINT :
								       PERF_TYPE_SOFTWARE,
						    .frequency = kind & 2,
						    .stacks = kind & 4 };
		struct kernel_event event;
		if (!kernel_event_parse(cursor_over(data, size), &source, &event))
			continue;
		auto_free void *storage = xmalloc(kernel_event_extent(&event));
		kernel_event_move(&event, storage);
		if (event.type != KERNEL_SAMPLE && event.data.len &&
		    strlen((const char *)event.data.data) >= size)
			abort();
	}
	return 0;
}
