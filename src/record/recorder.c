#include "record/recorder.h"

#include <errno.h>
#include <malloc.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/file_helper.h"
#include "base/log.h"
#include "base/proc.h"
#include "base/stderr.h"
#include "pipeline/watchdog.h"
#include "record/drain.h"

#define TICK (50 * MILLISECOND)
#define BACKGROUND_TICK (150 * MILLISECOND)
/* The draining thread does little, but a ring overflows in milliseconds if it has to wait. */
#define DRAIN_NICENESS (-10)
/* With several processes, the recording starts after this long even if some are not attached. */
#define ATTACH_WAIT SECOND
/* The recording starts after this long even if blocked threads are still being read. */
#define THREADS_WAIT (5 * SECOND)
/* How long a command's start waits for our messages, so that they come before its output. */
#define MESSAGES_WAIT SECOND
#define COLLECTION_WAIT (30 * SECOND)
#define KEPT_FREE_MEMORY (32 * MIB)

struct recorder {
	const struct recorder_params *params;
	uint64_t start;
	struct perf_access access;
	struct session_cleanup cleanup_process;
	perf_source_list sources;
	struct target_filter *filter;
	struct transport transport;
	struct queue queue;
	struct discovery_thread discovery_thread;
	struct target_table targets;
	struct drain drain;
	struct pipeline *pipeline;
	struct watchdog watchdog;
	int changed_fd;
	pollfd_list fds;
};

/* Queues a built-in event that goes at the start of the trace. */
static void store_builtin(struct recorder *r, enum builtin_event builtin,
			  const union field_value *values)
{
	queue_push(&r->queue, message_from_builtin(builtin, 0, 0, 0, values));
}

static void give_notice(void *context, const char *text)
{
	struct recorder *r = context;
	r->params->notice(text);
	queue_push(&r->queue, message_from_builtin(BUILTIN_NOTICE, r->start ? clock_now() : 0, 0, 0,
						   VALUES(TEXT(text))));
}

static void report_hung_files(struct recorder *r)
{
	for (char *warning; (warning = file_helper_take_warning()); free(warning))
		give_notice(r, warning);
}

static void store_setting(struct recorder *r, const char *name, uint64_t value)
{
	auto_free char *text = xasprintf("%lu", value);
	store_builtin(r, BUILTIN_SETTING, VALUES(TEXT(name), TEXT(text)));
}

static void on_enabled(void *context, const struct event_request *request, const char *provider,
		       const char *event)
{
	store_builtin(context, BUILTIN_ENABLED,
		      VALUES(TEXT(request->enabled_by), TEXT(provider), TEXT(event),
			     NUMBER(request->provider.keywords), NUMBER(request->provider.level)));
}

static void on_attached(void *context, const struct connection *connection)
{
	const struct recorder *r = context;
	if (r->params->attached)
		r->params->attached(&connection->target, connection->transport_text);
}

static struct error *set_up_runtime_events(struct recorder *r)
{
	const struct record_config *config = r->params->config;
	const struct target *target = target_spec_sole_target(r->params->spec);

	if (!target || target->has_runtime) {
		vec_each(request, &config->requests) {
			if (!request->perf_event)
				on_enabled(r, request, request->provider.name, "");
		}
		TRY(transport_init(&r->transport, config, target ? &target->runtime : NULL,
				   &r->sources));
		if ((config->transport == TRANSPORT_USER_EVENTS || config->tracepoint_maps.len) &&
		    transport_uses_kernel(&r->transport))
			give_notice(r, USER_EVENTS_WARNING);
		return NULL;
	}
	auto_free char *text = xasprintf("Process %d %s; recording kernel events only.",
					 target->pid, target->why_no_runtime);
	if (r->sources.len <= 1 || config->transport == TRANSPORT_USER_EVENTS)
		return error_remedy(error_with(STATUS_TRACING,
					       "process %d %s, so it has no runtime events",
					       target->pid, target->why_no_runtime),
				    "record kernel events instead, as with collect-linux --profile "
				    "cpu-sampling");
	give_notice(r, text);
	return NULL;
}

/*
 * Makes the sources CPU-wide if they have to see all processes, or if we may and that is
 * cheaper: with a filter in the kernel, or for many threads.
 */
