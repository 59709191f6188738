/*
 * export.h - other tools' formats. Each is a kind of report, and docs/other-tools.md describes it.
 */
#pragma once

#include "report/report.h"

/* These write as the records come, and so can be fed by a live recording. */
extern const struct report_kind script_export, script_json_export, perf_export;

extern const struct report_kind pprof_export, speedscope_export, folded_export, chromium_export;
