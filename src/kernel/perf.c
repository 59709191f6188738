/*
 * Events are opened with the system call, not through libperf: it cannot add a thread after
 * opening, fails altogether when one thread has just exited, and hides the descriptors that we
 * redirect.
 */
#include "kernel/perf.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/proc.h"
#include "base/text.h"
#include "kernel/cpu_list.h"
#include "kernel/perf_state.h"
#include "kernel/ring_sizes.h"

#define SPARE_DESCRIPTORS 768
#define MAX_ATTACH_ROUNDS 64
/* Where events can be opened for each CPU, those for each thread may take this many descriptors. */
#define CHEAP_DESCRIPTORS 800
#define LEAST_FOR_ZERO_COPY MIB
/* This is PERF_FORMAT_LOST, which Linux 6.0 added. */
#define FORMAT_LOST (1U << 4)

static int open_with_flags(struct perf_event_attr *attr, int subject, int cpu, unsigned long flags)
{
	struct perf_event_attr own = *attr;

	if (own.type == PERF_TYPE_HARDWARE || own.type == PERF_TYPE_HW_CACHE)
		own.config |= (uint64_t)cpu_pmu_type("/sys/bus/event_source/devices",
						     cpu < 0 ? sched_getcpu() : cpu)
			      << PERF_PMU_TYPE_SHIFT;
	return (int)syscall(SYS_perf_event_open, &own, subject, cpu, -1,
			    flags | PERF_FLAG_FD_CLOEXEC);
}

static int open_event(struct perf_event_attr *attr, pid_t tid, int cpu)
{
	return open_with_flags(attr, tid, cpu, 0);
}

static bool can_open(bool user_only, int subject, int cpu, unsigned long flags)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.disabled = 1,
					.exclude_kernel = user_only };
	auto_close int fd = open_with_flags(&attr, subject, cpu, flags);

	return fd >= 0;
}

bool perf_can_select_cgroup(const char *directory)
{
	auto_close int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd >= 0 && can_open(false, fd, sched_getcpu(), PERF_FLAG_PID_CGROUP);
}

struct error *perf_check_access(pid_t pid, struct perf_access *ret)
{
	/* ESRCH can mean that only the main thread has ended. */
	if (!can_open(true, pid, -1, 0) && errno != ESRCH) {
		int errnum = errno;
		auto_free char *what = xasprintf("perf events on process %d", pid);
		return explain_perf_failure(errnum, pid ? what : "perf events");
	}
	ret->kernel = can_open(false, 0, -1, 0);
	ret->cpu_wide = can_open(false, -1, sched_getcpu(), 0);
	return NULL;
}

struct reading perf_read_event(int fd)
{
	struct reading reading = { 0 };
	return read(fd, &reading, sizeof(reading)) > 0 ? reading : (struct reading){ 0 };
}

/* Returns the CPU's speed by its cycle counter, or 0 if some CPU cannot sample that counter. */
static double cycles_per_ns(const struct perf_source *cycles)
{
	struct perf_event_attr attr;

	perf_source_attributes(cycles, &attr);
	attr.sample_period = SECOND;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
	for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
		auto_close int probe = open_event(&attr, 0, cpu);
		if (probe < 0 && errno != ENODEV) /* ENODEV only means an offline CPU. */
			return 0;
	}
	auto_close int fd = open_event(&attr, 0, -1);
	for (uint64_t end = clock_now() + 3 * MILLISECOND; fd >= 0 && clock_now() < end;)
		;
	struct reading reading = perf_read_event(fd);
	double speed = reading.running_ns ? (double)reading.count / (double)reading.running_ns : 0;
	/* Some hypervisors let the counter open, and then it counts nothing or nonsense. */
	return speed > 0.1 && speed < 10 ? speed : 0;
}

