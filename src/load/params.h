/* params.h - which trace to load, and where its records go. */
#pragma once

#include "symbols/debug_file.h"
#include "trace/record.h"

struct load_params {
	const char *path; /* "-" for standard input */
	struct tables *tables;
	const directory_list *symbol_directories;
	struct symbol_servers *symbol_servers; /* or NULL */
	/* A location for which no line is found keeps its offset, as when a trace is written again.
	 */
	bool keeps_offsets;
	struct sink *sink;
	void (*progress)(uint64_t done, uint64_t total); /* in bytes; may be NULL */
};
