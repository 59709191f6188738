#include "config/record_config.h"

#include <fnmatch.h>

#include "base/config.h"
#include "base/text.h"
#include "clr/schemas.h"
#include "config/provider_names.h"

#define MAX_FREQUENCY 100000
/* A sample and its stack copy must fit in 64 KiB. The kernel shortens the copy until they do. */
#define MAX_STACK_SIZE 65528
#define MAX_REQUESTS 4096

void record_config_init(struct record_config *config)
{
	*config = (struct record_config){ .frequency = DEFAULT_FREQUENCY,
					  .stack_size = DEFAULT_STACK_SIZE,
					  .max_overhead = DEFAULT_MAX_OVERHEAD };
}

void record_config_deinit(struct record_config *config)
{
	vec_each(request, &config->requests) {
		free(request->enabled_by);
		free(request->perf_event);
		provider_spec_deinit(&request->provider);
	}
	vec_each(provider, &config->providers)
		provider_spec_deinit(provider);
	vec_each(pattern, &config->no_stacks)
		free(*pattern);
	vec_each(name, &config->profiles)
		free(*name);
	tracepoint_maps_free(&config->tracepoint_maps);
	request_tracing_deinit(&config->request_tracing);
	vec_free(&config->requests);
	vec_free(&config->providers);
	vec_free(&config->no_stacks);
	vec_free(&config->profiles);
}

static struct error *add_request(struct option_group *group, const char *option,
				 struct event_request request)
{
	request.enabled_by = xstrdup(group->profile ?: option);
	vec_push(&group->config->requests, request);
	return group->config->requests.len > MAX_REQUESTS ?
		       error_with(STATUS_ARGUMENT, "over %d providers and events are asked for",
				  MAX_REQUESTS) :
		       NULL;
}

static struct provider_spec *find_provider(const struct record_config *config, const char *name)
{
	vec_each(provider, &config->providers) {
		if (strcasecmp(provider->name, name) == 0)
			return provider;
	}
	return NULL;
}

/* Takes over `spec`. */
static struct error *add_provider(struct option_group *group, const char *option,
				  struct provider_spec spec)
{
	struct record_config *config = group->config;
	const char *known = provider_known_name(spec.name);

	if (known)
		replace_string(&spec.name, known);
	TRY(add_request(group, option, (struct event_request){ .provider = spec }));
	if (!find_provider(config, spec.name))
		vec_push(&config->providers,
			 (struct provider_spec){ .name = xstrdup(spec.name), .level = spec.level });
	/* Two sessions would double the events. */
	if (config->exception_level && strcmp(spec.name, CLR_PROVIDER) == 0)
		spec.keywords &= ~CLR_EXCEPTION_KEYWORD;
	return provider_spec_merge(find_provider(config, spec.name), &spec);
}

static struct error *add_named_provider(struct option_group *group, const char *text)
{
	struct provider_spec spec;

	TRY(provider_spec_parse(text, &spec));
	TRY(add_provider(group, "--providers", spec));
	vec_last(&group->config->requests)->is_named_by_user = !group->is_builtin;
	return NULL;
}

static struct error *set_providers(struct option_group *group, char *list)
{
	for (char *item; (item = provider_next_item(&list));) {
		/* Quotes may enclose one provider or several. */
		char *inside = text_unquote(item);
		for (const char *text; (text = provider_next_item(&inside));)
			TRY(add_named_provider(group, text));
	}
	return NULL;
}

static struct error *set_perf_events(struct option_group *group, char *list)
{
	for (char *item; (item = text_next_item(&list, ","));) {
		item = text_unquote(item);
		if (*item == ':' || text_ends(item, ":"))
			return error_remedy(
				error_with(STATUS_ARGUMENT, "'%s' is half of a tracepoint's name",
					   item),
				"write subsystem:event, as in sched:sched_switch or 'ext4:*'");
		TRY(add_request(group, "--perf-events",
				(struct event_request){ .perf_event = xstrdup(item) }));
	}
	return NULL;
}

static struct error *set_no_stacks(struct option_group *group, char *list)
{
	for (char *item; (item = text_next_item(&list, ","));)
		vec_push(&group->config->no_stacks, xstrdup(text_unquote(item)));
	return NULL;
}

static struct error *set_clr_events(struct option_group *group, char *value)
{
	return clr_keywords_parse(value, &group->clr_keywords);
}

static struct error *set_clr_level(struct option_group *group, char *value)
{
	group->has_clr_level = true;
	return level_parse(value, &group->clr_level);
}

static struct error *set_frequency(struct option_group *group, char *value)
{
	uint64_t hertz;

