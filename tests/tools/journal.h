/*
 * journal.h - the pipeline's input, saved in a directory by capture.c and fed back by replay.c.
 *
 *   messages      the pipeline's parameters, and then each message of its queue
 *   files/PATH    what the pipeline got when it first opened PATH, under /proc or /sys
 *   listings/PATH an empty file for each entry that the directory PATH had when it was first listed
 *
 * The file for /proc/PID/mem has the address, the length and the bytes of each read. The programs
 * and libraries of the target are not saved, so a replay knows managed code only from the runtime's
 * events and memory, and native code only by its file's name.
 *
 * Numbers are stored one by one, so a journal outlasts changes to the layout of the structs.
 */
#pragma once

#include "pipeline/params.h"

/* It writes to `out` if `is_writing`, and otherwise reads from `in`. */
struct journal {
	bool is_writing;
	struct buf out;
	struct cursor in;
	struct map sources; /* those that the messages which it has read point to */
};

void journal_transfer_params(struct journal *journal, struct pipeline_params *params);
void journal_write(struct journal *journal, const struct message *message);
/* Returns NULL at the end. */
struct message *journal_read(struct journal *journal);
/* Whether `path` says something about the target or its machine, as opposed to dntrace itself. */
bool journal_covers(const char *path);
