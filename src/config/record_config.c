#include "config/record_config.h"

#include <fnmatch.h>

#include "base/config.h"
#include "base/text.h"
#include "clr/schemas.h"

#define MAX_FREQUENCY 100000
/* A sample, with its copy, has to fit in 64 KiB. The kernel shortens the copy to make it so. */
#define MAX_STACK_SIZE 65528
#define MAX_WISHES 4096

void plan_init(struct plan *plan)
{
	*plan = (struct plan){ .frequency = DEFAULT_FREQUENCY, .stack_size = DEFAULT_STACK_SIZE };
}

void plan_deinit(struct plan *plan)
{
	vec_each(wish, &plan->wishes) {
		free(wish->enabled_by);
		free(wish->perf_event);
		provider_spec_deinit(&wish->provider);
	}
	vec_each(provider, &plan->providers)
		provider_spec_deinit(provider);
	vec_each(pattern, &plan->no_stacks)
		free(*pattern);
	vec_each(name, &plan->profiles)
		free(*name);
	routes_free(&plan->routes);
	vec_free(&plan->wishes);
	vec_free(&plan->providers);
	vec_free(&plan->no_stacks);
	vec_free(&plan->profiles);
}

static struct error *add_wish(struct plan_scope *scope, const char *option, struct wish wish)
{
	wish.enabled_by = xstrdup(scope->profile ?: option);
	vec_push(&scope->plan->wishes, wish);
	return scope->plan->wishes.len > MAX_WISHES ?
		       error_with(STATUS_ARGUMENT, "over %d providers and events are asked for",
				  MAX_WISHES) :
		       NULL;
}

/* Takes over `spec`. */
static struct error *add_provider(struct plan_scope *scope, const char *option,
				  struct provider_spec spec)
{
	struct plan *plan = scope->plan;

	if (strcasecmp(spec.name, CLR_PROVIDER) == 0)
		replace_string(&spec.name, CLR_PROVIDER);
	TRY(add_wish(scope, option, (struct wish){ .provider = spec }));
	vec_each(provider, &plan->providers) {
		if (strcasecmp(provider->name, spec.name) == 0)
			return provider_spec_merge(provider, &spec);
	}
	vec_push(&plan->providers,
		 (struct provider_spec){ xstrdup(spec.name), 0, spec.level, NULL });
	return provider_spec_merge(vec_last(&plan->providers), &spec);
}

static struct error *set_providers(struct plan_scope *scope, char *list)
{
	for (const char *item; (item = provider_next_item(&list));) {
		struct provider_spec spec;
		TRY(provider_spec_parse(item, &spec));
		TRY(add_provider(scope, "--providers", spec));
	}
	return NULL;
}

static struct error *set_perf_events(struct plan_scope *scope, char *list)
{
	for (const char *item; (item = text_next_item(&list, ","));) {
		if (*item == ':' || text_ends(item, ":"))
			return error_remedy(
				error_with(STATUS_ARGUMENT, "'%s' is half of a tracepoint's name",
					   item),
				"write subsystem:event, as in sched:sched_switch or 'ext4:*'");
		TRY(add_wish(scope, "--perf-events", (struct wish){ .perf_event = xstrdup(item) }));
	}
	return NULL;
}

static struct error *set_no_stacks(struct plan_scope *scope, char *list)
{
	for (const char *item; (item = text_next_item(&list, ","));)
		vec_push(&scope->plan->no_stacks, xstrdup(item));
	return NULL;
}

static struct error *set_clr_events(struct plan_scope *scope, char *value)
{
	return clr_keywords_parse(value, &scope->clr_keywords);
}

static struct error *set_clr_level(struct plan_scope *scope, char *value)
{
	scope->has_clr_level = true;
	return level_parse(value, &scope->clr_level);
}

static struct error *set_frequency(struct plan_scope *scope, char *value)
{
	uint64_t hertz;

