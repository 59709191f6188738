#include "analysis/view.h"

const struct view_info *view_info(enum view view)
{
	static const struct view_info views[VIEWS] = {
		[VIEW_CPU] = { "cpu", "CPU", UNIT_TIME, "CPU samples", "--profile cpu-sampling" },
		[VIEW_THREAD_TIME] = { "thread-time", "Thread time", UNIT_TIME, "thread states",
				       "--profile thread-time" },
		[VIEW_BLOCKED] = { "blocked", "Blocked", UNIT_TIME, "blocked time",
				   "--profile thread-time" },
		[VIEW_ALLOC] = { "alloc", "Allocations", UNIT_BYTES, "allocation samples",
				 "--profile gc-verbose" },
		[VIEW_EXCEPTIONS] = { "exceptions", "Exceptions", UNIT_COUNT, "exceptions",
				      "--profile dotnet-common" },
		[VIEW_LOCKS] = { "locks", "Locks", UNIT_TIME, "waits for locks",
				 "--profile thread-time" },
		[VIEW_EVENT] = { "event", "Events", UNIT_COUNT, "such events",
				 "--providers or --perf-events" },
	};
	return &views[view];
}
