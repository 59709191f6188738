/*
 * cpu_ledger.h - add up each process's CPU samples and the kernel's CPU time over the same spans.
 *
 * A CpuTime record covers the span since the reading before it. A span that begins before the
 * analysed range is left out, and so are the samples that no span covers. self_check.h draws the
 * conclusions.
 */
#pragma once

#include "model/entities.h"

struct cpu_account {
	uint64_t kernel_ns, sampled_ns; /* within the spans */
	uint64_t unchecked_ns;		/* the samples outside all spans */
	uint64_t pending_ns;		/* the samples since the last CpuTime record */
};

/* A zeroed struct is empty. */
struct cpu_ledger {
	VEC(struct cpu_account) accounts; /* by process index */
	bool has_kernel_time;
};

/* Adds a selected record, after the model has. `from` is the start of the analysed range. */
void cpu_ledger_add(struct cpu_ledger *ledger, const struct model *model,
		    const struct record *record, uint64_t from);
void cpu_ledger_deinit(struct cpu_ledger *ledger);
