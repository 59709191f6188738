#include "record/transport.h"

#include "base/text.h"
#include "clr/request_events.h"
#include "clr/schemas.h"

/* Loader, JIT, IL maps, and the first use of precompiled methods. Names need the verbose level. */
#define NAMES_KEYWORDS 0x2000020018UL
/* TaskTransfer and AsyncCausalityOperation. */
#define AWAIT_STACK_KEYWORDS 0x9

static const struct tracepoint_map *map_of(const struct transport *t,
					   const struct provider_spec *provider)
{
	return tracepoint_maps_find(&t->config->tracepoint_maps, provider->name) ?:
		       tracepoint_maps_find(&t->builtin_maps, provider->name);
}

static struct error *add_tracepoint(struct transport *t, const struct provider_spec *provider,
				    const struct tracepoint_spec *tracepoint,
				    perf_source_list *sources)
{
	char *name;
	uint32_t id;

	TRY(user_events_register(&t->user_events, tracepoint->name, &name, &id));
	vec_push(&t->registered, (struct registered){ provider, name, tracepoint->ids });
	struct perf_source *source = perf_sources_add(
		sources, SOURCE_USER_EVENTS, name, t->config,
		tracepoint->stacks && record_config_wants_stacks(t->config, provider->name));
	source->type = PERF_TYPE_TRACEPOINT;
	source->config = id;
	source->provider = provider->name;
	return NULL;
}

static struct error *add_tracepoints(struct transport *t, const struct provider_spec *provider,
				     perf_source_list *sources)
{
	const struct tracepoint_map *map = map_of(t, provider);
	bool forced = t->config->transport == TRANSPORT_USER_EVENTS;

	if (forced && (!map || !map->tracepoints.len)) {
		auto_free char *name = text_identifier(provider->name);
		return add_tracepoint(t, provider,
				      &(struct tracepoint_spec){ .name = name, .stacks = true },
				      sources);
	}
	if (!map || provider->keywords & map->stream_keywords)
		return NULL;
	vec_each(tracepoint, &map->tracepoints) {
		if (forced || !tracepoint->unbounded)
			TRY(add_tracepoint(t, provider, tracepoint, sources));
	}
	return NULL;
}

static void forget_tracepoints(struct transport *t)
{
	vec_each(tracepoint, &t->registered)
		free(tracepoint->name);
	vec_free(&t->registered);
}

struct error *transport_suits_kernel(const struct runtime *runtime)
{
	return runtime->major >= 10 ?
		       NULL :
		       error_with(STATUS_TRACING,
				  "user_events needs .NET 10, and the process runs .NET %s",
				  runtime->version);
}

struct error *transport_check(const struct transport *t, const struct runtime *runtime)
{
	if (t->config->blocks && runtime->major < 11)
		return error_with(
			STATUS_FAILED,
			"--buffering-mode Block needs .NET 11, and the process runs .NET %s",
			runtime->version);
	vec_each(map, &t->config->tracepoint_maps) {
		if (runtime->major < 10 && (map->allowed.len || map->denied.len))
			return error_with(
				STATUS_TRACING,
				"filters by event id need .NET 10, and the process runs .NET %s",
				runtime->version);
	}
	return NULL;
}

static struct error *use_user_events(struct transport *t, const struct runtime *runtime,
				     perf_source_list *sources)
{
	TRY(user_events_open(&t->user_events, !t->config->exposed));
	if (runtime)
		TRY(transport_suits_kernel(runtime));
	TRY(tracepoint_maps_add_builtin(&t->builtin_maps));
	vec_each(provider, &t->config->providers)
		TRY(add_tracepoints(t, provider, sources));
	if (!transport_uses_kernel(t) && t->config->providers.len)
		t->why_streamed = xstrdup("these events may be too large for user_events");
	return NULL;
}

struct error *transport_init(struct transport *t, const struct record_config *config,
			     const struct runtime *runtime, perf_source_list *sources)
{
	size_t other_sources = sources->len;

	*t = (struct transport){ .config = config, .user_events.fd = -1 };
	if (runtime)
		TRY(transport_check(t, runtime));
	if (config->transport == TRANSPORT_STREAM ||
	    (config->transport == TRANSPORT_AUTO && !config->providers.len))
		return NULL;
	struct error *err = use_user_events(t, runtime, sources);
	if (!err)
		return NULL;
	if (config->exposed)
		return error_remedy(err, "'dntrace collect-linux --format perf' gives perf the "
					 "same events without user_events");
	if (config->transport == TRANSPORT_USER_EVENTS)
		return error_remedy(
			error_wrap(err, "cannot use --transport user-events"),
			"leave --transport out, and the same events come over a stream");
	t->why_streamed = error_text(err);
	error_free(err);
	forget_tracepoints(t);
	while (sources->len > other_sources)
		free(sources->at[--sources->len].name);
	return NULL;
}

