/*
 * file_sequence.h - numbered files made from one path: trace.0001.nettrace, trace.0002.nettrace.
 *
 * The numbers continue from those of an earlier run, so that a restart overwrites nothing. Each
 * file is new: a number whose name is taken, as by a link, is skipped.
 */
#pragma once

#include "base/output.h"

struct file_sequence {
	char *stem, *extension;
	VEC(uint64_t) numbers; /* the numbers of the files on disk, in order */
	uint64_t keep;	       /* how many files to keep; 0 for all */
	char *path;	       /* the file that was opened last */
};

/*
 * Checks that a new file can be written. With `continues`, the files of earlier runs join the
 * sequence, and so they can be pruned. Call file_sequence_deinit() even if this fails.
 */
struct error *file_sequence_init(struct file_sequence *files, const char *path, uint64_t keep,
				 bool continues);
struct error *file_sequence_open_next(struct file_sequence *files, struct output *output);
/* Removes the oldest files, until `keep` are left. */
void file_sequence_prune(struct file_sequence *files);
void file_sequence_deinit(struct file_sequence *files);
