/* control.h - tell the profiler library in a process, or in a command, to add probes and to revert
 * them. */
#pragma once

#include "diagnostics/runtime.h"
#include "instrument/shared_memory.h"

struct probe_settings {
	const char *const *patterns;
	size_t pattern_count;
	uint64_t slower_than; /* 0 if slow calls are not to be reported */
};

/* Start with both descriptors at -1, and call control_close() even after a failure. */
struct control {
	int fd, library_fd;
	struct probes_memory *memory;
	bool has_attached; /* The library was not in the process before. */
};

struct error *probe_settings_check(const struct probe_settings *settings);
/* Whether an earlier run has left the library in the process. */
bool control_is_present(pid_t pid);
/* Loads the library unless it is there, and makes it ready for control_request_probes(). */
struct error *control_open(struct control *control, const struct runtime *runtime,
			   const struct probe_settings *settings);
/* Sets our environment, so that each runtime of a command that we start has the probes from its
 * start. */
struct error *control_open_for_command(struct control *control,
				       const struct probe_settings *settings);

/* These two do not wait for the library, and do nothing if it has been asked for that already. */
void control_request_probes(struct control *control);
void control_request_revert(struct control *control);
/* Whether the library has done what it was last asked for. */
bool control_is_answered(const struct control *control);
/* Closing reverts the probes too. */
void control_close(struct control *control);
