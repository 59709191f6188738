/* event_samples.h - make samples of single records, such as CPU samples, allocations and
 * exceptions. */
#pragma once

#include "analysis/state.h"

/* Whether `schema` is that of the event that the configuration names. */
bool analysis_is_chosen_event(struct analysis *a, const struct schema *schema);
/* `sampled_ns` is the time that the record stands for, if it is a sample of the runtime's. */
void event_samples_add(struct analysis *a, const struct thread *thread, const struct record *record,
		       uint64_t sampled_ns);
