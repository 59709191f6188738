/* load.h - turn a trace file back into the record stream. */
#pragma once

#include <stdio.h>

#include "symbols/debug_file.h"
#include "trace/record.h"

struct load_config {
	const char *path; /* "-" for standard input */
	struct tables *tables;
	const directory_list *symbol_directories;
	struct sink *sink;
	void (*progress)(uint64_t done, uint64_t total); /* in bytes; may be NULL */
};

/* Sets `*cut` if the file ends in the middle; all its whole blocks were still delivered. */
struct error *load_trace(const struct load_config *config, bool *cut);
/* Copies the whole blocks as they are, and ends them properly. The sink is not used. */
struct error *load_copy(const struct load_config *config, FILE *out, bool *cut);
