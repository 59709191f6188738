/* Records from a user_events tracepoint, each after its length. The first may describe the next. */
#include "clr/schemas.h"
#include "diagnostics/user_event.h"
#include "fuzz.h"
#include "trace/values.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct user_event_decoder decoder = { 0 };
	struct schemas schemas = { 0 };
	auto_vec struct buf text = { 0 };

	for (struct cursor c = cursor_over(data, size); cursor_left(&c);) {
		size_t len = cursor_u16(&c);
		struct cursor raw = cursor_split(&c, MIN(len, cursor_left(&c)));
		/* A copy of its own, so that reading past its end is noticed. */
		auto_free void *copy = memcpy(xmalloc(raw.len), raw.data, raw.len);
		struct record record = { .payload = copy, .size = raw.len };
		text.len = 0;
		if (user_event_decode(&decoder, &schemas, size % 2 ? CLR_PROVIDER : "Lab", &record))
			record_put_fields(&record, &text);
	}
	user_event_decoder_deinit(&decoder);
	schemas_deinit(&schemas);
	return 0;
}
