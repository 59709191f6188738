/* pprof.h - encode weighted stacks as a gzipped profile.proto, sample by sample. */
#pragma once

#include "trace/frame.h"

struct pprof_type {
	const char *name, *unit;
};

struct pprof_header {
	struct pprof_type count; /* left out if it has no name */
	struct pprof_type weight, period_type;
	uint64_t period, start_utc, duration;
	const char *comment; /* or NULL */
};

/* `bytes.len` is its size so far, before compression. */
struct pprof {
	struct buf bytes, part, message;
	struct map strings, frames;
	bool has_counts;
	size_t samples;
};

void pprof_begin(struct pprof *pprof, const struct pprof_header *header);
/* `thread` becomes a label, unless it is NULL. */
void pprof_add(struct pprof *pprof, struct stack stack, uint64_t count, uint64_t weight,
	       const char *thread);
/* Appends the file to `out`, and frees the rest. */
void pprof_end(struct pprof *pprof, struct buf *out);