static void choose_cpu_wide(struct recorder *r)
{
	struct target_spec *spec = r->params->spec;
	size_t threads = 0;
	auto_vec pid_list tids = { 0 };

	vec_each(target, &spec->targets) {
		proc_threads(target->pid, &tids);
		threads += tids.len + tids.len / 8;
	}
	spec->filters_by_cgroup =
		spec->cgroup && target_spec_is_open(spec) && !perf_can_select_cgroup(spec->cgroup);
	bool all_processes = spec->filters_by_cgroup ||
			     (spec->kind == TARGET_MACHINE && target_spec_is_open(spec));

	/* BPF knows only the ids of the first pid namespace. */
	if (r->access.cpu_wide && !target_spec_is_open(spec) && !proc_is_nested() &&
	    !r->params->config->without_bpf)
		r->filter = target_filter_open(perf_sources_find(&r->sources, SOURCE_SWITCHES));
	vec_each(source, &r->sources) {
		if (r->filter)
			target_filter_adopt(r->filter, source);
	}

	bool is_too_dear = !perf_is_cheap_for_threads(&r->sources, threads) && r->access.cpu_wide;

	vec_each(source, &r->sources)
		source->cpu_wide |= all_processes || is_too_dear;
}

static struct error *set_up_kernel_events(struct recorder *r)
{
	const struct recorder_params *params = r->params;
	const struct target_spec *spec = params->spec;

	TRY(perf_check_access(0, &r->access));
	vec_each(target, &spec->targets)
		TRY(perf_check_access(target->pid, &r->access));
	if (spec->kind < TARGET_COMMAND && target_spec_is_open(spec) && !r->access.cpu_wide)
		return error_remedy(
			error_errno(EACCES, "cannot record %s",
				    spec->cgroup ? "a cgroup" : "the whole machine"),
			"run dntrace as root or with CAP_PERFMON, or choose a process of "
			"your own with -p, -n or -- COMMAND");
	TRY(perf_sources_from_config(
		params->config, &r->access, &params->tables->schemas, &r->sources,
		&(struct perf_sources_listener){ on_enabled, give_notice, r }));
	auto_free char *lowered =
		xasprintf("The rate of samples is lowered from %u to %u Hz, to stay within "
			  "kernel.perf_event_max_sample_rate.",
			  params->config->refused_frequency, params->config->frequency);
	if (params->config->refused_frequency && perf_sources_find(&r->sources, SOURCE_CPU))
		give_notice(r, lowered);
	if (!r->access.kernel && r->sources.len > 1)
		give_notice(
			r, "Time in the kernel is not sampled, and switches have no stacks; to get "
			   "those, run dntrace as root or with CAP_PERFMON.");
	return NULL;
}

static struct error *prepare(struct recorder *r)
{
	const struct recorder_params *params = r->params;
	const struct target_spec *spec = params->spec;

	TRY(session_cleanup_start(&r->cleanup_process,
				  spec->kind == TARGET_COMMAND ? spec->launch.mark : NULL));
	TRY(stderr_start_queueing());
	r->changed_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (r->changed_fd < 0)
		return error_errno(errno, "cannot create an eventfd");
	if (!spec->without_kernel)
		TRY(set_up_kernel_events(r));
	TRY(set_up_runtime_events(r));
	/* This waits for the first scan, so it comes before the rings begin to fill. */
	if (spec->kind != TARGET_PROCESSES)
		TRY(discovery_thread_start(&r->discovery_thread, spec, r->changed_fd));
	choose_cpu_wide(r);
	vec_each(source, &r->sources)
		log_debug(DEBUG_PERF,
			  "source '%s' is type %u and config %lu, for each %s, %s stacks",
			  source->name, source->type, source->config,
			  source->cpu_wide ? "CPU" : "thread", source->stacks ? "with" : "without");

	const struct perf_source *cpu = perf_sources_find(&r->sources, SOURCE_CPU);
	store_builtin(r, BUILTIN_SETTING, VALUES(TEXT("version"), TEXT(PACKAGE_VERSION)));
	if (spec->kind == TARGET_COMMAND)
		store_setting(r, "launched", spec->launch.pid);
	if (spec->without_kernel)
		return NULL;
	store_setting(r, "stack-size", params->config->stack_size);
	if (cpu) {
		auto_free char *text =
			xasprintf("%s at %u Hz", cpu->name, params->config->frequency);
		if (params->describe)
			params->describe("CPU samples", text);
		store_builtin(r, BUILTIN_SETTING, VALUES(TEXT("cpu-event"), TEXT(cpu->name)));
		store_setting(r, "frequency", params->config->frequency);
		if (cpu->user_only)
			store_setting(r, "user-only", true);
	}
	if (perf_sources_find(&r->sources, SOURCE_WAKEUPS))
		wakeup_filter_enable(&r->drain.wakeups);

