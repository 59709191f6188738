/* Read the rings of perf.h: sort their records, count loss, and adapt how CPU samples are taken. */
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "base/log.h"
#include "kernel/perf.h"
#include "kernel/perf_state.h"

#define MAX_SPEED_READINGS 256
/* Once cgroups' events sample other processes more often than this in a second, they stop. */
#define MAX_FOREIGN_SAMPLES 8000

/*
 * Returns true if this event is a duplicate. A thread created during the attach can have a perf
 * event twice: inherited, and opened by us. Fork and comm records are written by other threads too
 * and are not filtered, so callers may see them twice.
 */
static bool is_duplicate(struct perf *perf, const struct kernel_event *event, uint64_t id)
{
	struct map *choices = map_find_id(&perf->chosen_ids, event->tid);

	if (choices && event->type == KERNEL_EXIT)
		perf_forget_choices(perf, choices);
	if (event->source->kind == SOURCE_TASKS || event->source->cpu_wide)
		return false;
	choices = map_intern_id(&perf->chosen_ids, event->tid, sizeof(*choices));
	uint64_t key = (uint64_t)(event->source - perf->sources->at) << 32 | event->cpu;
	uint64_t *chosen = map_intern_id(choices, key, sizeof(*chosen));
	*chosen = *chosen ?: id;
	return *chosen != id;
}

/* An event on a whole CPU runs while that is idle, and its cycle counter does not. */
static void measure_speeds(struct perf *perf)
{
	auto_vec cycle_reading_list totals = { 0 };
	bool is_cpu_wide = false;
	size_t readings = 0;

	vec_each(descriptor, &perf->descriptors) {
		const struct perf_source *source = descriptor->source;
		if (source->kind != SOURCE_CPU || source->type != PERF_TYPE_HARDWARE ||
		    descriptor->is_paused ||
		    (readings++ >= MAX_SPEED_READINGS && !source->cpu_wide))
			continue;
		struct reading reading = perf_read_event(descriptor->fd);
		vec_slot(&totals, descriptor->cpu)->cycles += reading.count;
		totals.at[descriptor->cpu].ns += reading.running_ns;
		perf->weights.period = source->period;
		is_cpu_wide |= source->cpu_wide;
	}
	auto_free char *times = is_cpu_wide ? file_text("/proc/stat") : NULL;
	cycle_readings_set_busy_time(&totals, times);
	for (uint32_t cpu = 0; cpu < totals.len; cpu++)
		cycle_weights_update(&perf->weights, cpu, totals.at[cpu]);
}

struct drain {
	struct perf *perf;
	kernel_event_handler *handler;
	void *context;
};

static void report_losses(const struct drain *drain, const struct perf_source *source,
			  uint64_t time, uint64_t total)
{
	struct losses *losses = &drain->perf->losses[perf_source_ring(source)];

	if (total <= losses->reported)
		return;
	drain->handler(drain->context, &(struct kernel_event){ .type = KERNEL_LOST,
							       .time = time,
							       .source = source,
							       .count = total - losses->reported });
	losses->reported = total;
}

static void read_loss_counters(const struct drain *drain, uint64_t time)
{
	struct perf *perf = drain->perf;

	vec_each(source, perf->sources) {
		struct losses *losses = &perf->losses[perf_source_ring(source)];
		uint64_t total = losses->of_closed_events;
		if (!losses->suspected || perf_source_is_batched(source))
			continue;
		losses->suspected = false;
		vec_each(descriptor, &perf->descriptors) {
			if (perf_source_ring(descriptor->source) == perf_source_ring(source))
				total += perf_read_event(descriptor->fd).lost;
		}
		report_losses(drain, source, time, total);
	}
}

/* Returns false for a CPU sample of another process, or of the event that does not count. */
static bool is_in_scope(struct perf *perf, const struct origin *origin,
			const struct kernel_event *event)
{
	if (origin->source->kind == SOURCE_TASKS)
		sample_scope_note(origin->scope, event);
	if (origin->source->kind != SOURCE_CPU || event->type != KERNEL_SAMPLE)
		return true;
	if (!origin->samples_cgroup || sample_scope_has(origin->scope, event->pid))
		return sample_scope_takes(origin->scope, event, origin->samples_cgroup);
	perf->foreign_samples++;
	return false;
}

static void on_record(void *context, struct cursor record, enum record_terms terms)
{
	const struct drain *drain = context;
	struct perf *perf = drain->perf;
	uint64_t id = kernel_event_id(record);
	const struct origin *origin = map_find_id(&perf->origins, id);
	struct kernel_event event;

	if (!origin || !kernel_event_parse(record, origin->source, &event))
		return;
	if (event.type == KERNEL_LOST) {
		if (perf_source_is_batched(event.source))
			return;

		uint64_t *announced = &perf->losses[perf_source_ring(event.source)].announced;
		*announced += event.count;
		report_losses(drain, event.source, event.time, *announced);
		return;
	}

	if (perf->may_have_duplicates && !origin->samples_cgroup && is_duplicate(perf, &event, id))
		return;
	if (origin->scope && !is_in_scope(perf, origin, &event))
		return;
	if (event.type == KERNEL_SAMPLE && event.source->kind == SOURCE_CPU) {
		event.count = cycle_weights_of(&perf->weights, event.cpu);
		event.in_ring = terms == RECORD_IN_RING;
	}
	if (terms == RECORD_HURRIED)
		event.stack.copy.len = MIN(event.stack.copy.len, SHORT_COPY);
	if (event.type == KERNEL_SAMPLE && event.source->is_filtered &&
	    event.source->kind != SOURCE_CPU)
		target_filter_read_sample(perf->filter, &event, drain->handler, drain->context);
	else
		drain->handler(drain->context, &event);
}

