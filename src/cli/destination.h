/* destination.h - where a recording goes. */
#pragma once

#include "cli/job.h"

struct destination {
	struct sink *sink;
	const char *path;
	struct output output;
	struct job_request request; /* without a kind for NetTrace */
	struct job job;
};

/* `format` is NULL for NetTrace. Call destination_close() unless this fails. */
struct error *destination_open(struct destination *d, const char *path,
			       const struct report_kind *format, bool sample_profiler,
			       struct tables *tables);
/* The bytes written so far. Call it on the sink's thread. */
uint64_t destination_size(const struct destination *d);
/* `err` is how the recording ended. It is returned, or else any failure of the ending. */
struct error *destination_finish(struct destination *d, struct error *err);
void destination_print_result(const struct destination *d);
void destination_close(struct destination *d);
