/* pprof.h - encode weighted stacks as a gzipped profile.proto, sample by sample. */
#pragma once

#include "analysis/view.h"
#include "trace/frame.h"

struct pprof_type {
	const char *name, *unit;
};

struct pprof_header {
	struct pprof_type count; /* left out if it has no name */
	struct pprof_type weight, period_type;
	uint64_t period;
	const char *comment; /* or NULL */
};

struct pprof {
	size_t samples;
	/* The compressed output; the caller frees it, and may empty it at any time. */
	struct buf file;

	struct z_stream_s *stream;
	struct buf bytes, part, message;
	struct map strings, functions, locations;
	bool has_counts;
};

void pprof_begin(struct pprof *pprof, const struct pprof_header *header);
/* Adds one sample. `thread` and `route` become its labels of those names, unless they are NULL. */
void pprof_add(struct pprof *pprof, struct stack stack, uint64_t count, uint64_t weight,
	       const char *thread, const char *route);
/* Returns the size of the profile so far, before compression. */
size_t pprof_size(const struct pprof *pprof);
/* Completes `file`, and frees all other members. */
void pprof_end(struct pprof *pprof, uint64_t start_utc, uint64_t duration);

struct pprof_type pprof_type_of(enum view view);
