/*
 * user_events.h - register the tracepoints that .NET runtimes will write to.
 *
 * A runtime would register them itself, but the events that it wrote before perf had opened the
 * tracepoints would be lost.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define USER_EVENTS_WARNING                                                                     \
	"user_events drops any event over 8 KB without counting it, and the kernel then warns " \
	"and is tainted."

struct user_events {
	int fd; /* user_events_data, to be passed to runtimes */
	char *prefix;
	VEC(uint32_t *) enable_words;
};

/* Fails, saying why, if the kernel or our privileges rule user_events out. */
struct error *user_events_open(struct user_events *events, bool unique_names);
/* Returns the tracepoint's id and its full name. The caller frees the name. */
struct error *user_events_register(struct user_events *events, const char *suffix, char **name,
				   uint32_t *id);
void user_events_close(struct user_events *events);
