#include <linux/perf_event.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "kernel/perf_source.h"
#include "kernel/rings.h"
#include "unit.h"

#define RING_SIZE MIB
#define COPY_SIZE (4 * KIB)
#define CAPACITY (RING_SIZE / COPY_SIZE)

/* Our own page faults fill a ring, so the reader decides how fast the kernel writes. */
struct race {
	volatile char *page;
	size_t faults_per_visit, faults_left;
	size_t visits, hurried, losses;
};

static void cause_faults(struct race *race, size_t count)
{
	while (count--) {
		madvise((void *)race->page, 1, MADV_DONTNEED);
		*race->page = 1;
	}
}

static void visit(void *context, struct cursor record, enum record_terms terms)
{
	struct race *race = context;
	size_t faults =
		terms == RECORD_HURRIED ? 0 : MIN(race->faults_per_visit, race->faults_left);

	race->visits++;
	race->hurried += terms == RECORD_HURRIED;
	race->losses += cursor_u32(&record) == PERF_RECORD_LOST;
	race->faults_left -= faults;
	cause_faults(race, faults);
}

static int sample_own_faults(int cpu)
{
	struct perf_source source = { .kind = SOURCE_COUNTER,
				      .period = 1,
				      .user_only = true,
				      .stacks = true,
				      .copy_size = COPY_SIZE };
	struct perf_event_attr attr;

	assert_true(perf_source_set_counter(&source, "page-faults"));
	perf_source_attributes(&source, &attr);
	return (int)syscall(SYS_perf_event_open, &attr, 0, cpu, -1, 0);
}

static void run_race(struct race *race, size_t head_start)
{
	int cpu = sched_getcpu();
	auto_close int fd = sample_own_faults(cpu);
	struct rings rings = { 0 };
	cpu_set_t allowed, only = { 0 };

	if (fd < 0) {
		print_message("perf_event_open is not allowed here\n");
		skip();
	}
	sched_getaffinity(0, sizeof(allowed), &allowed);
	CPU_SET(cpu, &only);
	sched_setaffinity(0, sizeof(only), &only);
	race->page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_ok(rings_open(&rings, RING_SIZE, false));
	vec_each(ring, &rings.per_cpu) {
		if (ring->cpu == cpu)
			assert_int_equal(ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd), 0);
	}
	cause_faults(race, head_start);
	rings_drain(&rings, visit, race);
	rings_close(&rings);
	munmap((void *)race->page, 1);
	sched_setaffinity(0, sizeof(allowed), &allowed);
}

TEST(a_reader_that_falls_behind_is_hurried_before_the_ring_overflows)
{
	struct race race = { .faults_per_visit = 4, .faults_left = 8 * CAPACITY };

	run_race(&race, CAPACITY / 4);
	assert_int_equal(race.losses, 0);
	assert_true(race.visits > 8 * CAPACITY && race.hurried);
}

TEST(a_reader_is_not_hurried_through_a_burst_that_is_over)
{
	struct race race = { 0 };

	run_race(&race, CAPACITY / 4 * 3);
	assert_true(race.visits >= CAPACITY / 4 * 3);
	/* The reader may take a few faults of its own as it starts. */
	assert_true(race.hurried < CAPACITY / 16);
}
