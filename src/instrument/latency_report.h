/* latency_report.h - print the probes' results as a table with histograms, or as JSON. */
#pragma once

#include <stdio.h>

#include "instrument/results.h"

/* Unless `verbose` is set, long lists are cut short, with a line that says so. */
void latency_report_print(FILE *out, const struct probe_results *results, bool verbose);
void latency_report_print_json(FILE *out, const struct probe_results *results, uint64_t duration);
