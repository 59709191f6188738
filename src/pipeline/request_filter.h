/*
 * request_filter.h - prepare the events of --profile requests before any sink sees them.
 *
 * It drops the events that nothing reads, takes out what may be secret, and gives each await site
 * its method.
 */
#pragma once

#include "pipeline/reorder.h"

/* Returns false if the record is to be dropped. It may change the payload and the addresses. */
bool request_filter_apply(struct pipeline *p, struct pending_record *pending);