	if (!text_to_u64(value, 10, &hertz) || !hertz || hertz > MAX_FREQUENCY)
		return error_with(STATUS_ARGUMENT,
				  "the frequency must be a whole number from 1 to %d, not '%s'",
				  MAX_FREQUENCY, value);
	group->config->frequency = hertz;
	return NULL;
}

static struct error *set_stack_size(struct option_group *group, char *value)
{
	uint64_t bytes;

	if (!text_to_u64(value, 10, &bytes) || bytes > MAX_STACK_SIZE)
		return error_with(STATUS_ARGUMENT,
				  "the stack size must be a number of bytes from 0 to %d, not '%s'",
				  MAX_STACK_SIZE, value);
	group->config->stack_size = (bytes + 7) & -8;
	return NULL;
}

static struct error *set_transport(struct option_group *group, char *value)
{
	static const char *const names[] = { [TRANSPORT_AUTO] = "auto",
					     [TRANSPORT_USER_EVENTS] = "user-events",
					     [TRANSPORT_STREAM] = "stream" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (strcasecmp(value, names[i]) == 0) {
			group->config->transport = i;
			return NULL;
		}
	}
	return error_with(STATUS_ARGUMENT,
			  "the transport must be auto, user-events or stream, not '%s'", value);
}

static struct error *set_tracepoints(struct option_group *group, char *path)
{
	auto_free char *text = NULL;

	TRY(config_read(path, &text));
	return tracepoint_maps_parse(path, text, &group->config->tracepoint_maps);
}

static struct error *set_request_events(struct option_group *group, char *list)
{
	return request_tracing_set_events(&group->config->request_tracing,
					  group->profile ?: "--request-events", list);
}

static struct error *set_spans(struct option_group *group, char *list)
{
	return request_tracing_set_spans(&group->config->request_tracing, list);
}

static struct error *set_meters(struct option_group *group, char *list)
{
	return request_tracing_set_meters(&group->config->request_tracing, list);
}

static struct error *set_max_request_events(struct option_group *group, char *value)
{
	return request_tracing_set_max_events(&group->config->request_tracing, value);
}

static struct error *parse_switch(const char *name, const char *value, bool *ret)
{
	*ret = !*value || strcasecmp(value, "true") == 0;
	return *ret || strcasecmp(value, "false") == 0 ?
		       NULL :
		       error_with(STATUS_ARGUMENT, "%s is true or false, not '%s'", name, value);
}

static struct error *set_keep_literals(struct option_group *group, char *value)
{
	return parse_switch("keep-literals", value, &group->config->request_tracing.keeps_literals);
}

static struct error *set_max_overhead(struct option_group *group, char *value)
{
	char *end;
	double share = strtod(value, &end);
	bool is_none = strcasecmp(value, "none") == 0;

	group->config->has_max_overhead = true;
	group->config->max_overhead = is_none ? 0 : share;
	if (is_none || (share > 0 && share <= 100 && (!*end || strcmp(text_trim(end), "%") == 0)))
		return NULL;
	return error_with(STATUS_ARGUMENT,
			  "the overhead is a percentage, such as 2%% or 0.5, or none, not '%s'",
			  value);
}

static struct error *set_last_collection(struct option_group *group, char *value)
{
	return parse_switch("last-collection", value, &group->config->ends_with_collection);
}

static struct error *set_no_bpf(struct option_group *group, char *value)
{
	return parse_switch("no-bpf", value, &group->config->without_bpf);
}

static const struct {
	const char *name;
	struct error *(*set)(struct option_group *group, char *value);
} options[] = {
	{ "providers", set_providers },
	{ "clrevents", set_clr_events },
	{ "clreventlevel", set_clr_level },
	{ "perf-events", set_perf_events },
	{ "no-stacks", set_no_stacks },
	{ "frequency", set_frequency },
	{ "stack-size", set_stack_size },
	{ "transport", set_transport },
	{ "tracepoints", set_tracepoints },
	{ "request-events", set_request_events },
	{ "spans", set_spans },
	{ "meters", set_meters },
	{ "max-request-events", set_max_request_events },
	{ "keep-literals", set_keep_literals },
	{ "max-overhead", set_max_overhead },
	{ "no-bpf", set_no_bpf },
	{ "last-collection", set_last_collection },
};

bool record_config_has_option(const char *option)
{
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		if (strcmp(option, options[i].name) == 0)
			return true;
	}
	return false;
}

struct error *record_config_set(struct option_group *group, const char *option, const char *value)
{
	auto_free char *copy = xstrdup(value);
	auto_vec struct buf known = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		if (strcmp(option, options[i].name) == 0)
			return options[i].set(group, copy);
		buf_printf(&known, ", %s", options[i].name);
	}
	return error_remedy(error_with(STATUS_ARGUMENT, "unknown key '%s'", option),
			    "the keys are description, include%s", buf_string(&known));
}

