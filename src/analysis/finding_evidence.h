/* finding_evidence.h - the totals from which findings.h and lasting_findings.h draw their findings.
 */
#pragma once

#include "analysis/cpu_split.h"
#include "analysis/finding_writer.h"

/* A zeroed struct is empty. Its analysis needs `wants_paths`. */
struct findings {
	struct function_totals cpu, allocators, allocated_types, throwers, thrown_types;
	/* All CPU time, and the parts that go to the JIT compiler and to idle pool threads. */
	uint64_t cpu_ns, compiling_ns, spinning_ns;
	uint64_t request_cpu_ns, request_compiling_ns; /* the parts of the first two in requests */
	/* The waits for locks that user code takes itself, and that libraries take for it. */
	struct function_totals locks, library_locks;
	/* The waits of thread pool threads: for a Task, and for anything else. */
	struct function_totals task_waits, pool_waits;
	/* The code that started a collection: by inducing it, as GC.Collect does, or otherwise. */
	struct function_totals gc_inducers, gc_triggers;
	struct function_totals survivors;
	VEC(struct votes) places; /* by thread index: where its time goes */
	uint64_t states[STATES];
	struct cpu_split split;
	finding_list list;
};
