/*
 * file_sequence.h - files beside a path: trace.0001.nettrace, trace.0002.nettrace, ...
 *
 * The numbers go on from those of an earlier run, so that a restart overwrites nothing.
 */
#pragma once

#include "base/output.h"

struct file_sequence {
	char *stem, *extension;
	VEC(uint64_t) numbers; /* of those on disk, in order */
	uint64_t keep;	       /* 0 for all */
	char *path;	       /* of the latest that was opened */
};

/* Checks that they can be written. Call file_sequence_deinit() even if this fails. */
struct error *file_sequence_init(struct file_sequence *files, const char *path, uint64_t keep);
struct error *file_sequence_open_next(struct file_sequence *files, struct output *output);
/* Removes the oldest, down to `keep`. */
void file_sequence_prune(struct file_sequence *files);
void file_sequence_deinit(struct file_sequence *files);
