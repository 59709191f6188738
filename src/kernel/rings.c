#include "kernel/rings.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <perf/core.h>
#include <perf/cpumap.h>
#include <perf/evlist.h>
#include <perf/evsel.h>
#include <perf/mmap.h>
#include <perf/threadmap.h>
#include <sys/ioctl.h>
#include <time.h>

#include "base/file.h"
#include "base/proc.h"
#include "base/text.h"

/* Room for one record of the greatest size. */
#define SMALLEST_RING (64 * KIB)
#define DRAIN_BUDGET (32 * MIB)
/* How much of a sample to prefetch: enough for a call chain of usual length and the registers. */
#define SAMPLE_START 768
#define WITHOUT_PERF \
	"Where perf_event_open is forbidden, as in many containers, use 'dntrace collect'"

/* Debian's and Ubuntu's kernels have levels above 2, at which only CAP_SYS_ADMIN opens any event.
 */
const char *perf_capability(void)
{
	return file_number("/proc/sys/kernel/perf_event_paranoid", 2) > 2 ? "CAP_SYS_ADMIN" :
									    "CAP_PERFMON";
}

struct error *explain_perf_failure(int errnum, const char *what)
{
	struct error *err = error_errno(errnum, "cannot open %s", what);

	switch (errnum) {
	case EACCES:
	case EPERM:
		return error_remedy(err,
				    "run dntrace as root or with %s (kernel.perf_event_paranoid is "
				    "%ld). " WITHOUT_PERF,
				    perf_capability(),
				    file_number("/proc/sys/kernel/perf_event_paranoid", 2));
	case ENOSYS:
		return error_remedy(error_status(err, STATUS_PLATFORM), WITHOUT_PERF);
	case EMFILE:
		return error_remedy(
			err,
			"each thread takes a descriptor for each event and CPU, and the limit on "
			"open "
			"files is %ld. Raise it (ulimit -Hn), record fewer events, or run as root",
			sysconf(_SC_OPEN_MAX));
	case ENOENT:
	case ENODEV:
	case EOPNOTSUPP:
		error_free(err);
		return error_with(STATUS_PLATFORM, "this machine does not support %s", what);
	default:
		return err;
	}
}

static int ignore_message(enum libperf_print_level level, const char *format, va_list args)
{
	return 0;
}

/*
 * Fills in `rings->per_cpu`. We need each ring's descriptor to redirect events and to poll, but
 * libperf gives out only the event's id. So look for that id among our open files.
 */
static void find_descriptors(struct rings *rings, struct perf_evsel *evsel)
{
	struct perf_cpu_map *cpus = perf_evsel__cpus(evsel);
	auto_vec pid_list fds = { 0 };

	proc_descriptors(getpid(), &fds);
	for (int i = 0; i < perf_cpu_map__nr(cpus); i++) {
		struct perf_counts_values values = { 0 };
		struct ring ring = { .cpu = perf_cpu_map__cpu(cpus, i).cpu, .fd = -1 };
		perf_evsel__read(evsel, i, 0, &values);
		vec_each(fd, &fds) {
			uint64_t id;
			if (ioctl(*fd, PERF_EVENT_IOC_ID, &id) == 0 && id == values.id)
				ring.fd = *fd;
		}
		fcntl(ring.fd, F_SETFD, FD_CLOEXEC);
		vec_push(&rings->per_cpu, ring);
	}
}

static struct error *open_exactly(struct rings *rings, size_t bytes, bool *too_large)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
			       PERF_FORMAT_ID,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.watermark = 1,
		/*
		 * With zero copy, wake earlier: a drain's records keep their room until the next.
		 */
		.wakeup_watermark = bytes / (rings->zero_copy ? 6 : 4),
	};
	/* A CPU that is offline gets its ring too, in case it comes online. */
	auto_free char *present = file_text("/sys/devices/system/cpu/present");
	struct perf_cpu_map *cpus = perf_cpu_map__new(present ? text_trim(present) : NULL);
	struct perf_thread_map *self = perf_thread_map__new_array(1, (pid_t[]){ getpid() });
	struct perf_evsel *evsel = perf_evsel__new(&attr);

	rings->evlist = perf_evlist__new();
	if (!cpus || !self || !evsel || !rings->evlist)
		return error_errno(ENOMEM, "cannot set up perf events");
	perf_evlist__add(rings->evlist, evsel);
	perf_evlist__set_maps(rings->evlist, cpus, self);
	perf_cpu_map__put(cpus);
	perf_thread_map__put(self);
	int result = perf_evlist__open(rings->evlist);
	if (result < 0)
		return explain_perf_failure(-result, "perf events");
	if (perf_evlist__mmap(rings->evlist, (int)(bytes / sysconf(_SC_PAGESIZE))) < 0) {
		*too_large = errno == EPERM || errno == ENOMEM;
		return error_remedy(error_errno(errno, "cannot map a perf ring buffer"),
				    "raise the limit on locked memory (ulimit -l)");
	}
	rings->size = bytes;
	find_descriptors(rings, evsel);
	return NULL;
}

