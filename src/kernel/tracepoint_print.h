/*
 * tracepoint_print.h - a tracepoint's record as the kernel's print format has it.
 *
 * A print format is a small program, and comes from a trace that we do not trust. libtraceevent
 * runs it without checking bounds or divisors, so that happens in a process of its own.
 */
#pragma once

#include "trace/record.h"

struct tracepoint_printer;

/* NULL if it cannot be printed so; the caller frees it. `*printer` starts out NULL. */
char *tracepoint_print(struct tracepoint_printer **printer, const struct record *record);
void tracepoint_printer_free(struct tracepoint_printer *printer);
