/* request_findings.h - the findings about what requests await: calls, queries and other tasks. */
#pragma once

#include "analysis/finding_writer.h"

/* With `pool_is_short`, threads were lacking at times, which delays the end of any await. */
void request_findings_write(struct finding_writer *writer, bool pool_is_short);
/*
 * Whether `ns` of the time of `route` is worth a finding: it is a fair share, and at least `each`
 * for each request.
 */
bool request_time_matters(const struct analysis *analysis, const struct route *route, uint64_t ns,
			  uint64_t each);
/* Appends " That is 40% of the time of GET /x.", or nothing for a NULL route. */
void finding_put_share(struct finding_writer *writer, const struct route *route, uint64_t ns);