struct error *rings_open(struct rings *rings, size_t bytes, bool zero_copy)
{
	size_t size = SMALLEST_RING;

	libperf_init(ignore_message);
	while (size * 2 <= bytes)
		size *= 2;
	for (rings->zero_copy = zero_copy;; size /= 2, rings->zero_copy = false) {
		bool too_large = false;
		struct error *err = open_exactly(rings, size, &too_large);
		if (err)
			rings_close(rings);
		if (!too_large || size == SMALLEST_RING)
			return err;
		error_free(err);
	}
}

void rings_close(struct rings *rings)
{
	perf_evlist__delete(rings->evlist); /* This unmaps, closes and frees all its events. */
	rings->evlist = NULL;
	vec_free(&rings->per_cpu);
}

/* Prefetches the next record, which is probably as long as this one and not in the cache. */
static void prefetch_next(const struct perf_event_header *header)
{
	const char *next = (const char *)header + header->size;

	for (size_t at = 0; at < header->size; at += 4 * KIB)
		__builtin_prefetch(next + at);
	__builtin_prefetch(next + header->size - sizeof(uint64_t));
}

/*
 * Returns the next record, or NULL if there is none or DRAIN_BUDGET is spent. libperf follows the
 * moving head, so without a budget one flooded ring would starve the others.
 */
static const struct perf_event_header *next_record(struct perf_mmap *map, size_t *taken)
{
	const struct perf_event_header *header =
		*taken < DRAIN_BUDGET ? (const void *)perf_mmap__read_event(map) : NULL;

	*taken += header ? header->size : 0;
	return header;
}

/*
 * Visits each record and frees its room at once. Records are RECORD_HURRIED while the ring is over
 * half full, unless we read at least twice as fast as the kernel writes.
 *
 * libperf does not expose the control page, but that page lies just before a ring's first record.
 */
static void read_and_consume(struct perf_mmap *map, struct ring *ring, size_t *taken,
			     record_visitor *visit, void *context)
{
	uint64_t first_head = 0;

	for (const struct perf_event_header *header; (header = next_record(map, taken));) {
		if (!ring->control)
			ring->control =
				(const void *)((const char *)header - sysconf(_SC_PAGESIZE));
		uint64_t head = ring->control->data_head;
		first_head = first_head ?: head;
		bool hurried = head - ring->control->data_tail > ring->control->data_size / 2 &&
			       head - first_head > *taken / 2;
		prefetch_next(header);
		visit(context, cursor_over(header, header->size),
		      hurried ? RECORD_HURRIED : RECORD_TRANSIENT);
		perf_mmap__consume(map);
	}
}

/*
 * Visits each record and leaves it in the ring. The visit comes one iteration late, so that the
 * record's start has been prefetched.
 *
 * A record that does not directly follow the previous one is RECORD_TRANSIENT: it may have wrapped
 * around the ring's end, and then it is in a buffer that libperf reuses.
 */
static void read_in_place(struct perf_mmap *map, struct ring *ring, size_t *taken,
			  record_visitor *visit, void *context)
{
	for (const struct perf_event_header *header = next_record(map, taken), *next; header;
	     header = next) {
		next = next_record(map, taken);
		if (next) {
			const char *end = (const char *)next + next->size;
			prefetch_bytes(end - sizeof(uint64_t), 2 * CACHE_LINE);
			__builtin_prefetch(end + next->size);
			prefetch_bytes(next, SAMPLE_START);
		}
		visit(context, cursor_over(header, header->size),
		      header == ring->last_record_end ? RECORD_IN_RING : RECORD_TRANSIENT);
		ring->last_record_end = (const char *)header + header->size;
	}
}

bool rings_drain(struct rings *rings, record_visitor *visit, void *context)
{
	struct ring *next = rings->per_cpu.at;
	struct perf_mmap *map;
	bool nearly_full = false;

	if (!rings->evlist)
		return false;
	perf_evlist__for_each_mmap(rings->evlist, map, false) {
		struct ring *ring = next++;
		size_t taken = ring->unreclaimed;
		if (perf_mmap__read_init(map) < 0)
			continue;
		if (rings->zero_copy)
			read_in_place(map, ring, &taken, visit, context);
		else
			read_and_consume(map, ring, &taken, visit, context);
		ring->unreclaimed = rings->zero_copy ? taken : 0;
		nearly_full |= taken > rings->size - MIN(SMALLEST_RING, rings->size / 4 * 3);
	}
	return nearly_full;
}

void rings_reclaim(struct rings *rings)
{
	struct perf_mmap *map;

	if (!rings->evlist)
		return;
	perf_evlist__for_each_mmap(rings->evlist, map, false)
		perf_mmap__consume(map);
	vec_each(ring, &rings->per_cpu)
		ring->unreclaimed = 0;
}

/*
 * We are woken for each sixth of a ring. Five twelfths lies between the second wake-up and the
 * third, so the pipeline may fall one drain behind before its samples have to be copied.
 */
bool rings_need_room(const struct rings *rings)
{
	vec_each(ring, &rings->per_cpu) {
		if (ring->unreclaimed > rings->size / 12 * 5)
			return true;
	}
	return false;
}
