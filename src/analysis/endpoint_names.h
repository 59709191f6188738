/*
 * endpoint_names.h - find out what each of ASP.NET Core's generated stubs serves.
 *
 * A minimal API calls each handler through a method such as lambda_method71, and the JIT often
 * inlines the handler there. The stub's alias becomes the route of the requests in which it was
 * seen, or else the handler that it was seen to call.
 */
#pragma once

#include "analysis/view.h"

/* Set `frames`, and zero the rest. */
struct endpoint_names {
	struct frames *frames;
	VEC(uint8_t) may_be_stub; /* by function index: 0 not yet known, 1 no, 2 yes */
	struct map stubs;	  /* by function index */
};

void endpoint_names_learn(struct endpoint_names *names, const struct sample *sample);
/* Sets the aliases. Call it after the last sample. */
void endpoint_names_finish(struct endpoint_names *names);
void endpoint_names_deinit(struct endpoint_names *names);
