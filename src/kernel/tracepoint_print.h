/*
 * tracepoint_print.h - format a tracepoint's record with the kernel's print format.
 *
 * A print format is a small program, and comes from a trace that we do not trust. libtraceevent
 * runs it without checking bounds or divisors, so we run libtraceevent in a helper process.
 */
#pragma once

#include "trace/record.h"

struct tracepoint_printer;

/*
 * Returns the record's text, which the caller frees, or NULL if the print format fails. `*printer`
 * must be NULL before the first call.
 */
char *tracepoint_print(struct tracepoint_printer **printer, const struct record *record);
void tracepoint_printer_free(struct tracepoint_printer *printer);