/* Pauses or resumes the owner's events for CPU samples: those on its cgroup, or on its threads. */
static void pause_samples(struct perf *perf, pid_t owner, bool of_cgroup, bool is_paused)
{
	vec_each(descriptor, &perf->descriptors) {
		if (descriptor->owner != owner || descriptor->source->kind != SOURCE_CPU ||
		    descriptor->samples_cgroup != of_cgroup || descriptor->is_paused == is_paused)
			continue;
		ioctl(descriptor->fd, is_paused ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE,
		      0);
		descriptor->is_paused = is_paused;
	}
}

static void sample_threads(struct perf *perf, struct sample_scope *scope, const char *reason)
{
	pause_samples(perf, scope->owner, false, false);
	scope->until = clock_now();
	pause_samples(perf, scope->owner, true, true);
	log_debug(DEBUG_PERF, "process %d: sampling each thread from here on, because %s",
		  scope->owner, reason);
}

static void sample_cgroup(struct perf *perf, struct sample_scope *scope)
{
	auto_close int fd = open(scope->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct attachment attachment = { .owner = scope->owner,
					 .subject = fd,
					 .samples_cgroup = true };
	struct error *err = fd < 0 ? error_errno(errno, "cannot open %s", scope->cgroup) :
				     perf_open_attachment(perf, attachment);

	if (err) {
		auto_free char *why = error_text(err);
		sample_threads(perf, scope, why);
		error_free(err);
		return;
	}
	scope->since = clock_now();
	pause_samples(perf, scope->owner, false, true);
	log_debug(DEBUG_PERF, "process %d has short threads: sampling the cgroup %s", scope->owner,
		  scope->cgroup);
}

static void review_scopes(struct perf *perf, uint64_t now)
{
	bool costs_too_much = perf->foreign_samples > MAX_FOREIGN_SAMPLES;

	if (costs_too_much || now - perf->foreign_samples_since >= SECOND) {
		perf->foreign_samples = 0;
		perf->foreign_samples_since = now;
	}
	map_each(struct sample_scope, scope, &perf->scopes) {
		enum scope_change change = sample_scope_review(scope, now);
		if (change == SCOPE_TO_CGROUP)
			sample_cgroup(perf, scope);
		else if (change == SCOPE_TO_THREADS)
			sample_threads(perf, scope,
				       "no cgroup that we can see has all its processes");
		else if (costs_too_much && sample_scope_uses_cgroup(scope))
			sample_threads(perf, scope, "other processes in its cgroup are too busy");
	}
}

static bool samples_cgroup_of_command(const struct perf *perf)
{
	map_each(const struct sample_scope, scope, &perf->scopes) {
		if (scope->is_command && scope->since)
			return true;
	}
	return false;
}

static void drain_class(struct drain *drain, enum ring_class class)
{
	drain->perf->losses[class].suspected |=
		rings_drain(&drain->perf->rings[class], on_record, drain);
}

static void drain_all(struct drain *drain)
{
	for (int class = RING_CLASSES - 1; class >= RING_TASKS; class --) {
		/* A new child's samples are kept only if its fork has been read. */
		if (class == RING_SAMPLES && samples_cgroup_of_command(drain->perf))
			drain_class(drain, RING_TASKS);
		drain_class(drain, class);
	}
	vec_each(source, drain->perf->sources) {
		if (perf_source_is_batched(source))
			target_filter_read_switches(drain->perf->filter, source, drain->handler,
						    drain->context);
	}
}

static void report_long_wait(void *context, uint32_t pid, uint32_t tid)
{
	const struct drain *drain = context;

	vec_each(source, drain->perf->sources) {
		if (source->kind == SOURCE_SWITCH_STACKS)
			drain->handler(drain->context,
				       &(struct kernel_event){ .type = KERNEL_LONG_WAIT,
							       .pid = pid,
							       .tid = tid,
							       .time = clock_now(),
							       .source = source });
	}
}

void perf_drain(struct perf *perf, kernel_event_handler *handler, void *context)
{
	struct drain drain = { perf, handler, context };
	uint64_t now = clock_now();

	if (now - perf->speeds_read_at > SECOND / 8) {
		perf->speeds_read_at = now;
		measure_speeds(perf);
	}
	if (perf->filter)
		target_filter_copy_switches(perf->filter);
	drain_all(&drain);
	review_scopes(perf, now);
	if (perf->filter)
		target_filter_find_long_waits(perf->filter, now, report_long_wait, &drain);
	if (now - perf->counters_read_at > SECOND / 2) {
		perf_take_in_new_cpus(perf);
		perf->counters_read_at = now;
		read_loss_counters(&drain, now);
	}
}

void perf_reclaim(struct perf *perf)
{
	rings_reclaim(&perf->rings[RING_SAMPLES]);
}

bool perf_needs_room(const struct perf *perf)
{
	return rings_need_room(&perf->rings[RING_SAMPLES]);
}

void perf_stop(struct perf *perf, kernel_event_handler *handler, void *context)
{
	struct drain drain = { perf, handler, context };
	uint64_t now = clock_now();

	/* This comes first, since a batch that fills after the events are off is no loss. */
	if (perf->filter)
		target_filter_copy_switches(perf->filter);
	vec_each(descriptor, &perf->descriptors)
		ioctl(descriptor->fd, PERF_EVENT_IOC_DISABLE, 0);
	drain_all(&drain);
	for (enum ring_class class = 0; class < RING_CLASSES; class ++)
		perf->losses[class].suspected = true;
	read_loss_counters(&drain, now);
}
