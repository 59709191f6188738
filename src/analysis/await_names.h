/*
 * await_names.h - choose the frame that stands for an await site.
 *
 * Several types can have a state machine of one name, as every handler of a mediator has. Then the
 * right one is the only one that the stacks of the request's route have shown. Failing that, the
 * frame is a label that says so.
 */
#pragma once

#include "model/request.h"

/* Set `frames`, and zero the rest. */
struct await_names {
	struct frames *frames;
	struct map seen;       /* the pairs of a route and an async method */
	VEC(uint8_t) is_async; /* by function index: 0 not yet known, 1 no, 2 yes */
};

struct await_frame {
	const struct function *function;
	bool is_user_code;
};

/* Notes the async methods in a stack of a request of `route`. */
void await_names_learn(struct await_names *names, const struct route *route, struct stack stack);
struct await_frame await_names_frame(struct await_names *names, const struct route *route,
				     const struct await_site *site);
void await_names_deinit(struct await_names *names);
