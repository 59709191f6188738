/* counter_table.h - the values of EventCounters and meters over time. */
#pragma once

#include "base/map.h"
#include "clr/request_events.h"

/* Later values are left out. */
#define MAX_COUNTER_BYTES (64 * MIB)

struct counter_point {
	uint64_t time;
	double value;
};

struct counter_series {
	uint32_t pid;
	char *source, *name, *unit, *tags;
	VEC(struct counter_point) points;
	double min, max, sum;
};

/* A zeroed struct is empty. */
struct counter_table {
	struct request_decoder decoder;
	struct map series, observable;
	VEC(const struct counter_series *) sorted; /* by process and name */
	size_t bytes;
	char *problem; /* why some meters may be missing, or NULL */
};

/* Ignores any record that is not a counter's. */
void counter_table_add(struct counter_table *table, const struct record *record);

/* Fills in `sorted`. */
void counter_table_finish(struct counter_table *table);

void counter_table_deinit(struct counter_table *table);
