/* deferred_stack.h - a stack copy that waits until the names of its code have arrived. */
#pragma once

#include "trace/frame.h"
#include "trace/raw_stack.h"

struct deferred_stack {
	struct raw_stack raw;
	/* If its outer frames are known already, the copy ends where they begin. */
	struct stack outer;
	uint64_t outer_ip, outer_sp;
};
