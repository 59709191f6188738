#include "record/recorder.h"

#include <errno.h>
#include <malloc.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/proc.h"
#include "pipeline/watchdog.h"
#include "record/drain.h"

#define TICK (50 * MILLISECOND)
#define LEISURELY_TICK (150 * MILLISECOND)
/* The draining thread does little, but a ring overflows in milliseconds if it has to wait. */
#define DRAIN_NICENESS (-10)
/* With several processes, the recording counts as started after this long, whoever is missing. */
#define ATTACH_WAIT SECOND
#define KEPT_FREE_MEMORY (32 * MIB)

struct recorder {
	const struct recorder_config *config;
	uint64_t start;
	struct perf_access access;
	struct guard guard;
	source_list sources;
	struct transport transport;
	struct queue queue;
	struct roster roster;
	struct intake intake;
	struct pipeline *pipeline;
	struct watchdog watchdog;
	int changed_fd;
	pollfd_list fds;
};

/* These are put at the start of the trace. */
static void store_fact(struct recorder *r, enum fact fact, const union fact_value *values)
{
	queue_push(&r->queue, message_from_fact(fact, 0, 0, 0, values));
}

static void give_notice(void *context, const char *text)
{
	struct recorder *r = context;
	r->config->notice(text);
	queue_push(&r->queue, message_from_fact(FACT_NOTICE, r->start ? clock_now() : 0, 0, 0,
						VALUES(TEXT(text))));
}

static void store_setting(struct recorder *r, const char *name, uint64_t value)
{
	auto_free char *text = xasprintf("%lu", value);
	store_fact(r, FACT_SETTING, VALUES(TEXT(name), TEXT(text)));
}

static void on_enabled(void *context, const struct wish *wish, const char *provider,
		       const char *event)
{
	store_fact(context, FACT_ENABLED,
		   VALUES(TEXT(wish->enabled_by), TEXT(provider), TEXT(event),
			  NUMBER(wish->provider.keywords), NUMBER(wish->provider.level)));
}

static void on_attached(void *context, const struct link *link)
{
	const struct recorder *r = context;
	r->config->attached(&link->target, link->transport_text);
}

static struct error *plan_runtime_events(struct recorder *r)
{
	const struct plan *plan = r->config->plan;
	const struct target *target = scope_sole_target(r->config->scope);

	if (!target || target->has_runtime) {
		vec_each(wish, &plan->wishes) {
			if (!wish->perf_event)
				on_enabled(r, wish, wish->provider.name, "");
		}
		TRY(transport_init(&r->transport, plan, target ? &target->runtime : NULL,
				   &r->sources));
		if ((plan->transport == TRANSPORT_USER_EVENTS || plan->routes.len) &&
		    transport_uses_kernel(&r->transport))
			give_notice(r, USER_EVENTS_WARNING);
		return NULL;
	}
	auto_free char *text = xasprintf("Process %d %s; recording kernel events only.",
					 target->pid, target->why_no_runtime);
	if (r->sources.len <= 1 || plan->transport == TRANSPORT_USER_EVENTS)
		return error_remedy(error_with(STATUS_TRACING,
					       "process %d %s, so it has no runtime events",
					       target->pid, target->why_no_runtime),
				    "record kernel events instead, as with collect-linux --profile "
				    "cpu-sampling");
	give_notice(r, text);
	return NULL;
}

/*
 * Each thread takes a descriptor for each source and CPU. Where that is too many, watch the CPUs.
 */
static void choose_breadth(struct recorder *r)
{
	struct scope *scope = r->config->scope;
	size_t capacity = perf_thread_capacity(&r->sources), threads = 0;
	auto_vec pid_list tids = { 0 };

	vec_each(target, &scope->targets) {
		proc_threads(target->pid, &tids);
		threads += tids.len + tids.len / 8;
	}
	scope->sifts_cgroup =
		scope->cgroup && scope_is_open(scope) && !perf_can_select_cgroup(scope->cgroup);
	bool everyone =
		scope->sifts_cgroup || (scope->kind == SCOPE_MACHINE && scope_is_open(scope));
	vec_each(source, &r->sources)
		source->cpu_wide |= everyone || (threads > capacity && r->access.cpu_wide);
}

