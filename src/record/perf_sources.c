#include "record/perf_sources.h"

#include "base/clock.h"
#include "base/proc.h"
#include "kernel/tracepoints.h"
#include "trace/builtin_events.h"

struct builder {
	const struct plan *plan;
	const struct perf_access *access;
	struct schemas *schemas;
	source_list *sources;
	const struct wish *wish;
	const struct sources_listener *listener;
};

struct source *sources_add(source_list *sources, enum source_kind kind, const char *name,
			   const struct plan *plan, bool stacks)
{
	vec_push(sources, (struct source){
				  .kind = kind,
				  .name = xstrdup(name),
				  .type = PERF_TYPE_SOFTWARE,
				  .config = PERF_COUNT_SW_DUMMY,
				  .period = 1,
				  .stacks = stacks,
				  .copy_size = plan->stack_size,
				  .user_only = sources->len && sources->at[0].user_only,
			  });
	return vec_last(sources);
}

const struct source *sources_find(const source_list *sources, enum source_kind kind)
{
	vec_each(source, sources) {
		if (source->kind == kind)
			return source;
	}
	return NULL;
}

void sources_free(source_list *sources)
{
	vec_each(source, sources)
		free(source->name);
	vec_free(sources);
}

static void note_fact(struct builder *b, enum fact fact)
{
	b->listener->enabled(b->listener->context, b->wish, fact_schema(fact)->provider,
			     fact_schema(fact)->name);
}

/* NULL if another wish has asked for the same event. */
static struct source *add_described(struct builder *b, enum source_kind kind, const char *name,
				    struct schema_draft *draft)
{
	const struct schema *schema = schemas_intern(b->schemas, draft);

	b->listener->enabled(b->listener->context, b->wish, schema->provider, schema->name);
	vec_each(source, b->sources) {
		if (source->kind == kind && source->schema == schema)
			return NULL;
	}
	struct source *source = sources_add(b->sources, kind, name, b->plan,
					    plan_wants_stacks(b->plan, schema->provider) &&
						    plan_wants_stacks(b->plan, name));
	source->schema = schema;
	return source;
}

static struct error *add_tracepoint(void *context, const char *system, const char *event)
{
	auto_draft struct schema_draft draft = { 0 };
	auto_free char *name = xasprintf("%s:%s", system, event);

	TRY(tracepoint_describe(system, event, &draft));
	struct source *source = add_described(context, SOURCE_TRACEPOINT, name, &draft);
	if (source) {
		source->type = PERF_TYPE_TRACEPOINT;
		source->config = source->schema->id;
	}
	return NULL;
}

static struct error *add_counter(struct builder *b, const char *name)
{
	struct source counter = { 0 };

	if (!source_set_counter(&counter, name))
		return error_remedy(
			error_with(STATUS_ARGUMENT, "there is no perf event '%s'", name),
			"use a name from 'perf list hw sw cache', or subsystem:event for a "
			"tracepoint");
	struct schema_draft draft = { .schema = { .provider = COUNTER_PROVIDER,
						  .name = name,
						  .id = counter.type << 8 |
							(uint8_t)counter.config } };
	schema_draft_field(&draft, "Period", FIELD_U64, 0);
	struct source *source = add_described(b, SOURCE_COUNTER, name, &draft);
	if (!source)
		return NULL;
	source->type = counter.type;
	source->config = counter.config;
	/* Faults and switches are recorded one by one. What counts too fast for that is sampled. */
	if (counter.type != PERF_TYPE_SOFTWARE)
		source->frequency = b->plan->frequency;
	else if (counter.config == PERF_COUNT_SW_CPU_CLOCK ||
		 counter.config == PERF_COUNT_SW_TASK_CLOCK)
		source->period = SECOND / b->plan->frequency;
	return NULL;
}

static struct error *add_cpu_samples(struct builder *b)
{
	note_fact(b, FACT_SAMPLE);
	if (sources_find(b->sources, SOURCE_CPU))
		return NULL;
	return perf_choose_cpu_source(sources_add(b->sources, SOURCE_CPU, "", b->plan,
						  plan_wants_stacks(b->plan, EVENT_CPU_SAMPLES)),
				      b->plan->frequency);
}

static struct error *add_scheduler_source(struct builder *b, enum source_kind kind,
					  const char *event)
{
	auto_draft struct schema_draft draft = { 0 };

	TRY(tracepoint_describe("sched", event, &draft));
	struct source *source = sources_add(b->sources, kind, event, b->plan, false);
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
	note_fact(b, FACT_SWITCH_OUT);
	note_fact(b, FACT_SWITCH_IN);
	note_fact(b, FACT_WAKEUP);
	if (sources_find(b->sources, SOURCE_SWITCHES))
		return;
	sources_add(b->sources, SOURCE_SWITCHES, "context switches", b->plan, false);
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
	/* Switches happen in the kernel, so without the right to see it they have no stacks. */
	if (b->access->kernel && plan_wants_stacks(b->plan, EVENT_THREAD_STATES))
		source_set_counter(sources_add(b->sources, SOURCE_SWITCH_STACKS, "context-switches",
					       b->plan, true),
				   "context-switches");
}

/* A crash is worth its stack, but not a failure of the recording. */
static void add_fatal_signals(struct builder *b)
{
	size_t before = b->sources->len;
	struct error *err = add_tracepoint(b, "signal", "signal_deliver");

	b->sources->at[0].reservations = true; /* for method_desc.h */
	/*
	 * The runtime stops its threads with signals too. These are ILL, ABRT, BUS, FPE and SEGV.
	 */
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

static struct error *add_wish(struct builder *b)
{
	const char *name = b->wish->perf_event, *colon = strchr(name, ':');

	if (strcasecmp(name, EVENT_CPU_SAMPLES) == 0)
		return add_cpu_samples(b);
	if (strcasecmp(name, EVENT_THREAD_STATES) == 0) {
		add_thread_states(b);
		return NULL;
	}
	if (strcasecmp(name, EVENT_WAIT_SAMPLES) == 0) {
		note_fact(b, FACT_WAIT_SAMPLE);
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

struct error *sources_from_plan(const struct plan *plan, const struct perf_access *access,
				struct schemas *schemas, source_list *out,
				const struct sources_listener *listener)
{
	struct builder b = { plan, access, schemas, out, NULL, listener };

	sources_add(out, SOURCE_TASKS, "perf events", plan, false)->user_only = !access->kernel;
	vec_each(wish, &plan->wishes) {
		b.wish = wish;
		if (wish->perf_event)
			TRY(add_wish(&b));
	}
	return NULL;
}