	if (!text_to_u64(value, 10, &hertz) || !hertz || hertz > MAX_FREQUENCY)
		return error_with(STATUS_ARGUMENT,
				  "the frequency must be a whole number from 1 to %d, not '%s'",
				  MAX_FREQUENCY, value);
	scope->plan->frequency = hertz;
	return NULL;
}

static struct error *set_stack_size(struct plan_scope *scope, char *value)
{
	uint64_t bytes;

	if (!text_to_u64(value, 10, &bytes) || bytes > MAX_STACK_SIZE)
		return error_with(STATUS_ARGUMENT,
				  "the stack size must be a number of bytes from 0 to %d, not '%s'",
				  MAX_STACK_SIZE, value);
	scope->plan->stack_size = (bytes + 7) & -8;
	return NULL;
}

static struct error *set_transport(struct plan_scope *scope, char *value)
{
	static const char *const names[] = { [TRANSPORT_AUTO] = "auto",
					     [TRANSPORT_USER_EVENTS] = "user-events",
					     [TRANSPORT_STREAM] = "stream" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (strcasecmp(value, names[i]) == 0) {
			scope->plan->transport = i;
			return NULL;
		}
	}
	return error_with(STATUS_ARGUMENT,
			  "the transport must be auto, user-events or stream, not '%s'", value);
}

static struct error *set_tracepoints(struct plan_scope *scope, char *path)
{
	auto_free char *text = NULL;

	TRY(config_read(path, &text));
	return routes_parse(path, text, &scope->plan->routes);
}

static const struct {
	const char *name;
	struct error *(*set)(struct plan_scope *scope, char *value);
} options[] = {
	{ "providers", set_providers },	    { "clrevents", set_clr_events },
	{ "clreventlevel", set_clr_level }, { "perf-events", set_perf_events },
	{ "no-stacks", set_no_stacks },	    { "frequency", set_frequency },
	{ "stack-size", set_stack_size },   { "transport", set_transport },
	{ "tracepoints", set_tracepoints },
};

bool plan_has_option(const char *option)
{
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		if (strcmp(option, options[i].name) == 0)
			return true;
	}
	return false;
}

struct error *plan_set(struct plan_scope *scope, const char *option, const char *value)
{
	auto_free char *copy = xstrdup(value);
	auto_vec struct buf known = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		if (strcmp(option, options[i].name) == 0)
			return options[i].set(scope, copy);
		buf_printf(&known, ", %s", options[i].name);
	}
	return error_remedy(error_with(STATUS_ARGUMENT, "unknown key '%s'", option),
			    "the keys are description, include%s", buf_string(&known));
}

struct error *plan_end_scope(struct plan_scope *scope)
{
	if (!scope->clr_keywords)
		return NULL;
	return add_provider(scope, "--clrevents",
			    (struct provider_spec){ xstrdup(CLR_PROVIDER), scope->clr_keywords,
						    scope->has_clr_level ? scope->clr_level :
									   LEVEL_INFORMATIONAL,
						    NULL });
}

bool plan_has_event(const struct plan *plan, const char *perf_event)
{
	vec_each(wish, &plan->wishes) {
		if (wish->perf_event && strcasecmp(wish->perf_event, perf_event) == 0)
			return true;
	}
	return false;
}

bool plan_may_give(const struct plan *plan, const char *provider)
{
	vec_each(wish, &plan->wishes) {
		const char *event = wish->perf_event;
		auto_free char *pattern = !event ? xstrdup(wish->provider.name) :
					  strchr(event, ':') ?
						   xstrndup(event, strcspn(event, ":")) :
						   xstrdup("perf");
		if (fnmatch(pattern, provider, FNM_CASEFOLD) == 0)
			return true;
	}
	return false;
}

bool plan_wants_stacks(const struct plan *plan, const char *name)
{
	vec_each(pattern, &plan->no_stacks) {
		if (fnmatch(*pattern, name, FNM_CASEFOLD) == 0)
			return false;
	}
	return true;
}
