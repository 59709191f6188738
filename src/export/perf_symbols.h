/*
 * perf_symbols.h - make perf name our frames.
 *
 * perf takes names only from files. So each frame gets a made-up address, and a symbol in an ELF
 * file that holds nothing else. perf reads a file once, so frames that turn up later need a new
 * batch.
 */
#pragma once

#include "base/error.h"
#include "trace/frame.h"

#define BATCH_SPAN (1UL << 26)

struct symbol_batch {
	char *path;
	uint64_t start;
	uint64_t first_offset; /* perf merges symbols at one offset in files of one name */
	VEC(const struct function *) frames; /* until it is written */
};

struct module_batches {
	size_t open; /* an index in `batches`, plus 1 */
	uint64_t used;
};

/* Starts out zeroed. */
struct perf_symbols {
	char *directory; /* made on first use */
	VEC(struct symbol_batch) batches;
	size_t written;
	VEC(struct module_batches) modules;
	VEC(uint64_t) addresses; /* by frame index */
};

struct error *perf_symbols_address(struct perf_symbols *symbols, const struct function *function,
				   uint64_t *ret);
const struct symbol_batch *perf_symbols_batch(const struct perf_symbols *symbols, uint64_t address);
/* Writes and closes the open batches. Call it before perf can see any of their addresses. */
struct error *perf_symbols_write(struct perf_symbols *symbols);
void perf_symbols_deinit(struct perf_symbols *symbols);
