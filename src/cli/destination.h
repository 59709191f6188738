/*
 * destination.h - where a recording goes: one file or pipe, rotating files, or a flight recorder.
 */
#pragma once

#include "chunks/flight_recorder.h"
#include "chunks/rotation.h"
#include "cli/job.h"
#include "config/record_config.h"

/* Rows for a table of options. */
#define CHUNK_OPTIONS                                                                 \
	{ .help = "Leaving it running" },                                             \
		{ "rotate", 0, "SIZE|TIME",                                           \
		  "Begin a new numbered file after this much: 100MB, 10m" },          \
		{ "flight-recorder", 0, "TIME",                                       \
		  "Keep only this much, and write it on SIGUSR1 or a trigger" },      \
		{ "trigger", 0, "TRIGGER",                                            \
		  "gc-pause=TIME, lock-wait=TIME, exception=TYPE, exit, ..." },       \
		{ "trigger-interval", 0, "TIME",                                      \
		  "Obey one trigger in this time at most (default: 1m)" },            \
	{                                                                             \
		"keep", 0, "N", "Remove the oldest numbered files, down to this many" \
	}

/* Start it zeroed but for the first two members. */
struct destination {
	const struct report_kind *format; /* NULL for NetTrace */
	bool has_runtime_samples;
	uint64_t rotation_size, rotation_time, window, rest, keep;
	struct triggers triggers;

	struct sink *sink;
	char *name; /* for messages */
	struct output output;
	struct job_request request;
	struct job job;
	struct file_sequence files;
	struct rotation rotation;
	struct flight_recorder_totals totals;
};

/* Reads CHUNK_OPTIONS, and adds to `config` the events that the triggers need. */
struct error *destination_parse(struct destination *d, const struct arguments *arguments,
				struct record_config *config);
struct error *destination_open(struct destination *d, const char *path, bool ends_with_target,
			       struct tables *tables);
/* The bytes written or held so far. Call it on the sink's thread. */
uint64_t destination_size(const struct destination *d);
/* `err` is how the recording ended. It is returned, or else any failure of the ending. */
struct error *destination_finish(struct destination *d, struct error *err);
void destination_print_result(const struct destination *d);
void destination_deinit(struct destination *d);
