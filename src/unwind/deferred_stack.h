/* deferred_stack.h - a stack copy that waits until the names of its code have arrived. */
#pragma once

#include "trace/frame.h"
#include "trace/raw_stack.h"

struct deferred_stack {
	struct raw_stack raw;
	/*
	 * The outer frames, if the stack cache already had them. The copy then ends where they
	 * begin, at the frame with `outer_ip` and `outer_sp`.
	 */
	struct stack outer;
	uint64_t outer_ip, outer_sp;
};
