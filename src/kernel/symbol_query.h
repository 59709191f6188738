/*
 * symbol_query.h - ask the kernel for the name of one of its addresses, through BPF.
 *
 * Reading /proc/kallsyms takes about 0.6 us for each of well over 100,000 lines, just as samples
 * begin to arrive, and a recording needs few of them. This needs Linux 5.13.
 */
#pragma once

#include <stdint.h>

struct symbol_query;

/* Returns NULL if BPF cannot be used. */
struct symbol_query *symbol_query_open(void);
/* Returns "NAME" or "NAME [MODULE]", valid until the next call, or NULL if there is no name. */
const char *symbol_query_run(struct symbol_query *query, uint64_t address);
void symbol_query_close(struct symbol_query *query);
