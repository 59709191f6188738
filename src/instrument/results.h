/* results.h - what the probes have counted, by method. */
#pragma once

#include "analysis/histogram.h"
#include "instrument/method_pattern.h"
#include "instrument/shared_memory.h"

struct method_result {
	char *assembly, *name; /* The name has the parameters' types. */
	char *refusal;	       /* why it has no probes, or NULL */
	bool returns_early; /* Only the time until it returns a task or an iterator is measured. */
	struct histogram durations; /* of the calls that have ended */
	uint64_t exceptions, unfinished, slow_calls;
};

struct probe_results {
	VEC(struct method_result) methods; /* by falling total time */
	size_t probed, refused, called;
	uint64_t left_out; /* the methods past MAX_PROBED_METHODS */
	uint64_t slow_calls, unreported_slow_calls;
	uint32_t processes, missed_inliners;
	char *failure; /* an error that concerns all methods, or NULL */
};

/*
 * Reads the memory, which is also open as `fd`. The same method in several processes becomes one
 * result. It sets `has_matched` in the patterns.
 */
void probe_results_read(const struct probes_memory *memory, int fd, method_pattern_list *patterns,
			struct probe_results *ret);
void probe_results_deinit(struct probe_results *results);
