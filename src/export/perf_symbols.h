/*
 * perf_symbols.h - write symbol files, so that perf can name our functions.
 *
 * perf takes names only from files. So each function gets a made-up address, and a symbol in an ELF
 * file that holds nothing else. perf reads a file only once, so functions that turn up later need a
 * new file, which we call a batch.
 */
#pragma once

#include "base/error.h"
#include "trace/frame.h"

#define BATCH_SPAN (1UL << 26)

struct symbol_batch {
	char *path;
	uint64_t start;
	/*
	 * The offset of the first symbol. It continues from the module's last batch, because perf
	 * merges symbols that have the same offset in files of the same name.
	 */
	uint64_t first_offset;
	VEC(const struct function *) functions; /* emptied when the batch is written */
};

struct module_batches {
	size_t open;   /* the index in `batches` of the module's latest batch, plus 1 */
	uint64_t used; /* how many of its functions have an address */
};

/* A zeroed struct is empty. */
struct perf_symbols {
	char *directory; /* made on first use */
	VEC(struct symbol_batch) batches;
	size_t written;
	VEC(struct module_batches) modules;
	VEC(uint64_t) addresses; /* by function index */
};

struct error *perf_symbols_address(struct perf_symbols *symbols, const struct function *function,
				   uint64_t *ret);
const struct symbol_batch *perf_symbols_batch(const struct perf_symbols *symbols, uint64_t address);
/* Writes and closes the open batches. Call it before perf can see any of their addresses. */
struct error *perf_symbols_write(struct perf_symbols *symbols);
void perf_symbols_deinit(struct perf_symbols *symbols);
