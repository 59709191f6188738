/* params.h - which trace to load, and where its records go. */
#pragma once

#include "symbols/debug_file.h"
#include "trace/record.h"

struct load_params {
	const char *path; /* "-" for standard input */
	struct tables *tables;
	const directory_list *symbol_directories;
	struct sink *sink;
	void (*progress)(uint64_t done, uint64_t total); /* in bytes; may be NULL */
};
