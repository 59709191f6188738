#include "analysis/async_stack.h"

#include "analysis/attribution.h"
#include "base/text.h"

#define LONGEST_LABEL 200

static const struct location *label_of(struct frames *frames, const struct piece *piece,
				       const char *call_text)
{
	const char *detail = piece->kind == TIME_BLOCKED ? state_name(piece->state) : call_text;
	auto_free char *text = xasprintf("[%s%s%.*s]", time_kind_name(piece->kind),
					 detail ? ": " : "", LONGEST_LABEL, detail ?: "");

	return frames_marker(frames, text);
}

/* Appends the user's frames of a thread's stack, and returns the index in `out` of the first. */
static uint32_t put_thread_frames(struct stack stack, location_list *out)
{
	uint32_t self = 0;

	for (uint32_t i = 0, end = attribution_own_depth(stack); i < end; i++) {
		const struct function *function = stack_function(stack, i);
		if (!function_is_user_code(function) ||
		    function_starts_state_machine(function, (*vec_last(out))->function))
			continue;
		if (!self && i && stack_function(stack, i - 1)->kind == MODULE_MANAGED)
			vec_push(out, stack.frames[i - 1]);
		self = self ?: out->len;
		vec_push(out, stack.frames[i]);
	}
	return self;
}

uint32_t async_stack_of(struct frames *frames, const struct request *request,
			const struct critical_path *path, const struct piece *piece,
			const char *call_text, location_list *out)
{
	const struct awaiter *awaited = path_awaited(path, piece);
	auto_free char *root = xasprintf("[%s]", request->tag.route->name);

	out->len = 0;
	vec_push(out, label_of(frames, piece, call_text));
	uint32_t self = put_thread_frames(piece->stack, out);
	if (!self && awaited)
		vec_push(out, &awaited->frame.function->anywhere);
	/* The method that made a call may have no place among the awaiters. */
	if (!self && piece->function) {
		self = out->len;
		vec_push(out, piece->location ?: &piece->function->anywhere);
	}
	bool is_first = true;
	for (const struct awaiter *at = NULL; (at = path_next_awaiter(path, piece, at));) {
		if (!at->frame.is_user_code)
			continue;
		if (!is_first || at->frame.function != (*vec_last(out))->function) {
			self = self ?: out->len;
			vec_push(out, at->location ?: &at->frame.function->anywhere);
		}
		is_first = false;
	}
	vec_push(out, frames_marker(frames, root));
	return self;
}
