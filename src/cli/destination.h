/* destination.h - where a recording goes: a file or pipe, rotating files, or a flight recorder. */
#pragma once

#include "chunks/flight_recorder.h"
#include "chunks/rotation.h"
#include "cli/job.h"
#include "config/record_config.h"

/* Rows for a table of options. */
#define CHUNK_OPTIONS                                                                     \
	{ .help = "Leaving it running" },                                                 \
		{ .name = "rotate",                                                       \
		  .value = "SIZE|TIME",                                                   \
		  .help = "Begin a new numbered file after this much: 100MB, 10m" },      \
		{ .name = "flight-recorder",                                              \
		  .value = "TIME",                                                        \
		  .help = "Keep only this much, and write it on SIGUSR1 or a trigger" },  \
		{ .name = "trigger",                                                      \
		  .value = "TRIGGER",                                                     \
		  .help = "gc-pause=TIME, lock-wait=TIME, exception=TYPE, exit, ..." },   \
		{ .name = "trigger-interval",                                             \
		  .value = "TIME",                                                        \
		  .help = "After a trigger, ignore others for this long (default: 1m)" }, \
	{                                                                                 \
		.name = "keep", .value = "N",                                             \
		.help = "Remove the oldest numbered files, down to this many"             \
	}

/*
 * The caller sets `format`, `has_runtime_samples` and `has_default_name`, and zeroes the other
 * members. destination_parse() and destination_open() fill those in.
 */
struct destination {
	const struct report_kind *format; /* NULL for NetTrace */
	bool has_runtime_samples;
	/* The path is NAME_DATE_TIME.EXT, so a file that has it belongs to another recording. */
	bool has_default_name;
	uint64_t rotation_size, rotation_time, window, trigger_interval, keep;
	struct triggers triggers;

	struct sink *sink;
	char *name; /* how messages refer to the destination */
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
/* Returns NAME_DATE_TIME.EXTENSION. The caller frees it. */
char *destination_default_path(const char *name, const char *extension);

/* Opens the output. A wait for the reader of a FIFO ends once `stop_fd` is readable. */
struct error *destination_open(struct destination *d, const char *path, bool ends_with_target,
			       int stop_fd, struct tables *tables);
/* Returns the bytes that have been written or are held in memory. Call it on the sink's thread. */
uint64_t destination_size(const struct destination *d);
/*
 * Completes the output. `err` is the recording's error, or NULL. Returns `err` if there is one, and
 * otherwise any error from completing the output.
 */
struct error *destination_finish(struct destination *d, struct error *err);
void destination_print_result(const struct destination *d);
void destination_deinit(struct destination *d);
