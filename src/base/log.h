/*
 * log.h - the log that --debug turns on, by subsystem. It goes to stderr, a whole line at a time.
 *
 * It is for studying dntrace itself, so its wording may change. Never log a credential or an
 * event's payload.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum log_subsystem {
	DEBUG_ATTACH,	/* finding runtimes, and starting and stopping their sessions */
	DEBUG_IPC,	/* each command to a runtime, and its reply */
	DEBUG_PERF,	/* perf events, and what their rings lose */
	DEBUG_SYMBOLS,	/* the files that code is named from */
	DEBUG_UNWIND,	/* each stack that is cut */
	DEBUG_PIPELINE, /* processes, streams, and the backlog at each flush */
	DEBUG_UPLOAD,	/* each profile that the agent delivers */
	DEBUG_SUBSYSTEMS,
};

/* A bit for each subsystem. Only log_enable() sets it, before any thread starts. */
extern unsigned log_subsystems;

/* Turns on the subsystems in `list`, which has their names, or "all", separated by commas. */
struct error *log_enable(const char *list);
/* Writes one line, with control characters escaped. It preserves errno. */
void log_write(enum log_subsystem subsystem, const char *format, ...) printf_like(2);

static inline bool log_is_on(enum log_subsystem subsystem)
{
	return __builtin_expect(log_subsystems >> subsystem & 1, 0);
}

/* The arguments are evaluated only if the subsystem is on. */
#define log_debug(subsystem, ...) \
	(log_is_on(subsystem) ? log_write(subsystem, __VA_ARGS__) : (void)0)

/* Logs "WHAT: " and the text of `err`, unless that is NULL. Returns `err`. */
struct error *log_failure(enum log_subsystem subsystem, struct error *err, const char *format, ...)
	printf_like(3);
