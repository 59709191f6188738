#include "record/recorder.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/proc.h"
#include "record/intake.h"
#include "record/link.h"
#include "record/pipeline.h"

#define TICK (50 * MILLISECOND)
/* The draining thread does little, but a ring overflows in milliseconds if it has to wait. */
#define DRAIN_NICENESS (-10)

struct recorder {
	const struct recorder_config *config;
	uint64_t start;
	struct guard guard;
	source_list sources;
	struct transport transport;
	struct queue queue;
	struct intake intake;
	struct pipeline *pipeline;
	struct link link;
	bool linked;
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
	store_fact(r, FACT_NOTICE, VALUES(TEXT(text)));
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

static struct error *plan_runtime_events(struct recorder *r)
{
	const struct plan *plan = r->config->plan;
	const struct target *target = r->config->target;

	if (target->has_runtime) {
		vec_each(wish, &plan->wishes) {
			if (!wish->perf_event)
				on_enabled(r, wish, wish->provider.name, "");
		}
		TRY(transport_init(&r->transport, plan, &target->runtime, &r->sources));
		if ((plan->transport == TRANSPORT_USER_EVENTS || plan->routes.len) &&
		    transport_uses_kernel(&r->transport))
			give_notice(r, USER_EVENTS_WARNING);
		return NULL;
	}
	auto_free char *text = xasprintf("Process %d %s; recording kernel events only.",
					 target->pid, target->why_no_runtime);
	if (r->sources.len == 1 || plan->transport == TRANSPORT_USER_EVENTS)
		return error_remedy(error_with(STATUS_TRACING,
					       "process %d %s, so it has no runtime events",
					       target->pid, target->why_no_runtime),
				    "record kernel events instead, as with --profile cpu-sampling");
	give_notice(r, text);
	return NULL;
}

/* Each thread takes a descriptor for each source and CPU. Where that is too many, watch the CPUs.
 */
static void choose_scope(struct recorder *r)
{
	auto_vec pid_list tids = { 0 };

	proc_threads(r->config->target->pid, &tids);
	if (tids.len + tids.len / 8 <= perf_thread_capacity(&r->sources) ||
	    !r->config->target->access.cpu_wide)
		return;
	vec_each(source, &r->sources)
		source->cpu_wide = true;
}

static struct error *prepare(struct recorder *r)
{
	const struct recorder_config *config = r->config;
	const struct target *target = config->target;

	if (target->has_runtime)
		TRY(guard_start(&r->guard));
	r->changed_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (r->changed_fd < 0)
		return error_errno(errno, "cannot create an eventfd");
	TRY(sources_from_plan(config->plan, &target->access, &config->tables->schemas, &r->sources,
			      &(struct sources_listener){ on_enabled, give_notice, r }));
	if (!target->access.kernel && r->sources.len > 1)
		give_notice(r, "Without root or CAP_PERFMON, time in the kernel is not sampled and "
			       "waits have no stacks.");
	TRY(plan_runtime_events(r));
	choose_scope(r);

	const struct source *cpu = sources_find(&r->sources, SOURCE_CPU);
	store_fact(r, FACT_SETTING, VALUES(TEXT("version"), TEXT(PACKAGE_VERSION)));
	store_setting(r, "stack-size", config->plan->stack_size);
	if (cpu) {
		auto_free char *text = xasprintf("%s at %u Hz", cpu->name, config->plan->frequency);
		config->describe("CPU samples", text);
		store_fact(r, FACT_SETTING, VALUES(TEXT("cpu-event"), TEXT(cpu->name)));
		store_setting(r, "frequency", config->plan->frequency);
	}
	TRY(perf_open(&r->sources, config->plan->frequency, &r->intake.perf));
	r->start = clock_now();
	TRY(perf_attach(r->intake.perf, target->pid));
	if (sources_find(&r->sources, SOURCE_WAKEUPS))
		wakeups_init(&r->intake.wakeups, target->pid);
	return NULL;
}

static struct error *start_pipeline(struct recorder *r)
{
	const struct recorder_config *config = r->config;
	uint64_t utc = clock_read(CLOCK_REALTIME) - (clock_now() - r->start);

