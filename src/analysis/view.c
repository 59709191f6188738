#include "analysis/view.h"

const struct view_info *view_info(enum view view)
{
	static const struct view_info views[VIEWS] = {
		[VIEW_CPU] = { .name = "cpu",
			       .title = "CPU",
			       .unit = UNIT_TIME,
			       .contents = "CPU samples",
			       .recorded_by = "collect-linux --profile cpu-sampling" },
		[VIEW_THREAD_TIME] = { .name = "thread-time",
				       .title = "Thread time",
				       .unit = UNIT_TIME,
				       .contents = "thread states",
				       .recorded_by = "collect-linux --profile thread-time" },
		[VIEW_BLOCKED] = { .name = "blocked",
				   .title = "Blocked",
				   .unit = UNIT_TIME,
				   .contents = "blocked time",
				   .recorded_by = "collect-linux --profile thread-time" },
		[VIEW_ALLOC] = { .name = "alloc",
				 .title = "Allocations",
				 .unit = UNIT_BYTES,
				 .contents = "allocation samples",
				 .recorded_by = "--profile gc-verbose" },
		[VIEW_EXCEPTIONS] = { .name = "exceptions",
				      .title = "Exceptions",
				      .unit = UNIT_COUNT,
				      .contents = "exceptions",
				      .recorded_by = "--profile dotnet-common" },
		[VIEW_LOCKS] = { .name = "locks",
				 .title = "Locks",
				 .unit = UNIT_TIME,
				 .contents = "waits for locks",
				 .recorded_by = "collect-linux --profile thread-time" },
		[VIEW_EVENT] = { .name = "event",
				 .title = "Events",
				 .unit = UNIT_COUNT,
				 .contents = "such events",
				 .recorded_by = "--providers or --perf-events" },
	};
	return &views[view];
}
