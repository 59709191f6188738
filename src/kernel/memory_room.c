#include "kernel/memory_room.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "kernel/cgroup.h"

/* Returns the number after `key` at the start of a line, or 0. */
static uint64_t number_after(const char *text, const char *key)
{
	for (const char *line = text; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (text_starts(line, key))
			return strtoul(line + strlen(key), NULL, 10);
	}
	return 0;
}

/* Without a limit, cgroup v2 says "max", and v1 gives a number that no machine has. */
static void apply_limit(void *context, const char *directory)
{
	struct memory_room *room = context;
	auto_free char *most = file_text("%s/memory.max", directory) ?:
				       file_text("%s/memory.limit_in_bytes", directory);
	auto_free char *current = file_text("%s/memory.current", directory) ?:
					  file_text("%s/memory.usage_in_bytes", directory);
	auto_free char *stat = file_text("%s/memory.stat", directory);
	uint64_t limit = number_after(most, ""), used = number_after(current, "");
	uint64_t cache =
		number_after(stat, "total_inactive_file ") ?: number_after(stat, "inactive_file ");
	uint64_t left = limit - MIN(limit, used - MIN(used, cache));

	if (limit && left < room->bytes)
		*room = (struct memory_room){ left, limit };
}

struct memory_room memory_room_of(pid_t pid)
{
	auto_free char *machine = file_text("/proc/meminfo");
	struct memory_room room = { .bytes = number_after(machine, "MemAvailable:") * KIB ?:
						     UINT64_MAX };

	cgroup_visit_upwards(pid, "memory", apply_limit, &room);
	return room;
}
