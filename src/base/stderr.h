/*
 * stderr.h - write messages to stderr in order, without waiting for its reader during a recording.
 *
 * A terminal that is stopped, or a pipe that is full, blocks a write for any length of time.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Writes or queues one message. Safe on any thread. */
void stderr_printf(const char *format, ...) printf_like(1);

/*
 * Starts a thread that writes the messages, so that stderr_printf() only queues them. The queue
 * holds 16 MiB; a message takes the place of those that do not fit, and counts them.
 */
struct error *stderr_start_queueing(void);
/*
 * Ends the queueing, and does not wait. The next stderr_printf(), or else exit(), waits until the
 * queue has been written.
 */
void stderr_stop_queueing(void);
/* Returns true if a message is still to be written. */
bool stderr_is_behind(void);
