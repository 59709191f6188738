/*
 * request_throttle.h - decide how much of a process's requests to record, from the rate of events.
 *
 * Each event costs the process time, and nothing can sample requests at the source. So past the
 * limit we drop the await sites first, and then record in windows.
 */
#pragma once

#include "clr/request_events.h"

/* Set the first four members, and zero the rest. */
struct request_throttle {
	uint64_t limit; /* events a second; 0 for none */
	enum request_coverage wanted, coverage;
	uint64_t since; /* when the present measuring period, or the pause, began */

	/* The caller counts the events of the period here, by the coverage that needs them. */
	uint64_t events[COVERAGE_AWAITS + 1];
	uint64_t rate;	     /* the events a second of the last period */
	double await_factor; /* how many times as many events there were with await sites */
	uint64_t calm_since; /* since when await sites would have fitted, or 0 */
	uint64_t resumes_at; /* the end of the pause between two windows */
};

/* Returns the time at which request_throttle_update() is next due, or UINT64_MAX. */
uint64_t request_throttle_deadline(const struct request_throttle *throttle);
/* Updates `coverage`, and returns true if that has changed. */
bool request_throttle_update(struct request_throttle *throttle, uint64_t now);
/* Returns a sentence about the step down to the present coverage. The caller frees it. */
char *request_throttle_notice(const struct request_throttle *throttle, uint32_t pid);
