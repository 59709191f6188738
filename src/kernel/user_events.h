/*
 * user_events.h - register the tracepoints that .NET runtimes will write to.
 *
 * A runtime would register them itself, but what it wrote before perf had opened them would be
 * gone.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* The kernel drops a longer event without a trace, and warns once, which taints it. */
#define USER_EVENT_LIMIT 8173

struct user_events {
	int fd; /* user_events_data, to be passed to runtimes */
	char *prefix;
	VEC(uint32_t *) enable_words;
};

/* Fails, saying why, if the kernel or our privileges rule user_events out. */
struct error *user_events_open(struct user_events *events);
/* Returns the tracepoint's id and its full name, which is ours alone. The caller frees the name. */
struct error *user_events_register(struct user_events *events, const char *suffix, char **name,
				   uint32_t *id);
void user_events_close(struct user_events *events);