void transport_deinit(struct transport *t)
{
	if (!t->config)
		return;
	forget_tracepoints(t);
	tracepoint_maps_free(&t->builtin_maps);
	user_events_close(&t->user_events);
	free(t->why_streamed);
}

bool transport_uses_kernel(const struct transport *t)
{
	return t->registered.len;
}

static void request_names(struct session_request *request)
{
	static const uint32_t wanted[] = { CLR_METHOD_LOAD,	   CLR_METHOD_UNLOAD,
					   CLR_MODULE_LOAD,	   CLR_ASSEMBLY_LOAD,
					   CLR_PRECOMPILED_METHOD, CLR_IL_MAP };
	struct session_provider provider = { .name = CLR_PROVIDER,
					     .keywords = NAMES_KEYWORDS,
					     .level = LEVEL_VERBOSE,
					     .only_listed = true };

	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		vec_push(&provider.filter, wanted[i]);
	vec_push(&request->providers, provider);
}

/* Returns the level of the runtime's provider, ignoring requests that are only for wait events. */
static uint8_t level_without_waits(const struct record_config *config)
{
	uint8_t level = 0;

	vec_each(request, &config->requests) {
		if (!request->perf_event && strcmp(request->provider.name, CLR_PROVIDER) == 0 &&
		    request->provider.keywords != CLR_WAIT_KEYWORD)
			level = MAX(level, request->provider.level ?: LEVEL_VERBOSE);
	}
	return level ?: LEVEL_VERBOSE;
}

/*
 * Returns true if this runtime event is more verbose than `level`, and is not a wait event.
 *
 * Wait events are verbose, and a session has one level for all of a provider's keywords. Asking for
 * them must not bring in the other verbose events, such as a stack walk for every 100 kB allocated.
 */
static bool is_above_level(uint32_t id, uint8_t level)
{
	auto_draft struct schema_draft draft = {
		.schema = { .provider = CLR_PROVIDER, .name = "", .id = id }
	};

	if (level < LEVEL_VERBOSE && id <= CLR_ALLOCATION_SAMPLED)
		clr_describe_schema(&draft);
	return draft.schema.level > level && draft.schema.keywords != CLR_WAIT_KEYWORD;
}

/* What decides whether one session carries an event of one provider. */
struct selection {
	const struct tracepoint_map *map; /* may be NULL */
	const struct session_provider *tracepoints;
	bool in_kernel;
	uint8_t level;
};

static bool is_selected(const struct selection *s, uint32_t id)
{
	bool has_tracepoint = false;

	if (s->map && (id_list_has(&s->map->denied, id) ||
		       (s->map->allowed.len && !id_list_has(&s->map->allowed, id))))
		return false;
	vec_each(tracepoint, &s->tracepoints->tracepoints)
		has_tracepoint |= !tracepoint->ids.len || id_list_has(&tracepoint->ids, id);
	return has_tracepoint == s->in_kernel && !is_above_level(id, s->level);
}

static void note_highest(uint32_t *highest, const id_list *ids)
{
	vec_each(id, ids)
		*highest = MAX(*highest, *id);
}

/*
 * Sets the provider's filter by event id. Each id is listed only once, because a runtime that meets
 * an id twice lets no event of the provider through.
 */
static void set_filter(struct session_provider *provider, const struct selection *s)
{
	uint32_t highest = CLR_ALLOCATION_SAMPLED;

	vec_each(tracepoint, &provider->tracepoints)
		note_highest(&highest, &tracepoint->ids);
	if (s->map) {
		note_highest(&highest, &s->map->allowed);
		note_highest(&highest, &s->map->denied);
	}
	provider->only_listed = !is_selected(s, highest + 1);
	for (uint32_t id = 0; id <= highest; id++) {
		if (is_selected(s, id) == provider->only_listed)
			vec_push(&provider->filter, id);
	}
}

static void request_provider(const struct transport *t, int major, const struct provider_spec *spec,
			     enum session_role role, bool use_kernel,
			     struct session_request *request)
{
	/*
	 * With no keywords at all, an EventSource silently drops the events that it writes from an
	 * array of objects. The session keywords select nothing more, and prevent that.
	 */
	struct session_provider provider = { .name = spec->name,
					     .arguments = spec->arguments,
					     .keywords = spec->keywords ?: SESSION_KEYWORDS,
					     .level = spec->level };
	struct selection selection = { .map = map_of(t, spec),
				       .tracepoints = &provider,
				       .in_kernel = role == SESSION_KERNEL,
				       .level = LEVEL_VERBOSE };

