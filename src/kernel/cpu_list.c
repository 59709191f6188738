#include "kernel/cpu_list.h"

#include <glob.h>

#include "base/file.h"
#include "base/text.h"

static cpu_set_t parse_cpus(char *list)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	for (char *range; (range = text_next_item(&list, ","));) {
		unsigned long cpu = strtoul(range, &range, 10),
			      last = *range == '-' ? strtoul(range + 1, NULL, 10) : cpu;

		for (; cpu <= last && cpu < CPU_SETSIZE; cpu++)
			CPU_SET(cpu, &set);
	}
	return set;
}

cpu_set_t cpu_set_named(const char *name)
{
	auto_free char *list = file_text("/sys/devices/system/cpu/%s", name);

	return parse_cpus(list);
}

size_t cpu_count(const char *name)
{
	cpu_set_t set = cpu_set_named(name);

	return CPU_COUNT(&set) ?: sysconf(_SC_NPROCESSORS_CONF);
}

uint32_t cpu_pmu_type(const char *devices, int cpu)
{
	auto_free char *pattern = xasprintf("%s/*/cpus", devices);
	__attribute__((cleanup(globfree))) glob_t found = { 0 };

	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; found.gl_pathc > 1 && i < found.gl_pathc; i++) {
		auto_free char *list = file_text("%s", found.gl_pathv[i]);
		auto_free char *type =
			xasprintf("%.*stype", (int)(strlen(found.gl_pathv[i]) - strlen("cpus")),
				  found.gl_pathv[i]);
		cpu_set_t set = parse_cpus(list);
		if (CPU_ISSET(cpu, &set))
			return file_number(type, 0);
	}
	return 0;
}
