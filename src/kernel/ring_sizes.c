#include "kernel/ring_sizes.h"

#include <sys/resource.h>

#include "base/file.h"

/* This is just enough for the samples of two CPUs at 10 kHz. */
#define USUAL_TOTAL (66 * MIB)
#define LEAST_FOR_A_CPU (2 * MIB)
#define SMALLEST (64 * KIB)

size_t ring_memory_limit(size_t cpus)
{
	size_t total = MAX(USUAL_TOTAL, cpus * LEAST_FOR_A_CPU);
	struct rlimit locked;

	if (geteuid() == 0 || getrlimit(RLIMIT_MEMLOCK, &locked) < 0 || locked.rlim_cur >= total)
		return total;
	return MIN(total, locked.rlim_cur +
				  KIB * sysconf(_SC_NPROCESSORS_ONLN) *
					  file_number("/proc/sys/kernel/perf_event_mlock_kb", 0));
}

size_t ring_size_wanted(const struct perf_source *source, uint32_t frequency)
{
	static const size_t sizes[RING_CLASSES] = {
		[RING_TASKS] = 512 * KIB, [RING_SWITCHES] = 4 * MIB,
		[RING_WAKEUPS] = 2 * MIB, [RING_SWITCH_STACKS] = 16 * MIB,
		[RING_EVENTS] = 32 * MIB, [RING_PLAIN_EVENTS] = 4 * MIB,
	};
	/* A sample always takes the full `copy_size` in the ring. Have room for 128 ms of them. */
	size_t wanted = sizes[perf_source_ring(source)] ?:
				(source->copy_size + KIB) * MAX(frequency / 8, 64);
	size_t size = 512 * KIB;

	/* A switch in a batch takes a quarter of the room of a record. */
	wanted /= perf_source_is_batched(source) ? 4 : 1;
	while (size < 32 * MIB && 2 * size <= wanted)
		size *= 2;
	return size;
}

void ring_sizes_fit(size_t sizes[RING_CLASSES], size_t cpus, size_t limit)
{
	for (;;) {
		size_t sum = 0, *largest = sizes;

		/* Each ring has a control page too. Among equals, the least important one shrinks.
		 */
		for (size_t *size = sizes; size < sizes + RING_CLASSES; size++) {
			sum += *size ? *size + sysconf(_SC_PAGESIZE) : 0;
			largest = *size >= *largest ? size : largest;
		}
		if (sum * cpus <= limit || *largest <= SMALLEST)
			return;
		*largest /= 2;
	}
}
