#include "record/transport.h"

#include "trace/catalogue.h"

/* Loader, JIT, and the first use of precompiled methods. Method names need the verbose level. */
#define NAMES_KEYWORDS 0x2000000018UL

static struct error *add_tracepoint(struct transport *t, const struct provider_spec *provider,
				    struct route_tracepoint *tracepoint, source_list *sources)
{
	char *name;
	uint32_t id;

	TRY(user_events_register(&t->user_events, tracepoint->name, &name, &id));
	free(tracepoint->name);
	tracepoint->name = name;
	struct source *source =
		sources_add(sources, SOURCE_USER_EVENTS, name, t->plan,
			    tracepoint->stacks && plan_wants_stacks(t->plan, provider->name));
	source->type = PERF_TYPE_TRACEPOINT;
	source->config = id;
	source->provider = provider->name;
	return NULL;
}

/* Leaves in `route` the tracepoints that this provider is to use. */
static struct error *choose_route(const struct plan *plan, const struct provider_spec *provider,
				  struct route *route)
{
	bool forced = plan->transport == TRANSPORT_USER_EVENTS;

	TRY(route_find(provider->name, route));
	if (provider->keywords & route->stream_keywords)
		route_deinit(route);
	else if (!route->provider &&
		 forced) /* records do not name their provider, so each gets its own */
		vec_push(&route->tracepoints,
			 (struct route_tracepoint){
				 xasprintf("provider%td", provider - plan->providers.at),
				 .stacks = true });
	for (size_t i = route->tracepoints.len; i-- && !forced;) {
		struct route_tracepoint *tracepoint = &route->tracepoints.at[i];
		if (!tracepoint->unbounded)
			continue;
		free(tracepoint->name);
		vec_free(&tracepoint->ids);
		*tracepoint = route->tracepoints.at[--route->tracepoints.len];
	}
	return NULL;
}

static void forget_routes(struct transport *t)
{
	vec_each(route, &t->routes)
		route_deinit(route);
	vec_free(&t->routes);
}

static struct error *use_user_events(struct transport *t, const struct runtime *runtime,
				     source_list *sources)
{
	TRY(user_events_open(&t->user_events));
	if (runtime->major < 10)
		return error_with(STATUS_TRACING,
				  "user_events needs .NET 10, and the process runs .NET %s",
				  runtime->version);
	vec_each(provider, &t->plan->providers) {
		vec_push(&t->routes, (struct route){ 0 });
		TRY(choose_route(t->plan, provider, vec_last(&t->routes)));
		vec_each(tracepoint, &vec_last(&t->routes)->tracepoints)
			TRY(add_tracepoint(t, provider, tracepoint, sources));
	}
	if (!transport_uses_kernel(t) && t->plan->providers.len)
		t->why_streamed = xstrdup("these events may be too large for user_events");
	return NULL;
}

struct error *transport_init(struct transport *t, const struct plan *plan,
			     const struct runtime *runtime, source_list *sources)
{
	size_t other_sources = sources->len;

	*t = (struct transport){ .plan = plan, .major = runtime->major, .user_events.fd = -1 };
	if (plan->transport == TRANSPORT_STREAM ||
	    (plan->transport == TRANSPORT_AUTO && !plan->providers.len))
		return NULL;
	struct error *err = use_user_events(t, runtime, sources);
	if (!err)
		return NULL;
	if (plan->transport == TRANSPORT_USER_EVENTS)
		return error_remedy(
			error_wrap(err, "cannot use --transport user-events"),
			"leave --transport out, and the same events come over a stream");
	t->why_streamed = error_text(err);
	error_free(err);
	forget_routes(t);
	while (sources->len > other_sources)
		free(sources->at[--sources->len].name);
	return NULL;
}

void transport_deinit(struct transport *t)
{
	if (!t->plan)
		return;
	forget_routes(t);
	user_events_close(&t->user_events);
	free(t->why_streamed);
}

bool transport_uses_kernel(const struct transport *t)
{
	vec_each(route, &t->routes) {
		if (route->tracepoints.len)
			return true;
	}
	return false;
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

static bool is_above_level(uint32_t id, uint8_t level)
{
	auto_draft struct schema_draft draft = {
		.schema = { .provider = CLR_PROVIDER, .name = "", .id = id }
	};

	catalogue_describe(&draft);
	return draft.schema.level > level && draft.schema.keywords != CLR_WAIT_KEYWORD;
}

/*
 * Wait events are verbose, and a session has one level for all of a provider's keywords. Asking for
 * them must not bring in the other verbose events, such as a stack walk for every 100 kB allocated.
 */
static void keep_level_down(const struct transport *t, struct session_provider *provider)
{
	uint8_t level = level_without_waits(t->plan);
	size_t kept = 0;

	if (level == LEVEL_VERBOSE || strcmp(provider->name, CLR_PROVIDER) != 0)
		return;
	if (t->major < 9) /* which has no wait events */
		provider->level = level;
	if (!provider->only_listed) {
		for (uint32_t id = 0; id <= CLR_ALLOCATION_SAMPLED; id++) {
			if (is_above_level(id, level))
				vec_push(&provider->filter, id);
		}
		return;
	}
	vec_each(id, &provider->filter) {
		if (!is_above_level(*id, level))
			provider->filter.at[kept++] = *id;
	}
	provider->filter.len = kept;
}

/* The two sessions split a provider by one list of ids: one allows them, the other denies them. */
static void request_provider(const struct transport *t, const struct provider_spec *spec,
			     const struct route *route, enum session_role role,
			     struct session_request *request)
{
	struct session_provider provider = { spec->name, spec->arguments, spec->keywords,
					     spec->level, .only_listed = false };
	bool all_in_kernel = false, in_kernel = role == SESSION_KERNEL;

	/*
	 * With no keywords at all, an EventSource silently drops the events that it writes from an
	 * array of objects. These select nothing more, and prevent that.
	 */
	provider.keywords = provider.keywords ?: SESSION_KEYWORDS;

	vec_each(tracepoint, &route->tracepoints)
		all_in_kernel |= !tracepoint->ids.len;
	if (in_kernel ? !route->tracepoints.len :
			all_in_kernel || plan_wants_stacks(t->plan, spec->name) != request->stacks)
		return;
	provider.only_listed = in_kernel && !all_in_kernel;
	vec_each(tracepoint, &route->tracepoints) {
		if (in_kernel)
			vec_push(&provider.tracepoints,
				 (struct session_tracepoint){ tracepoint->name, tracepoint->ids });
		for (size_t i = 0; !all_in_kernel && i < tracepoint->ids.len; i++)
			vec_push(&provider.filter, tracepoint->ids.at[i]);
	}
	keep_level_down(t, &provider);
	vec_push(&request->providers, provider);
}

void transport_request(const struct transport *t, enum session_role role, bool use_kernel,
		       struct session_request *ret)
{
	static const struct route streamed;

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
		for (size_t i = 0; i < t->plan->providers.len; i++)
			request_provider(t, &t->plan->providers.at[i],
					 use_kernel && t->routes.len ? &t->routes.at[i] : &streamed,
					 role, ret);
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
