/* otlp.h - encode profiles and spans as the bodies of OpenTelemetry's export requests. */
#pragma once

#include "analysis/analysis.h"
#include "export/labels.h"
#include "export/pprof.h"

/* The release of opentelemetry-proto that the encoders follow. Its profiles are still alpha. */
#define OTLP_VERSION "1.11.0"

/* An ExportProfilesServiceRequest under construction. A zeroed struct is empty. */
struct otlp_profiles {
	size_t sample_count;
	struct buf request, dictionary, samples;
	struct map strings, functions, locations, by_frames, stacks, attributes;
};

/* `thread` and `route` become attributes of the sample, unless they are NULL. */
void otlp_add_sample(struct otlp_profiles *profiles, struct stack stack, uint64_t weight,
		     const char *thread, const char *route);

/* Makes the samples since the last call one profile of the resource that `labels` describe. */
void otlp_end_profile(struct otlp_profiles *profiles, const label_list *labels,
		      const struct pprof_header *header, uint64_t start_utc, uint64_t duration);

/* Returns the body, which the caller frees, and empties `profiles`. */
struct buf otlp_profiles_finish(struct otlp_profiles *profiles);

/* Whether the request has failed, or has taken at least `slow`. */
static inline bool request_deserves_spans(const struct request *request, uint64_t slow)
{
	return request->finished && (request->failed || request->end - request->start >= slow);
}

/* Appends to `spans` a span for the request, and one below that for each step of its waterfall. */
void otlp_add_request(struct buf *spans, const struct trace_info *info,
		      const struct request *request, const struct critical_path *path);

/* Moves `spans` into an ExportTraceServiceRequest, as those of the resource that `labels` describe.
 */
void otlp_end_spans(struct buf *request, const label_list *labels, struct buf *spans);
