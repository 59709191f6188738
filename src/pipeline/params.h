/* params.h - the parameters of a pipeline. All that they point to must outlive the pipeline. */
#pragma once

#include "pipeline/queue.h"
#include "symbols/debug_file.h"

/* What request_filter.h does. All is zero unless requests are recorded. */
struct request_filter_params {
	bool enabled, await_sites, keeps_literals;
	uint32_t own_providers; /* as in `struct request_tracing` */
};

struct pipeline_params {
	struct queue *queue;
	struct tables *tables;
	const directory_list *symbol_directories;
	struct sink *sink;
	struct trace_info info;
	bool has_kernel; /* Perf events are being recorded. */
	bool may_use_bpf;
	/* Only one process is recorded, so waiting for its rundown delays no other. */
	bool single_process;
	bool reads_threads; /* It reads the stacks of the threads that are blocked at the start. */
	bool wait_samples;
	bool whole_kernel_stacks; /* It reads more than the function in which such a thread waits.
				   */
	/* How many bytes of a blocked thread's stack to read from /proc; may be 0. */
	uint32_t wait_stack_size;
	struct request_filter_params requests;
};