static struct error *plan_kernel_events(struct recorder *r)
{
	const struct recorder_config *config = r->config;
	const struct scope *scope = config->scope;

	TRY(perf_check_access(0, &r->access));
	vec_each(target, &scope->targets)
		TRY(perf_check_access(target->pid, &r->access));
	if (scope->kind < SCOPE_COMMAND && scope_is_open(scope) && !r->access.cpu_wide)
		return error_remedy(
			error_errno(EACCES, "cannot record %s",
				    scope->cgroup ? "a cgroup" : "the whole machine"),
			"run dntrace as root or with CAP_PERFMON, or choose a process of "
			"your own with -p, -n or -- COMMAND");
	TRY(sources_from_plan(config->plan, &r->access, &config->tables->schemas, &r->sources,
			      &(struct sources_listener){ on_enabled, give_notice, r }));
	if (!r->access.kernel && r->sources.len > 1)
		give_notice(
			r, "Time in the kernel is not sampled, and switches have no stacks; to get "
			   "those, run dntrace as root or with CAP_PERFMON.");
	return NULL;
}

static struct error *prepare(struct recorder *r)
{
	const struct recorder_config *config = r->config;
	const struct scope *scope = config->scope;

	TRY(guard_start(&r->guard, scope->kind == SCOPE_COMMAND ? scope->launch.mark : NULL));
	r->changed_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (r->changed_fd < 0)
		return error_errno(errno, "cannot create an eventfd");
	if (!scope->without_kernel)
		TRY(plan_kernel_events(r));
	TRY(plan_runtime_events(r));
	choose_breadth(r);

	const struct source *cpu = sources_find(&r->sources, SOURCE_CPU);
	store_fact(r, FACT_SETTING, VALUES(TEXT("version"), TEXT(PACKAGE_VERSION)));
	if (scope->without_kernel)
		return NULL;
	store_setting(r, "stack-size", config->plan->stack_size);
	if (cpu) {
		auto_free char *text = xasprintf("%s at %u Hz", cpu->name, config->plan->frequency);
		config->describe("CPU samples", text);
		store_fact(r, FACT_SETTING, VALUES(TEXT("cpu-event"), TEXT(cpu->name)));
		store_setting(r, "frequency", config->plan->frequency);
	}
	if (sources_find(&r->sources, SOURCE_WAKEUPS))
		wakeups_enable(&r->intake.wakeups);
	return perf_open(&r->sources, config->plan->frequency, &r->intake.perf);
}

static struct error *start_pipeline(struct recorder *r)
{
	const struct recorder_config *config = r->config;

	r->start = clock_now();
	r->pipeline = pipeline_new(&(struct pipeline_config){
		&r->queue,
		config->tables,
		config->symbol_directories,
		config->sink,
		{ r->start, clock_read(CLOCK_REALTIME), .cpus = sysconf(_SC_NPROCESSORS_CONF) },
		.has_kernel = r->intake.perf,
		.patient = scope_sole_target(config->scope),
		.thread_states = sources_find(&r->sources, SOURCE_SWITCHES),
		.wait_samples = plan_has_event(config->plan, EVENT_WAIT_SAMPLES),
		.wait_stack_size = plan_wants_stacks(config->plan, EVENT_THREAD_STATES) ?
					   config->plan->stack_size :
					   0 });
	r->watchdog.pipeline = r->pipeline;
	return pipeline_start(r->pipeline);
}

static void wait_for(struct recorder *r, struct pollfd *fds, size_t count, uint64_t deadline)
{
	eventfd_t changes;

	poll(fds, count,
	     clock_timeout(MIN(deadline,
			       clock_now() + (r->config->is_leisurely ? LEISURELY_TICK : TICK))));
	eventfd_read(r->changed_fd, &changes);
}