uint32_t perf_allowed_frequency(uint32_t frequency)
{
	long limit = file_number("/proc/sys/kernel/perf_event_max_sample_rate", 100000);

	/* The kernel counts samples in each tick, and pauses an event that comes near its limit. */
	return frequency <= limit ? frequency : MAX(limit / 2, 1);
}

void perf_choose_cpu_source(struct perf_source *source, uint32_t frequency)
{
	/*
	 * Use a fixed period. The kernel's frequency mode goes by the wall clock, so it samples a
	 * thread more densely the more the thread sleeps.
	 */
	perf_source_set_counter(source, "cpu-cycles");
	double speed = cycles_per_ns(source);
	replace_string(&source->name, speed > 0 ? "cpu-cycles" : "cpu-clock");
	perf_source_set_counter(source, source->name);
	source->period = (uint64_t)((speed > 0 ? speed : 1) * SECOND / frequency);
}

size_t perf_thread_capacity(size_t sources)
{
	rlim_t most = file_number("/proc/sys/fs/nr_open", 1L << 20);
	size_t cpus = cpu_count("present"), spare = SPARE_DESCRIPTORS + RING_CLASSES * cpus;
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ most, most }) < 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	getrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_cur > spare ? (limit.rlim_cur - spare) / (cpus * MAX(sources, 1)) : 0;
}

bool perf_is_cheap_for_threads(const perf_source_list *sources, size_t threads)
{
	size_t count = 0;

	vec_each(source, sources)
		count += !source->cpu_wide;
	return threads <= perf_thread_capacity(count) &&
	       threads * count * cpu_count("present") <= CHEAP_DESCRIPTORS;
}

static int open_source(struct perf *perf, const struct perf_source *source,
		       struct attachment attachment, int cpu)
{
	struct perf_event_attr attr;

	perf_source_attributes(source, &attr);
	bool on_cgroup = attachment.owner == OWNER_CGROUP || attachment.samples_cgroup;
	attr.inherit = attachment.owner > 0 && !on_cgroup;
	attr.disabled = attr.enable_on_exec = attachment.is_command;
	attr.exclude_idle = source->kind == SOURCE_CPU && source->type == PERF_TYPE_SOFTWARE;
	for (int missing = perf->missing_features; missing <= 2; missing++) {
		attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | (missing < 1 ? FORMAT_LOST : 0);
		/* Since Linux 5.13, new threads can inherit the event while children do not. */
		attr.inherit_thread = attr.inherit && !attachment.is_command && missing < 2;
		int fd = open_with_flags(&attr, attachment.subject, cpu,
					 on_cgroup ? PERF_FLAG_PID_CGROUP : 0);
		if (fd >= 0)
			perf->missing_features = missing;
		else
			log_debug(DEBUG_PERF,
				  "cannot open %s for %d on CPU %d, with %d newer features left "
				  "out: %m",
				  source->name, attachment.subject, cpu, missing);
		if (fd >= 0 || errno != EINVAL)
			return fd;
	}
	return -1;
}

struct error *perf_open_attachment(struct perf *perf, struct attachment attachment)
{
	vec_each(source, perf->sources) {
		if (source->cpu_wide != (attachment.owner == OWNER_CPUS) ||
		    (attachment.samples_cgroup && source->kind != SOURCE_CPU))
			continue;
		vec_each(ring, &perf->rings[perf_source_ring(source)].per_cpu) {
			if (attachment.cpus && !CPU_ISSET(ring->cpu, attachment.cpus))
				continue;

			int fd = open_source(perf, source, attachment, ring->cpu);

			if (fd < 0 && errno == ENODEV && !CPU_ISSET(ring->cpu, &perf->online))
				continue;
			if (fd < 0)
				return errno == ESRCH ? NULL :
							explain_perf_failure(errno, source->name);
			vec_push(
				&perf->descriptors,
				(struct descriptor){ .fd = fd,
						     .cpu = ring->cpu,
						     .owner = attachment.owner,
						     .source = source,
						     .samples_cgroup = attachment.samples_cgroup });
			uint64_t *id = &vec_last(&perf->descriptors)->id;
			if (ioctl(fd, PERF_EVENT_IOC_ID, id) < 0 ||
			    (source->filter &&
			     ioctl(fd, PERF_EVENT_IOC_SET_FILTER, source->filter) < 0) ||
			    (source->is_filtered &&
			     !target_filter_connect(perf->filter, source, ring->cpu, fd)) ||
			    ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0)
				return error_errno(errno, "cannot connect %s to its ring buffer",
						   source->name);
			struct origin *origin = map_intern_id(&perf->origins, *id, sizeof(*origin));
			*origin = (struct origin){ source,
						   map_find_id(&perf->scopes, attachment.owner),
						   attachment.samples_cgroup };
		}
	}
	return NULL;
}

