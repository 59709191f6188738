#include "record/transport.h"

#include "base/text.h"
#include "clr/schemas.h"

/* Loader, JIT, and the first use of precompiled methods. Method names need the verbose level. */
#define NAMES_KEYWORDS 0x2000000018UL

static const struct route *route_of(const struct transport *t, const struct provider_spec *provider)
{
	return routes_find(&t->plan->routes, provider->name) ?:
		       routes_find(&t->builtin_routes, provider->name);
}

static struct error *add_tracepoint(struct transport *t, const struct provider_spec *provider,
				    const struct route_tracepoint *tracepoint, source_list *sources)
{
	char *name;
	uint32_t id;

	TRY(user_events_register(&t->user_events, tracepoint->name, &name, &id));
	vec_push(&t->registered, (struct registered){ provider, name, tracepoint->ids });
	struct source *source =
		sources_add(sources, SOURCE_USER_EVENTS, name, t->plan,
			    tracepoint->stacks && plan_wants_stacks(t->plan, provider->name));
	source->type = PERF_TYPE_TRACEPOINT;
	source->config = id;
	source->provider = provider->name;
	return NULL;
}

static struct error *add_tracepoints(struct transport *t, const struct provider_spec *provider,
				     source_list *sources)
{
	const struct route *route = route_of(t, provider);
	bool forced = t->plan->transport == TRANSPORT_USER_EVENTS;

	if (forced && (!route || !route->tracepoints.len)) {
		auto_free char *name = text_identifier(provider->name);
		return add_tracepoint(t, provider,
				      &(struct route_tracepoint){ name, .stacks = true }, sources);
	}
	if (!route || provider->keywords & route->stream_keywords)
		return NULL;
	vec_each(tracepoint, &route->tracepoints) {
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
	vec_each(route, &t->plan->routes) {
		if (runtime->major < 10 && (route->allowed.len || route->denied.len))
			return error_with(
				STATUS_TRACING,
				"filters by event id need .NET 10, and the process runs .NET %s",
				runtime->version);
	}
	return NULL;
}

static struct error *use_user_events(struct transport *t, const struct runtime *runtime,
				     source_list *sources)
{
	TRY(user_events_open(&t->user_events, !t->plan->exposed));
	if (runtime)
		TRY(transport_suits_kernel(runtime));
	TRY(routes_add_builtin(&t->builtin_routes));
	vec_each(provider, &t->plan->providers)
		TRY(add_tracepoints(t, provider, sources));
	if (!transport_uses_kernel(t) && t->plan->providers.len)
		t->why_streamed = xstrdup("these events may be too large for user_events");
	return NULL;
}

struct error *transport_init(struct transport *t, const struct plan *plan,
			     const struct runtime *runtime, source_list *sources)
{
	size_t other_sources = sources->len;

	*t = (struct transport){ .plan = plan, .user_events.fd = -1 };
	if (runtime)
		TRY(transport_check(t, runtime));
	if (plan->transport == TRANSPORT_STREAM ||
	    (plan->transport == TRANSPORT_AUTO && !plan->providers.len))
		return NULL;
	struct error *err = use_user_events(t, runtime, sources);
	if (!err)
		return NULL;
	if (plan->exposed)
		return error_remedy(err, "'dntrace collect-linux --format perf' gives perf the "
					 "same events without user_events");
	if (plan->transport == TRANSPORT_USER_EVENTS)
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
	if (!t->plan)
		return;
	forget_tracepoints(t);
	routes_free(&t->builtin_routes);
	user_events_close(&t->user_events);
	free(t->why_streamed);
}

bool transport_uses_kernel(const struct transport *t)
{
	return t->registered.len;
}

static void request_names(struct session_request *request)
{
	static const uint32_t wanted[] = { CLR_METHOD_LOAD, CLR_METHOD_UNLOAD, CLR_MODULE_LOAD,
					   CLR_ASSEMBLY_LOAD, CLR_PRECOMPILED_METHOD };
	struct session_provider provider = { CLR_PROVIDER, .keywords = NAMES_KEYWORDS,
					     .level = LEVEL_VERBOSE, .only_listed = true };

	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
		vec_push(&provider.filter, wanted[i]);
	vec_push(&request->providers, provider);
}

/* The level that the runtime's provider would have but for wishes for wait events alone. */
static uint8_t level_without_waits(const struct plan *plan)
{
	uint8_t level = 0;

	vec_each(wish, &plan->wishes) {
		if (!wish->perf_event && strcmp(wish->provider.name, CLR_PROVIDER) == 0 &&
		    wish->provider.keywords != CLR_WAIT_KEYWORD)
			level = MAX(level, wish->provider.level ?: LEVEL_VERBOSE);
	}
	return level ?: LEVEL_VERBOSE;
}

/*
 * Wait events are verbose, and a session has one level for all of a provider's keywords. Asking for
 * them must not bring in the other verbose events, such as a stack walk for every 100 kB allocated.
 */
static bool is_above_level(uint32_t id, uint8_t level)
{
	auto_draft struct schema_draft draft = {
		.schema = { .provider = CLR_PROVIDER, .name = "", .id = id }
	};

	if (level < LEVEL_VERBOSE && id <= CLR_ALLOCATION_SAMPLED)
		catalogue_describe(&draft);
	return draft.schema.level > level && draft.schema.keywords != CLR_WAIT_KEYWORD;
}

/* What decides whether one session carries an event of one provider. */
struct selection {
	const struct route *route; /* may be NULL */
	const struct session_provider *tracepoints;
	bool in_kernel;
	uint8_t level;
};

static bool is_selected(const struct selection *s, uint32_t id)
{
	bool has_tracepoint = false;

	if (s->route && (id_list_has(&s->route->denied, id) ||
			 (s->route->allowed.len && !id_list_has(&s->route->allowed, id))))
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
 * Lists each exception once: a runtime that meets an id twice lets no event of the provider
 * through.
 */
static void set_filter(struct session_provider *provider, const struct selection *s)
{
	uint32_t highest = CLR_ALLOCATION_SAMPLED;

	vec_each(tracepoint, &provider->tracepoints)
		note_highest(&highest, &tracepoint->ids);
	if (s->route) {
		note_highest(&highest, &s->route->allowed);
		note_highest(&highest, &s->route->denied);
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
	struct session_provider provider = { spec->name, spec->arguments,
					     spec->keywords ?: SESSION_KEYWORDS, spec->level,
					     .only_listed = false };
	struct selection selection = { route_of(t, spec), &provider, role == SESSION_KERNEL,
				       LEVEL_VERBOSE };

	if (role != SESSION_KERNEL && plan_wants_stacks(t->plan, spec->name) != request->stacks)
		return;
	if (strcmp(spec->name, CLR_PROVIDER) == 0 && level_without_waits(t->plan) < spec->level) {
		selection.level = level_without_waits(t->plan);
		provider.level =
			major < 9 ? selection.level : spec->level; /* which has no wait events */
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

void transport_request(const struct transport *t, const struct runtime *runtime,
		       enum session_role role, bool use_kernel, struct session_request *ret)
{
	*ret = (struct session_request){
		.user_events_fd = role == SESSION_KERNEL ? t->user_events.fd : -1,
		.stacks = role == SESSION_STREAM,
		.rundown = role == SESSION_RUNDOWN,
	};
	if (role == SESSION_NAMES) {
		request_names(ret);
	} else if (role == SESSION_RUNDOWN) {
		/* A session needs a provider, even one that does not exist. */
		vec_push(&ret->providers,
			 (struct session_provider){ .name = "Dntrace-Rundown", .level = 1 });
	} else {
		ret->buffer_mb = t->plan->buffer_mb;
		vec_each(provider, &t->plan->providers)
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
