/* clock.h - time in nanoseconds. Everything runs on CLOCK_MONOTONIC, as the .NET runtime does. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/error.h"

#define MICROSECOND 1000UL
#define MILLISECOND 1000000UL
#define SECOND 1000000000UL

/* Returns the clock's time, or 0 if there is no such clock. */
static inline uint64_t clock_read(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

static inline uint64_t clock_now(void)
{
	return clock_read(CLOCK_MONOTONIC);
}

/* Returns the timeout, in milliseconds, that makes poll() wait until `deadline`. */
static inline int clock_timeout(uint64_t deadline)
{
	uint64_t now = clock_now();
	return deadline > now ? (int)MIN((deadline - now) / MILLISECOND + 1, INT32_MAX) : 0;
}

/* Accepts units (30s, 1.5m, 1h30m) and .NET's forms (hh:mm:ss, dd:hh:mm:ss, d.hh:mm:ss, hh:mm). */
struct error *duration_parse(const char *text, uint64_t *ret);
