/* process_table.h - the .NET processes with their CPU time and memory, for `dntrace top`. */
#pragma once

#include "base/json.h"
#include "base/map.h"
#include "diagnostics/process_list.h"
#include "live/lines.h"

struct process_row {
	pid_t pid;
	char *name, *version, *command_line;
	uint64_t start_ticks;
	uint64_t cpu_ns, read_at;
	double cpu_percent; /* since the last update, or else since the process began */
	long resident_kib, threads;
};

/* A zeroed struct is empty. */
struct process_table {
	VEC(struct process_row) rows; /* the busiest first */
};

/* Only a runtime that is new to the table is asked about itself. */
void process_table_update(struct process_table *table);

/* Adds a heading, and the rows from `first` on. */
void process_table_lines(const struct process_table *table, size_t first, pid_t selected,
			 line_list *out);

void process_table_json(const struct process_table *table, struct json *json);
void process_table_deinit(struct process_table *table);
