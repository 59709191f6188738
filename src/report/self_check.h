/* self_check.h - show whether a trace's figures add up. analysis/self_check.h works that out. */
#pragma once

#include "report/report.h"

/* Prints the summary's lines. It prints nothing about a check that the trace does not allow. */
void self_check_print(FILE *out, const struct analysis *analysis);
/* Writes the key "checks". A check that the trace does not allow is null. */
void self_check_json(struct json *json, const struct analysis *analysis);
/*
 * Returns what a reader of `view` should know about its total, or NULL. Only the cpu view has such
 * a remark. The caller frees it.
 */
char *self_check_remark(const struct analysis *analysis, enum view view);
/* Writes the key "unexplained", the CPU time without samples, if `view` is the cpu view. */
void self_check_json_unexplained(struct json *json, const struct analysis *analysis,
				 enum view view);