struct error *record_config_end_group(struct option_group *group)
{
	if (!group->clr_keywords)
		return NULL;
	return add_provider(group, "--clrevents",
			    (struct provider_spec){ .name = xstrdup(CLR_PROVIDER),
						    .keywords = group->clr_keywords,
						    .level = group->has_clr_level ?
								     group->clr_level :
								     LEVEL_INFORMATIONAL });
}

/*
 * Takes over `source`. It joins the other providers if it is one of counters, if all have to go
 * through user_events, or if something else has asked for it: two sessions would double its events.
 */
static struct error *add_request_source(struct option_group *group, struct request_source source)
{
	struct record_config *config = group->config;
	struct request_tracing *tracing = &config->request_tracing;
	uint32_t bit = 1U << request_provider_named(source.spec.name);
	struct provider_spec *theirs =
		tracing->own_providers & bit ? NULL : find_provider(config, source.spec.name);

	if (theirs) {
		request_tracing_join_filters(theirs, &source.spec);
		if (theirs->arguments) { /* An interval or a list of meters is the user's to choose.
					  */
			free(source.spec.arguments);
			source.spec.arguments = NULL;
		}
		return add_provider(group, NULL, source.spec);
	}
	tracing->own_providers |= bit;
	if (!source.needed_for || config->transport == TRANSPORT_USER_EVENTS) {
		vec_push(&config->no_stacks, xstrdup(source.spec.name));
		return add_provider(group, NULL, source.spec);
	}
	vec_push(&tracing->sources, source);
	return add_request(group, NULL,
			   (struct event_request){ .provider = { .name = xstrdup(source.spec.name),
								 .keywords = source.spec.keywords,
								 .level = source.spec.level } });
}

struct error *record_config_finish(struct record_config *config)
{
	struct request_tracing *tracing = &config->request_tracing;
	struct option_group group = { .config = config, .profile = tracing->enabled_by };
	auto_vec request_source_list sources = { 0 };
	struct error *err = NULL;

	if (!tracing->enabled_by)
		return tracing->span_sources.len || tracing->meters.len ||
				       tracing->keeps_literals || tracing->has_max_events ?
			       error_with(STATUS_ARGUMENT,
					  "--spans, --meters, --keep-literals and "
					  "--max-request-events go with --profile requests") :
			       NULL;
	if (!tracing->has_max_events)
		tracing->max_events = DEFAULT_MAX_REQUEST_EVENTS;
	request_tracing_list(tracing, &sources);
	vec_each(source, &sources)
		err = error_first(err, add_request_source(&group, *source));
	return err;
}

void record_config_allow_thinning(struct record_config *config)
{
	struct provider_spec *clr = find_provider(config, CLR_PROVIDER);

	config->may_thin = config->max_overhead > 0 && config->transport != TRANSPORT_USER_EVENTS;
	if (!config->may_thin || !clr || !(clr->keywords & CLR_EXCEPTION_KEYWORD) ||
	    clr->keywords & CLR_MONITORING_KEYWORD || config->tracepoint_maps.len ||
	    !record_config_wants_stacks(config, CLR_PROVIDER))
		return;
	config->exception_level = clr->level ?: LEVEL_VERBOSE;
	clr->keywords &= ~CLR_EXCEPTION_KEYWORD;
}

bool record_config_has_event(const struct record_config *config, const char *perf_event)
{
	vec_each(request, &config->requests) {
		if (request->perf_event && strcasecmp(request->perf_event, perf_event) == 0)
			return true;
	}
	return false;
}

/* Returns the provider, or a pattern for it, that the request's events have in a trace. */
static char *provider_of(const struct event_request *request)
{
	const char *event = request->perf_event;

	if (!event)
		return xstrdup(request->provider.name);
	if (strchr(event, ':'))
		return xstrndup(event, strcspn(event, ":"));
	return xstrdup(strcasecmp(event, EVENT_FATAL_SIGNALS) == 0 ? "signal" : "perf");
}

bool record_config_may_give(const struct record_config *config, const char *provider)
{
	vec_each(request, &config->requests) {
		auto_free char *pattern = provider_of(request);
		if (fnmatch(pattern, provider, FNM_CASEFOLD) == 0)
			return true;
	}
	return false;
}

bool record_config_user_named(const struct record_config *config, const char *provider)
{
	vec_each(request, &config->requests) {
		if (request->is_named_by_user && strcasecmp(request->provider.name, provider) == 0)
			return true;
	}
	return false;
}

bool record_config_wants_stacks(const struct record_config *config, const char *name)
{
	vec_each(pattern, &config->no_stacks) {
		if (fnmatch(*pattern, name, FNM_CASEFOLD) == 0)
			return false;
	}
	return true;
}
