#include "record/perf_sources.h"

#include "base/clock.h"
#include "base/proc.h"
#include "kernel/tracepoints.h"
#include "trace/builtin_events.h"

struct builder {
	const struct record_config *config;
	const struct perf_access *access;
	struct schemas *schemas;
	perf_source_list *sources;
	const struct event_request *request;
	const struct perf_sources_listener *listener;
};

struct perf_source *perf_sources_add(perf_source_list *sources, enum source_kind kind,
				     const char *name, const struct record_config *config,
				     bool stacks)
{
	vec_push(sources, (struct perf_source){
				  .kind = kind,
				  .name = xstrdup(name),
				  .type = PERF_TYPE_SOFTWARE,
				  .config = PERF_COUNT_SW_DUMMY,
				  .period = 1,
				  .stacks = stacks,
				  .copy_size = config->stack_size,
				  .user_only = sources->len && sources->at[0].user_only,
			  });
	return vec_last(sources);
}

const struct perf_source *perf_sources_find(const perf_source_list *sources, enum source_kind kind)
{
	vec_each(source, sources) {
		if (source->kind == kind)
			return source;
	}
	return NULL;
}

void perf_sources_free(perf_source_list *sources)
{
	vec_each(source, sources)
		free(source->name);
	vec_free(sources);
}

static void note_builtin(struct builder *b, enum builtin_event builtin)
{
	b->listener->enabled(b->listener->context, b->request, builtin_schema(builtin)->provider,
			     builtin_schema(builtin)->name);
}

/* Adds a source with this schema and returns it, or NULL if another request has added it. */
static struct perf_source *add_described(struct builder *b, enum source_kind kind, const char *name,
					 struct schema_draft *draft)
{
	const struct schema *schema = schemas_intern(b->schemas, draft);

	b->listener->enabled(b->listener->context, b->request, schema->provider, schema->name);
	vec_each(source, b->sources) {
		if (source->kind == kind && source->schema == schema)
			return NULL;
	}
	struct perf_source *source =
		perf_sources_add(b->sources, kind, name, b->config,
				 record_config_wants_stacks(b->config, schema->provider) &&
					 record_config_wants_stacks(b->config, name));
	source->schema = schema;
	return source;
}

static struct error *add_tracepoint(void *context, const char *system, const char *event)
{
	auto_draft struct schema_draft draft = { 0 };
	auto_free char *name = xasprintf("%s:%s", system, event);

	TRY(tracepoint_describe(system, event, &draft));
	struct perf_source *source = add_described(context, SOURCE_TRACEPOINT, name, &draft);
	if (source) {
		source->type = PERF_TYPE_TRACEPOINT;
		source->config = source->schema->id;
	}
	return NULL;
}

static struct error *add_counter(struct builder *b, const char *name)
{
	struct perf_source counter = { 0 };

	if (!perf_source_set_counter(&counter, name))
		return error_remedy(
			error_with(STATUS_ARGUMENT, "there is no perf event '%s'", name),
			"use a name from 'perf list hw sw cache', or subsystem:event for a "
			"tracepoint");
	struct schema_draft draft = { .schema = { .provider = COUNTER_PROVIDER,
						  .name = name,
						  .id = counter.type << 8 |
							(uint8_t)counter.config } };
	schema_draft_field(&draft, "Period", FIELD_U64, 0);
	struct perf_source *source = add_described(b, SOURCE_COUNTER, name, &draft);
	if (!source)
		return NULL;
	source->type = counter.type;
	source->config = counter.config;
	/* Faults and switches are recorded one by one. Hardware counters and clocks are sampled. */
	if (counter.type != PERF_TYPE_SOFTWARE)
		source->frequency = b->config->frequency;
	else if (counter.config == PERF_COUNT_SW_CPU_CLOCK ||
		 counter.config == PERF_COUNT_SW_TASK_CLOCK)
		source->period = SECOND / b->config->frequency;
	return NULL;
}

static struct error *add_cpu_samples(struct builder *b)
{
	note_builtin(b, BUILTIN_SAMPLE);
	if (perf_sources_find(b->sources, SOURCE_CPU))
		return NULL;
	perf_choose_cpu_source(
		perf_sources_add(b->sources, SOURCE_CPU, "", b->config,
				 record_config_wants_stacks(b->config, EVENT_CPU_SAMPLES)),
		b->config->frequency);
	return NULL;
}

