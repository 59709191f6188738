/*
 * flight_recorder.h - the sink that keeps only the recent past, and writes it on a trigger.
 *
 * The past is a list of chunks in memory, of which the oldest are dropped. A separate thread joins
 * them into a file, so the recording goes on meanwhile.
 */
#pragma once

#include "analysis/triggers.h"
#include "chunks/file_sequence.h"

struct flight_recorder_config {
	uint64_t window;	   /* how much of the past to keep, in ns */
	uint64_t trigger_interval; /* the least time between two triggers that write a trace */
	struct triggers *triggers;
	/* The recording ends with its target, so an exit just before the end is the target's. */
	bool ends_with_target;
	struct file_sequence *files;
	const struct frames *frames;
	/* These print a message or a warning. They are called on other threads. */
	void (*info)(const char *text);
	void (*warn)(const char *text);
};

struct flight_recorder_totals {
	uint64_t written, ignored, failed;
};

struct sink *flight_recorder_new(const struct flight_recorder_config *config);
/* Requests a trace that ends a little after now. Any thread can call it. `why` is a constant
 * clause. */
void flight_recorder_request(struct sink *sink, const char *why);
/* Returns the bytes of trace that the flight recorder holds in memory. */
uint64_t flight_recorder_size(const struct sink *sink);
/* Writes any pending trace, waits for it, and returns the totals. Call it after the last record. */
struct flight_recorder_totals flight_recorder_finish(struct sink *sink);
void flight_recorder_free(struct sink *sink);