static struct error *open_rings(struct perf *perf, uint32_t frequency)
{
	size_t sizes[RING_CLASSES] = { 0 }, cpus = cpu_count("present");

	vec_each(source, perf->sources)
		sizes[perf_source_ring(source)] =
			MAX(sizes[perf_source_ring(source)], ring_size_wanted(source, frequency));
	ring_sizes_fit(sizes, cpus, ring_memory_limit(cpus));
	/* The most important classes come first, in case other programs have locked memory too. */
	for (enum ring_class class = 0; class < RING_CLASSES; class ++) {
		if (sizes[class])
			TRY(rings_open(&perf->rings[class], sizes[class],
				       class == RING_SAMPLES &&
					       sizes[class] >= LEAST_FOR_ZERO_COPY));
	}
	return NULL;
}

struct error *perf_open(const perf_source_list *sources, struct target_filter *filter,
			uint32_t frequency, struct perf **ret)
{
	struct perf *perf = xcalloc(1, sizeof(*perf));

	perf->sources = sources;
	perf->filter = filter;
	perf->weights.usual_ns = SECOND / frequency;
	perf->online = cpu_set_named("online");

	struct error *err = open_rings(perf, frequency);

	err = err   ?:
		      perf_open_attachment(
			      perf, (struct attachment){ .owner = OWNER_CPUS, .subject = -1 });
	if (err)
		perf_free(perf);
	else
		*ret = perf;
	return err;
}

/* Gives the owner a scope, if its threads have CPU samples of their own. */
static void add_scope(struct perf *perf, pid_t owner, bool is_command)
{
	vec_each(source, perf->sources) {
		if (source->kind == SOURCE_CPU && !source->cpu_wide &&
		    !map_find_id(&perf->scopes, owner))
			sample_scope_init(
				map_intern_id(&perf->scopes, owner, sizeof(struct sample_scope)),
				owner, is_command);
	}
}

static void remove_scope(struct perf *perf, struct sample_scope *scope)
{
	sample_scope_deinit(scope);
	map_remove(&perf->scopes, scope);
}

struct error *perf_attach(struct perf *perf, pid_t pid)
{
	auto_map struct map opened = { 0 };
	auto_vec pid_list tids = { 0 };
	size_t before;
	int round = 0;

	add_scope(perf, pid, false);
	if (perf->filter)
		target_filter_set(perf->filter, pid, true);
	/*
	 * A new thread inherits nothing from a thread whose events are not open yet, so list the
	 * threads again until none is new.
	 */
	do {
		before = map_count(&opened);
		proc_threads(pid, &tids);
		vec_each(tid, &tids) {
			bool added;
			map_intern(&opened, tid, sizeof(*tid), 0, &added);
			if (!added)
				continue;
			perf->may_have_duplicates |= round > 0;
			TRY(perf_open_attachment(
				perf, (struct attachment){ .owner = pid, .subject = *tid }));
		}
	} while (map_count(&opened) > before && ++round < MAX_ATTACH_ROUNDS);
	log_debug(DEBUG_PERF,
		  "process %d: opened the events of %zu threads; %zu descriptors are now open", pid,
		  map_count(&opened), perf->descriptors.len);
	return NULL;
}