static struct error *add_scheduler_source(struct builder *b, enum source_kind kind,
					  const char *event)
{
	auto_draft struct schema_draft draft = { 0 };

	TRY(tracepoint_describe("sched", event, &draft));
	struct perf_source *source = perf_sources_add(b->sources, kind, event, b->config, false);
	source->type = PERF_TYPE_TRACEPOINT;
	source->config = draft.schema.id;
	source->schema = schemas_intern(b->schemas, &draft);
	/* A wake-up happens in the waker, which may be any process or an interrupt. */
	source->cpu_wide = kind == SOURCE_WAKEUPS;
	return NULL;
}

static struct error *add_wakeups(struct builder *b)
{
	if (!b->access->cpu_wide)
		return error_new("they need root or CAP_PERFMON");
	if (proc_is_nested())
		TRY(add_scheduler_source(b, SOURCE_HOST_IDS, "sched_switch"));
	return add_scheduler_source(b, SOURCE_WAKEUPS, "sched_waking");
}

static void add_thread_states(struct builder *b)
{
	note_builtin(b, BUILTIN_SWITCH_OUT);
	note_builtin(b, BUILTIN_SWITCH_IN);
	note_builtin(b, BUILTIN_WAKEUP);
	if (perf_sources_find(b->sources, SOURCE_SWITCHES))
		return;
	perf_sources_add(b->sources, SOURCE_SWITCHES, "context switches", b->config, false);
	struct error *err = add_wakeups(b);
	if (err) {
		auto_free char *why = error_text(err);
		auto_free char *text =
			xasprintf("Wake-ups are not recorded (%s), so the wait for a CPU after one "
				  "counts as blocked time, and who woke a thread is unknown.",
				  why);
		b->listener->notice(b->listener->context, text);
		error_free(err);
	}
	/* Switches happen in the kernel, so they have stacks only if we may sample the kernel. */
	if (b->access->kernel && record_config_wants_stacks(b->config, EVENT_THREAD_STATES))
		perf_source_set_counter(perf_sources_add(b->sources, SOURCE_SWITCH_STACKS,
							 "context-switches", b->config, true),
					"context-switches");
}

/* Adds the tracepoint that gives a crash its stack. If that fails, the recording goes on. */
static void add_fatal_signals(struct builder *b)
{
	size_t before = b->sources->len;
	struct error *err = add_tracepoint(b, "signal", "signal_deliver");

	b->sources->at[0].reservations = true; /* symbols/method_desc.h needs these. */
	/* Keep only ILL, ABRT, BUS, FPE and SEGV: the runtime also suspends threads by signal. */
	if (b->sources->len > before)
		vec_last(b->sources)->filter =
			"sig == 4 || sig == 6 || sig == 7 || sig == 8 || sig == 11";
	if (!err)
		return;
	auto_free char *why = error_text(err);
	auto_free char *text = xasprintf("A crash in native code will have no stack (%s).", why);
	b->listener->notice(b->listener->context, text);
	error_free(err);
}

static struct error *add_request(struct builder *b)
{
	const char *name = b->request->perf_event, *colon = strchr(name, ':');

	if (strcasecmp(name, EVENT_CPU_SAMPLES) == 0)
		return add_cpu_samples(b);
	if (strcasecmp(name, EVENT_THREAD_STATES) == 0) {
		add_thread_states(b);
		return NULL;
	}
	if (strcasecmp(name, EVENT_WAIT_SAMPLES) == 0) {
		note_builtin(b, BUILTIN_WAIT_SAMPLE);
		return NULL;
	}
	if (strcasecmp(name, EVENT_FATAL_SIGNALS) == 0) {
		add_fatal_signals(b);
		return NULL;
	}
	if (!colon)
		return add_counter(b, name);
	auto_free char *system = xstrndup(name, colon - name);
	return tracepoints_match(system, colon + 1, add_tracepoint, b);
}

struct error *perf_sources_from_config(const struct record_config *config,
				       const struct perf_access *access, struct schemas *schemas,
				       perf_source_list *out,
				       const struct perf_sources_listener *listener)
{
	struct builder b = { .config = config,
			     .access = access,
			     .schemas = schemas,
			     .sources = out,
			     .listener = listener };

	perf_sources_add(out, SOURCE_TASKS, "perf events", config, false)->user_only =
		!access->kernel;
	vec_each(request, &config->requests) {
		b.request = request;
		if (request->perf_event)
			TRY(add_request(&b));
	}
	return NULL;
}
