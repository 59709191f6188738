/*
 * flight_recorder.h - the sink that keeps only the recent past, and writes it when something
 * happens.
 *
 * The past is a series of small traces in memory, of which the oldest are dropped. A thread of its
 * own joins them into a file, so the recording goes on meanwhile.
 */
#pragma once

#include "analysis/triggers.h"
#include "chunks/file_sequence.h"

struct flight_recorder_config {
	uint64_t window;
	uint64_t rest; /* from one trigger that is obeyed to the next */
	struct triggers *triggers;
	bool ends_with_target; /* so that an exit just before the end is the target's */
	struct file_sequence *files;
	const struct frames *frames;
	/* These are called on other threads. */
	void (*tell)(const char *text);
	void (*warn)(const char *text);
};

struct flight_recorder_totals {
	uint64_t written, ignored, failed;
};

struct sink *flight_recorder_new(const struct flight_recorder_config *config);
/* Asks for a trace up to a little after now. Safe on any thread. */
void flight_recorder_request(struct sink *sink);
/* The bytes that it holds. */
uint64_t flight_recorder_size(const struct sink *sink);
/* After the last record. Waits for the last trace to be written. */
struct flight_recorder_totals flight_recorder_finish(struct sink *sink);
void flight_recorder_free(struct sink *sink);