static void list_descriptors(struct recorder *r)
{
	const struct recorder_config *config = r->config;
	const struct target *sole = scope_sole_target(config->scope);
	const int fds[] = { r->changed_fd, sole ? sole->exit_fd : -1, config->stop_fds[0],
			    config->stop_fds[1] };

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		vec_push(&r->fds, (struct pollfd){ fds[i], POLLIN, 0 });
	if (r->intake.perf)
		perf_add_pollfds(r->intake.perf, &r->fds);
}

static bool is_ready(const struct recorder *r)
{
	return !roster_is_attaching(&r->roster) ||
	       (!scope_sole_target(r->config->scope) && clock_now() > r->start + ATTACH_WAIT);
}

static const char *why_over(const struct scope *scope)
{
	return scope->kind == SCOPE_COMMAND ? "the command ended" :
	       scope_sole_target(scope)	    ? "the process ended" :
					      "the processes ended";
}

/* Leaves `*reason` NULL if the recording never began. */
static struct error *record(struct recorder *r, const char **reason)
{
	const struct recorder_config *config = r->config;
	uint64_t began = 0, deadline = UINT64_MAX;

	list_descriptors(r);
	setpriority(PRIO_PROCESS, 0, DRAIN_NICENESS); /* of this thread alone, if we may */
	for (;; wait_for(r, r->fds.at, r->fds.len, deadline)) {
		roster_prepare(&r->roster);
		intake_drain(&r->intake);
		roster_update(&r->roster);
		const char *warning = watchdog_look(&r->watchdog);
		if (warning)
			give_notice(r, warning);
		if (r->roster.failure)
			return NULL;
		if (!began && is_ready(r)) {
			config->started(config->context);
			if (config->scope->kind == SCOPE_COMMAND)
				TRY(launch_release(&config->scope->launch));
			began = clock_now();
			deadline = config->duration ? began + config->duration : deadline;
		}
		*reason = config->check(config->context, began ? clock_now() - began : 0) ?:
				  roster_is_over(&r->roster) ? why_over(config->scope) :
			  clock_now() >= deadline	     ? DURATION_PASSED :
			  pipeline_failed(r->pipeline)	     ? "the output failed" :
							       NULL;
		if (*reason)
			return NULL;
	}
}

static struct error *wind_down(struct recorder *r, const char *reason)
{
	uint64_t end = clock_now();

	queue_push(&r->queue, message_from_fact(FACT_END, end, 0, 0, VALUES(TEXT(reason))));
	intake_finish(&r->intake);
	roster_finish(&r->roster, end);
	struct error *err = r->roster.failure;
	queue_push(&r->queue, message_new(reason && !err ? MESSAGE_FINISH : MESSAGE_ABORT, 0));
	struct error *stuck = watchdog_await_end(&r->watchdog);
	if (stuck)
		r->config->abandon(stuck);
	return error_first(err, pipeline_result(r->pipeline));
}

static struct error *run(struct recorder *r)
{
	const char *reason = NULL;

	TRY(prepare(r));
	TRY(start_pipeline(r));
	r->roster = (struct roster){ r->config->scope,
				     { &r->transport, &r->guard, &r->queue, r->config->is_leisurely,
				       r->changed_fd },
				     r->intake.perf,
				     &r->intake.wakeups,
				     .listener = { on_attached, give_notice, r } };
	struct error *err = roster_start(&r->roster, r->start) ?: record(r, &reason);
	return error_first(err, wind_down(r, reason));
}

struct error *recorder_run(const struct recorder_config *config)
{
	struct recorder r = { .config = config,
			      .changed_fd = -1,
			      .intake = {
				      .queue = &r.queue, .roster = &r.roster, .self = getpid() } };

	/* Else malloc() returns memory after each batch of stack copies, and faults it in again. */
	mallopt(M_TRIM_THRESHOLD, KEPT_FREE_MEMORY);
	queue_init(&r.queue);
	struct error *err = run(&r);
	guard_stop(&r.guard);
	pipeline_free(r.pipeline);
	intake_deinit(&r.intake);
	transport_deinit(&r.transport);
	sources_free(&r.sources);
	queue_deinit(&r.queue);
	close_if_open(&r.changed_fd);
	vec_free(&r.fds);
	return err;
}