struct error *perf_attach_command(struct perf *perf, pid_t pid)
{
	add_scope(perf, pid, true);
	return perf_open_attachment(
		perf, (struct attachment){ .owner = pid, .subject = pid, .is_command = true });
}

struct error *perf_attach_cgroup(struct perf *perf, const char *directory)
{
	auto_close int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return error_errno(errno, "cannot open %s", directory);
	perf_detach(perf, OWNER_CGROUP);
	replace_string(&perf->cgroup, directory);
	struct error *err = perf_open_attachment(
		perf, (struct attachment){ .owner = OWNER_CGROUP, .subject = fd });
	return err ? error_wrap(err, "cannot record the cgroup %s", directory) : NULL;
}

/* Closes the events of `owner` on `cpus`, or on all for NULL. */
static void close_events(struct perf *perf, pid_t owner, const cpu_set_t *cpus)
{
	size_t kept = 0;

	vec_each(descriptor, &perf->descriptors) {
		if (descriptor->owner != owner || (cpus && !CPU_ISSET(descriptor->cpu, cpus))) {
			perf->descriptors.at[kept++] = *descriptor;
			continue;
		}
		void *entry = map_find_id(&perf->origins, descriptor->id);
		if (entry)
			map_remove(&perf->origins, entry);
		perf->losses[perf_source_ring(descriptor->source)].of_closed_events +=
			perf_read_event(descriptor->fd).lost;
		close(descriptor->fd);
	}
	perf->descriptors.len = kept;
}

void perf_detach(struct perf *perf, pid_t pid)
{
	struct sample_scope *scope = map_find_id(&perf->scopes, pid);

	close_events(perf, pid, NULL);
	if (perf->filter)
		target_filter_set(perf->filter, pid, false);
	if (scope)
		remove_scope(perf, scope);
}

void perf_take_in_new_cpus(struct perf *perf)
{
	cpu_set_t online = cpu_set_named("online"), added;

	CPU_XOR(&added, &online, &perf->online);
	CPU_AND(&added, &added, &online);
	perf->online = online;
	if (!CPU_COUNT(&added))
		return;

	auto_close int cgroup =
		perf->cgroup ? open(perf->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
	const struct attachment attachments[] = {
		{ .owner = OWNER_CPUS, .subject = -1, .cpus = &added },
		{ .owner = OWNER_CGROUP, .subject = cgroup, .cpus = &added }
	};

	for (size_t i = 0; i < (cgroup < 0 ? 1U : 2U); i++) {
		close_events(perf, attachments[i].owner, &added);
		error_free(log_failure(DEBUG_PERF, perf_open_attachment(perf, attachments[i]),
				       "a CPU that has come online is not recorded"));
	}
}

void perf_add_pollfds(const struct perf *perf, pollfd_list *out)
{
	for (enum ring_class class = 0; class < RING_CLASSES; class ++) {
		vec_each(ring, &perf->rings[class].per_cpu)
			vec_push(out, (struct pollfd){ ring->fd, POLLIN, 0 });
	}
}

void perf_forget_choices(struct perf *perf, struct map *choices)
{
	map_clear(choices);
	map_remove(&perf->chosen_ids, choices);
}

void perf_free(struct perf *perf)
{
	if (!perf)
		return;
	vec_each(descriptor, &perf->descriptors)
		close(descriptor->fd);
	vec_free(&perf->descriptors);
	vec_free(&perf->weights.cpus);
	for (enum ring_class class = 0; class < RING_CLASSES; class ++)
		rings_close(&perf->rings[class]);
	map_each(struct map, choices, &perf->chosen_ids)
		perf_forget_choices(perf, choices);
	map_each(struct sample_scope, scope, &perf->scopes)
		remove_scope(perf, scope);
	map_clear(&perf->scopes);
	map_clear(&perf->origins);
	free(perf->cgroup);
	free(perf);
}
