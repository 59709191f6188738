/* open_output.h - open the output that the user named, and wait for the reader of a FIFO. */
#pragma once

#include "base/output.h"

/*
 * Like output_open(), but for a FIFO without a reader, it says so and waits for one. It gives up
 * once `stop_fd` is readable. Pass -1 if signals are not blocked.
 */
struct error *open_output(struct output *output, const char *path, bool binary, int stop_fd);
