/* cpu_list.h - which CPUs the machine has, and of what kind. */
#pragma once

#include <sched.h>
#include <stdint.h>

/* Reads one of the kernel's lists of CPUs, such as "online". */
cpu_set_t cpu_set_named(const char *name);
size_t cpu_count(const char *name);

/*
 * A machine with several kinds of core has a PMU for each. This returns the type of the CPU's, or 0
 * if there is only one. `devices` is the directory of the PMUs in sysfs.
 */
uint32_t cpu_pmu_type(const char *devices, int cpu);
