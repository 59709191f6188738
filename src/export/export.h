/* export.h - other tools' formats, each as a kind of report. docs/other-tools.md describes them. */
#pragma once

#include "report/report.h"

/* These write as the records come, and so can be fed by a live recording. */
extern const struct report_kind script_export, script_json_export, perf_export;

extern const struct report_kind pprof_export, speedscope_export, folded_export, chromium_export,
	gcdump_export, otlp_profiles_export, otlp_spans_export;