	const struct perf_source *copies = perf_sources_find(&r->sources, SOURCE_SWITCH_STACKS);

	if (copies && copies->is_filtered)
		store_setting(r, "short-wait-us", SHORT_WAIT / MICROSECOND);
	return perf_open(&r->sources, r->filter, params->config->frequency, &r->drain.perf);
}

static struct error *start_pipeline(struct recorder *r)
{
	const struct recorder_params *params = r->params;
	const struct request_tracing *tracing = &params->config->request_tracing;

	r->start = clock_now();
	r->pipeline = pipeline_new(&(struct pipeline_params){
		.queue = &r->queue,
		.tables = params->tables,
		.symbol_directories = params->symbol_directories,
		.sink = params->sink,
		.info = { .start = r->start,
			  .start_utc = clock_read(CLOCK_REALTIME),
			  .cpus = sysconf(_SC_NPROCESSORS_CONF) },
		.has_kernel = r->drain.perf,
		.may_use_bpf = r->drain.perf && r->access.kernel && !params->config->without_bpf,
		.single_process = target_spec_sole_target(params->spec),
		.reads_threads =
			perf_sources_find(&r->sources, SOURCE_SWITCHES) || params->takes_snapshot,
		.whole_kernel_stacks = params->takes_snapshot,
		.wait_samples = record_config_has_event(params->config, EVENT_WAIT_SAMPLES),
		.wait_stack_size = record_config_wants_stacks(params->config, EVENT_THREAD_STATES) ?
					   params->config->stack_size :
					   0,
		.requests = { .enabled = tracing->enabled_by,
			      .await_sites = tracing->await_sites,
			      .keeps_literals = tracing->keeps_literals,
			      .own_providers = tracing->own_providers } });
	r->watchdog.pipeline = r->pipeline;
	return pipeline_start(r->pipeline);
}

static void wait_for(struct recorder *r, struct pollfd *fds, size_t count, uint64_t deadline)
{
	eventfd_t changes;

	poll(fds, count,
	     clock_timeout(MIN(deadline,
			       clock_now() + (r->params->in_background ? BACKGROUND_TICK : TICK))));
	eventfd_read(r->changed_fd, &changes);
}

static void list_descriptors(struct recorder *r)
{
	const struct recorder_params *params = r->params;
	const struct target *sole = target_spec_sole_target(params->spec);
	const int fds[] = { r->changed_fd, sole ? sole->exit_fd : -1, params->stop_fds[0],
			    params->stop_fds[1] };

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		vec_push(&r->fds, (struct pollfd){ fds[i], POLLIN, 0 });
	if (r->drain.perf)
		perf_add_pollfds(r->drain.perf, &r->fds);
}

static bool is_ready(const struct recorder *r)
{
	if (r->params->spec->kind != TARGET_COMMAND && pipeline_is_reading_threads(r->pipeline) &&
	    clock_now() < r->start + THREADS_WAIT)
		return false;
	return !target_table_is_attaching(&r->targets) ||
	       (!target_spec_sole_target(r->params->spec) && clock_now() > r->start + ATTACH_WAIT);
}

static const char *end_reason(const struct target_spec *spec)
{
	return spec->kind == TARGET_COMMAND  ? "the command ended" :
	       target_spec_sole_target(spec) ? "the process ended" :
					       "the processes ended";
}

static struct error *release_command(struct launch *launch)
{
	/* The command has yet to run, so the rings are not filling. */
	for (uint64_t end = clock_now() + MESSAGES_WAIT; stderr_is_behind() && clock_now() < end;)
		poll(NULL, 0, 1);
	return launch_release(launch);
}

/* Drains until the recording ends, and sets `*reason` to why. That stays NULL after a failure. */
static struct error *record(struct recorder *r, const char **reason)
{
	const struct recorder_params *params = r->params;
	uint64_t began = 0, deadline = UINT64_MAX;

