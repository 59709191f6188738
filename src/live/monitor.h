/* monitor.h - the sink that analyses each interval of one process, and gives its figures. */
#pragma once

#include "analysis/findings.h"
#include "analysis/top.h"
#include "chunks/chunker.h"
#include "live/figures.h"

/* The caller sets the first five members before monitor_init(). The others start as zero. */
struct monitor {
	struct tables *tables;
	uint32_t pid;
	uint64_t interval;
	void (*publish)(void *context, struct figures *figures); /* It has to free `figures`. */
	void *context;

	struct chunker chunker; /* its sink takes the records */
	struct analysis analysis;
	bool is_open, has_published;
	struct findings findings;
	struct top methods;
	uint64_t lock_wait_ns;
	struct request_decoder decoder;
	uint64_t gauged_at[GAUGES];
	double gauges[GAUGES];
	VEC(struct finding_figures) recent_findings;
};

void monitor_init(struct monitor *monitor);
void monitor_deinit(struct monitor *monitor);