	r->pipeline = pipeline_new(&(struct pipeline_config){
		&r->queue,
		config->tables,
		config->symbol_directories,
		config->sink,
		{ r->start, utc, .cpus = sysconf(_SC_NPROCESSORS_CONF) },
		.thread_states = sources_find(&r->sources, SOURCE_SWITCHES),
		.wait_stack_size = plan_wants_stacks(config->plan, EVENT_THREAD_STATES) ?
					   config->plan->stack_size :
					   0 });
	pipeline_add_process(r->pipeline, config->target->pid, config->target->has_runtime);
	return pipeline_start(r->pipeline);
}

static void wait_for(struct recorder *r, struct pollfd *fds, size_t count, uint64_t deadline)
{
	eventfd_t changes;

	poll(fds, count, clock_timeout(MIN(deadline, clock_now() + TICK)));
	eventfd_read(r->changed_fd, &changes);
}

/* Returns why recording ended, or NULL if it never began. */
static const char *record(struct recorder *r)
{
	const struct recorder_config *config = r->config;
	uint64_t began = 0, deadline = UINT64_MAX;
	const int fds[] = { r->changed_fd, config->target->exit_fd, config->stop_fds[0],
			    config->stop_fds[1] };

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		vec_push(&r->fds, (struct pollfd){ fds[i], POLLIN, 0 });
	perf_add_pollfds(r->intake.perf, &r->fds);
	setpriority(PRIO_PROCESS, 0, DRAIN_NICENESS); /* of this thread alone, if we may */
	for (;; wait_for(r, r->fds.at, r->fds.len, deadline)) {
		intake_drain(&r->intake);
		if (!began && (!r->linked || r->link.state != LINK_STARTING)) {
			if (r->link.failure)
				return NULL;
			if (r->linked && config->plan->providers.len)
				config->describe("Transport", r->link.transport_text);
			config->started(config->context);
			began = clock_now();
			deadline = config->duration ? began + config->duration : deadline;
		}
		const char *reason =
			config->check(config->context, began ? clock_now() - began : 0);
		if (reason)
			return reason;
		if (target_has_ended(config->target))
			return "the process ended";
		if (clock_now() >= deadline)
			return "the duration passed";
		if (pipeline_failed(r->pipeline))
			return "the output failed";
	}
}

static struct error *wind_down(struct recorder *r, const char *reason)
{
	const struct target *target = r->config->target;
	uint64_t end = clock_now();
	struct error *err = NULL;

	if (target_has_ended(target))
		queue_push(&r->queue,
			   message_from_fact(FACT_PROCESS_EXIT, end, target->pid, 0, NULL));
	queue_push(&r->queue, message_from_fact(FACT_END, end, 0, 0, VALUES(TEXT(reason))));
	intake_finish(&r->intake);
	if (r->linked) {
		link_stop(&r->link);
		link_join(&r->link);
		if (r->link.failure)
			err = error_wrap(r->link.failure,
					 "cannot start an EventPipe session in process %d",
					 target->pid);
	}
	queue_push(&r->queue, message_new(reason && !err ? MESSAGE_FINISH : MESSAGE_ABORT, 0));
	return error_first(err, pipeline_join(r->pipeline));
}

static struct error *run(struct recorder *r)
{
	const struct target *target = r->config->target;
	TRY(prepare(r));
	TRY(start_pipeline(r));
	r->link = (struct link){ &target->runtime, &r->transport, &r->guard,
				 &r->queue,	   r->changed_fd, .state = LINK_STARTING };
	struct error *err = target->has_runtime ? link_start(&r->link) : NULL;
	r->linked = target->has_runtime && !err;
	return error_first(err, wind_down(r, err ? NULL : record(r)));
}

struct error *recorder_run(const struct recorder_config *config)
{
	struct recorder r = { .config = config,
			      .changed_fd = -1,
			      .intake = { .queue = &r.queue, .pid = config->target->pid } };

	queue_init(&r.queue);
	struct error *err = run(&r);
	guard_stop(&r.guard);
	pipeline_free(r.pipeline);
	perf_free(r.intake.perf);
	wakeups_deinit(&r.intake.wakeups);
	transport_deinit(&r.transport);
	sources_free(&r.sources);
	queue_deinit(&r.queue);
	close_if_open(&r.changed_fd);
	vec_free(&r.fds);
	return err;
}