	if (role != SESSION_KERNEL &&
	    record_config_wants_stacks(t->config, spec->name) != (role != SESSION_PLAIN_STREAM))
		return;
	if (strcmp(spec->name, CLR_PROVIDER) == 0 && level_without_waits(t->config) < spec->level) {
		selection.level = level_without_waits(t->config);
		/* Before .NET 9 there are no wait events, so the lower level is enough. */
		provider.level = major < 9 ? selection.level : spec->level;
	}
	vec_each(tracepoint, &t->registered) {
		if (use_kernel && tracepoint->provider == spec)
			vec_push(&provider.tracepoints,
				 (struct session_tracepoint){ tracepoint->name, tracepoint->ids });
	}
	set_filter(&provider, &selection);
	if (provider.only_listed && !provider.filter.len)
		vec_free(&provider.tracepoints);
	else
		vec_push(&request->providers, provider);
}

static void request_sources(const struct request_tracing *tracing, enum request_coverage coverage,
			    struct session_request *request)
{
	vec_each(source, &tracing->sources) {
		struct session_provider provider = { .name = source->spec.name,
						     .arguments = source->spec.arguments,
						     .keywords = source->spec.keywords ?:
									 SESSION_KEYWORDS,
						     .level = source->spec.level };
		if (source->needed_for != coverage)
			continue;
		for (const uint32_t *id = source->unwanted_ids; id && *id; id++)
			vec_push(&provider.filter, *id);
		vec_push(&request->providers, provider);
	}
}

static void request_await_stacks(struct session_request *request)
{
	struct session_provider provider = { .name = request_provider_name(PROVIDER_TASKS),
					     .keywords = AWAIT_STACK_KEYWORDS,
					     .level = LEVEL_INFORMATIONAL,
					     .only_listed = true };

	vec_push(&provider.filter, TASK_WAIT_BEGIN);
	vec_push(&provider.filter, TASK_OPERATION_BEGIN);
	vec_push(&request->providers, provider);
}

void transport_request(const struct transport *t, const struct runtime *runtime,
		       enum session_role role, bool use_kernel, struct session_request *ret)
{
	*ret = (struct session_request){
		.user_events_fd = role == SESSION_KERNEL ? t->user_events.fd : -1,
		.stacks = role == SESSION_STREAM || role == SESSION_EXCEPTIONS ||
			  role == SESSION_AWAIT_STACKS,
		.rundown = role == SESSION_RUNDOWN,
		.blocks = t->config->blocks &&
			  (role == SESSION_STREAM || role == SESSION_PLAIN_STREAM ||
			   role == SESSION_EXCEPTIONS || role == SESSION_REQUESTS),
	};
	if (role == SESSION_NAMES) {
		request_names(ret);
	} else if (role == SESSION_RUNDOWN) {
		/* A session needs a provider, even one that does not exist. */
		vec_push(&ret->providers,
			 (struct session_provider){ .name = "Dntrace-Rundown", .level = 1 });
	} else if (role == SESSION_EXCEPTIONS) {
		ret->buffer_mb = t->config->buffer_mb;
		if (t->config->exception_level)
			vec_push(&ret->providers,
				 (struct session_provider){ .name = CLR_PROVIDER,
							    .keywords = CLR_EXCEPTION_KEYWORD,
							    .level = t->config->exception_level });
	} else if (role == SESSION_REFRESH || role == SESSION_COLLECTION) {
		ret->buffer_mb = 1;
		vec_push(&ret->providers,
			 (struct session_provider){
				 .name = CLR_PROVIDER,
				 .keywords = role == SESSION_COLLECTION ? CLR_COLLECT_KEYWORDS : 0,
				 .level = LEVEL_CRITICAL });
	} else if (role == SESSION_COUNTERS) {
		vec_push(&ret->providers,
			 (struct session_provider){
				 .name = request_provider_name(PROVIDER_RUNTIME_COUNTERS),
				 .arguments = t->config->max_overhead < DEFAULT_MAX_OVERHEAD ?
						      "EventCounterIntervalSec=0.5" :
						      "EventCounterIntervalSec=0.1",
				 .keywords = SESSION_KEYWORDS,
				 .level = LEVEL_CRITICAL });
	} else if (role == SESSION_AWAIT_STACKS) {
		ret->buffer_mb = t->config->buffer_mb;
		request_await_stacks(ret);
	} else if (role == SESSION_REQUESTS || role == SESSION_AWAITS) {
		ret->buffer_mb = t->config->buffer_mb;
		request_sources(&t->config->request_tracing, session_role_coverage(role), ret);
	} else {
		ret->buffer_mb = t->config->buffer_mb;
		vec_each(provider, &t->config->providers)
			request_provider(t, runtime->major, provider, role, use_kernel, ret);
	}
}

void session_request_deinit(struct session_request *request)
{
	vec_each(provider, &request->providers) {
		vec_free(&provider->filter);
		vec_free(&provider->tracepoints);
	}
	vec_free(&request->providers);
}