	list_descriptors(r);
	/* This affects only the calling thread, and fails harmlessly without the privilege. */
	setpriority(PRIO_PROCESS, 0, DRAIN_NICENESS);
	for (;; wait_for(r, r->fds.at, r->fds.len, deadline)) {
		target_table_prepare(&r->targets);
		drain_once(&r->drain);
		target_table_update(&r->targets);
		auto_free char *warning = watchdog_look(&r->watchdog);
		if (warning)
			give_notice(r, warning);
		report_hung_files(r);
		if (r->targets.failure)
			return NULL;
		if (!began && is_ready(r)) {
			if (params->started)
				params->started(params->context);
			if (params->spec->kind == TARGET_COMMAND)
				TRY(release_command(&params->spec->launch));
			began = clock_now();
			deadline = params->duration ? began + params->duration : deadline;
		}
		*reason = params->check(params->context, began ? clock_now() - began : 0) ?:
				  target_table_is_over(&r->targets) ? end_reason(params->spec) :
			  clock_now() >= deadline		    ? DURATION_PASSED :
			  pipeline_failed(r->pipeline)		    ? "the output failed" :
								      NULL;
		if (*reason)
			return NULL;
	}
}

static void await_last_collections(struct recorder *r)
{
	uint64_t deadline = clock_now() + COLLECTION_WAIT;

	target_table_request_collections(&r->targets);
	while (target_table_is_collecting(&r->targets) && clock_now() < deadline) {
		poll(NULL, 0, 5);
		drain_once(&r->drain);
	}
}

static struct error *finish_recording(struct recorder *r, const char *reason)
{
	if (reason && r->params->config->ends_with_collection)
		await_last_collections(r);

	uint64_t end = clock_now();

	queue_push(&r->queue, message_from_builtin(BUILTIN_END, end, 0, 0, VALUES(TEXT(reason))));
	drain_finish(&r->drain);
	target_table_finish(&r->targets, end);
	struct error *err = r->targets.failure;
	/* Let the pipeline catch up, so that the trace tells of any file that it has to give up. */
	struct error *stuck = watchdog_await_queue(&r->watchdog, &r->queue);
	report_hung_files(r);
	queue_push(&r->queue, message_new(reason && !err ? MESSAGE_FINISH : MESSAGE_ABORT, 0));
	stuck = stuck ?: watchdog_await_end(&r->watchdog);
	if (stuck)
		r->params->abandon(stuck);
	for (char *warning; (warning = file_helper_take_warning()); free(warning))
		r->params->notice(warning);
	return error_first(err, pipeline_result(r->pipeline));
}

static struct error *run(struct recorder *r)
{
	const char *reason = NULL;

	TRY(prepare(r));
	TRY(start_pipeline(r));
	r->targets = (struct target_table){
		.spec = r->params->spec,
		.shared = { .transport = &r->transport,
			    .cleanup_process = &r->cleanup_process,
			    .queue = &r->queue,
			    .in_background = r->params->in_background,
			    .changed_fd = r->changed_fd },
		.perf = r->drain.perf,
		.wakeups = &r->drain.wakeups,
		.discovery_thread = &r->discovery_thread,
		.listener = { .attached = on_attached, .notice = give_notice, .context = r },
	};
	struct error *err = target_table_start(&r->targets, r->start) ?: record(r, &reason);
	return error_first(err, finish_recording(r, reason));
}

struct error *recorder_run(const struct recorder_params *params)
{
	struct recorder r = {
		.params = params,
		.changed_fd = -1,
		.drain = { .queue = &r.queue, .targets = &r.targets, .self = getpid() }
	};

	/*
	 * Otherwise malloc() returns memory after each batch of stack copies, and faults it in
	 * again.
	 */
	mallopt(M_TRIM_THRESHOLD, KEPT_FREE_MEMORY);
	queue_init(&r.queue);
	struct error *err = run(&r);
	discovery_thread_stop(&r.discovery_thread);
	session_cleanup_stop(&r.cleanup_process);
	pipeline_free(r.pipeline);
	drain_deinit(&r.drain);
	target_filter_close(r.filter);
	transport_deinit(&r.transport);
	perf_sources_free(&r.sources);
	queue_deinit(&r.queue);
	close_if_open(&r.changed_fd);
	vec_free(&r.fds);
	stderr_stop_queueing();
	return err;
}
