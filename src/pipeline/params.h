/* params.h - what a pipeline is given at its start. It borrows everything that these point to. */
#pragma once

#include "pipeline/queue.h"
#include "symbols/debug_file.h"

struct pipeline_params {
	struct queue *queue;
	struct tables *tables;
	const directory_list *symbol_directories;
	struct sink *sink;
	struct trace_info info;
	bool has_kernel;
	bool single_process; /* there is one process, so waiting for its names delays no other */
	bool thread_states, wait_samples;
	uint32_t wait_stack_size; /* to read from threads that are waiting already; may be 0 */
};
