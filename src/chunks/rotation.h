/* rotation.h - the sink that writes a recording as numbered traces, by size or by time. */
#pragma once

#include "chunks/chunker.h"
#include "chunks/file_sequence.h"

struct rotation {
	struct chunker chunker; /* its sink takes the records */
	struct file_sequence *files;
	uint64_t size, duration; /* the limit of each file, in bytes or in ns; the other one is 0 */
	struct output output;
	struct sink *writer;
	uint64_t finished, finished_bytes;
	void (*warn)(const char *text); /* It is called on the sink's thread. */
	bool has_warned;
};

void rotation_init(struct rotation *rotation, struct file_sequence *files, uint64_t size,
		   uint64_t duration, const struct frames *frames, void (*warn)(const char *text));
void rotation_deinit(struct rotation *rotation);
