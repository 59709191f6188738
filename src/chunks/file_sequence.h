/*
 * file_sequence.h - files beside a path: trace.0001.nettrace, trace.0002.nettrace, ...
 *
 * The numbers go on from those of an earlier run, so that a restart overwrites nothing.
 */
#pragma once

#include "base/output.h"

struct numbered_files {
	char *stem, *extension;
	VEC(uint64_t) numbers; /* of those on disk, in order */
	uint64_t keep;	       /* 0 for all */
	char *path;	       /* of the latest that was opened */
};

/* Checks that they can be written. Call numbered_deinit() even if this fails. */
struct error *numbered_init(struct numbered_files *files, const char *path, uint64_t keep);
struct error *numbered_open_next(struct numbered_files *files, struct output *output);
/* Removes the oldest, down to `keep`. */
void numbered_prune(struct numbered_files *files);
void numbered_deinit(struct numbered_files *files);
