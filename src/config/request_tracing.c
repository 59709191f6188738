#include "config/request_tracing.h"

#include "base/text.h"

#define FILTER_KEY "FilterAndPayloadSpecs="
#define EVERY_SECOND "EventCounterIntervalSec=1"

/* Activity ids in every event's header, and an event whenever a thread's id changes. */
#define ACTIVITY_KEYWORDS 0x40080
/* An event when a task is created, and when it runs or completes. */
#define AWAIT_KEYWORDS 0x28

#define WEB "Microsoft.AspNetCore/Microsoft.AspNetCore."
#define EF "Microsoft.EntityFrameworkCore/Microsoft.EntityFrameworkCore.Database.Command."
#define TRACE_ID KEY_TRACE_ID "=*Activity.TraceId"
#define ANSWER                                                                       \
	":-" KEY_STATUS "=httpContext.Response.StatusCode;" TRACE_ID ";" KEY_SPAN_ID \
	"=*Activity.SpanId"
#define COMMAND KEY_SQL "=Command.CommandText"
#define OPERATION KEY_OPERATION "=OperationId"
#define SQLCLIENT(namespace)                                                                    \
	"SqlClientDiagnosticListener/" namespace ".WriteCommandBefore:-" OPERATION ";" COMMAND, \
		"SqlClientDiagnosticListener/" namespace ".WriteCommandAfter:-" OPERATION,      \
		"SqlClientDiagnosticListener/" namespace ".WriteCommandError:-" OPERATION

/* The "-" keeps out every property that a line does not name. None of these creates an Activity. */
static const char *const filter_lines[] = {
	WEB "Routing.EndpointMatched:-" KEY_ROUTE_VALUES
	    "=Request.RouteValues.*Enumerate;" TRACE_ID,
	WEB "Mvc.BeforeAction:-" KEY_TEMPLATE
	    "=ActionDescriptor.AttributeRouteInfo.Template;" KEY_ACTION
	    "=ActionDescriptor.Parameters.Count",
	WEB "Hosting.EndRequest" ANSWER,
	WEB "Hosting.UnhandledException" ANSWER,
	EF "CommandExecuted:-" COMMAND ";" KEY_TICKS "=Duration.Ticks",
	EF "CommandError:-" COMMAND ";" KEY_TICKS "=Duration.Ticks",
	SQLCLIENT("Microsoft.Data.SqlClient"),
	SQLCLIENT("System.Data.SqlClient"),
};

/* Npgsql's pools, under the names of versions 8 and 10. The other pools have EventCounters. */
static const char *const pool_meters[] = {
	"Npgsql\\db.client.connections.usage",
	"Npgsql\\db.client.connections.max",
	"Npgsql\\db.client.connections.pending_requests",
	"Npgsql\\db.client.connections.timeouts",
	"Npgsql\\db.client.connection.count",
	"Npgsql\\db.client.connection.max",
	"Npgsql\\db.client.connection.npgsql.pending_requests",
	"Npgsql\\db.client.connection.npgsql.timeouts",
};

#define IDS(...) ((const uint32_t[]){ __VA_ARGS__, 0 })

/* Kestrel stays at the lowest level: its activities would become the parents of the requests. */
static const struct row {
	enum request_provider provider;
	enum request_coverage needed_for;
	uint64_t keywords;
	uint8_t level;
	bool has_counters;
	const uint32_t *unwanted_ids;
} rows[] = {
	{ PROVIDER_TASKS, COVERAGE_AWAITS, AWAIT_KEYWORDS, LEVEL_INFORMATIONAL, false,
	  IDS(15, 18) },
	{ PROVIDER_TASKS, COVERAGE_REQUESTS, ACTIVITY_KEYWORDS, LEVEL_INFORMATIONAL, false, NULL },
	{ PROVIDER_DIAGNOSTIC_SOURCE, COVERAGE_REQUESTS, 0x802, LEVEL_INFORMATIONAL, false, NULL },
	{ PROVIDER_HTTP, COVERAGE_REQUESTS, 1, LEVEL_INFORMATIONAL, true,
	  IDS(4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16) },
	{ PROVIDER_DNS, COVERAGE_REQUESTS, 0, LEVEL_INFORMATIONAL, false, NULL },
	{ PROVIDER_SOCKETS, COVERAGE_REQUESTS, 0, LEVEL_INFORMATIONAL, false, IDS(4, 5, 6) },
	{ PROVIDER_TLS, COVERAGE_REQUESTS, 0, LEVEL_INFORMATIONAL, false, NULL },
	{ PROVIDER_NPGSQL, COVERAGE_REQUESTS, 0, LEVEL_INFORMATIONAL, false, NULL },
	{ PROVIDER_GRPC, COVERAGE_REQUESTS, 0, LEVEL_ERROR, false, NULL },
	{ PROVIDER_HOSTING, COVERAGE_REQUESTS, 0, LEVEL_INFORMATIONAL, true, NULL },
	{ PROVIDER_RUNTIME_COUNTERS, COVERAGE_NONE, 0, LEVEL_CRITICAL, true, NULL },
	{ PROVIDER_KESTREL, COVERAGE_NONE, 0, LEVEL_CRITICAL, true, NULL },
	{ PROVIDER_SQLCLIENT, COVERAGE_NONE, 0, LEVEL_CRITICAL, true, NULL },
	{ PROVIDER_METERS, COVERAGE_NONE, 2, LEVEL_INFORMATIONAL, false, NULL },
};

struct error *request_tracing_set_events(struct request_tracing *t, const char *by, char *list)
{
	for (char *item; (item = text_next_item(&list, ","));) {
		item = text_unquote(item);
		if (strcasecmp(item, "await-sites") == 0)
			t->await_sites = true;
		else if (strcasecmp(item, "counters") == 0)
			t->counters = true;
		else if (strcasecmp(item, "requests") != 0)
			return error_with(STATUS_ARGUMENT,
					  "the request events are requests, await-sites and "
					  "counters, not '%s'",
					  item);
		t->enabled_by = t->enabled_by ?: xstrdup(by);
	}
	return NULL;
}

/* Fails if `name` has a character that would end it in a provider's arguments. */
static struct error *check_name(const char *name, const char *what)
{
	const char *stray = strpbrk(name, "\"/:;=+\n\r");

	return stray ? error_with(STATUS_ARGUMENT, "'%s' is not the name of %s", name, what) : NULL;
}

struct error *request_tracing_set_spans(struct request_tracing *t, char *list)
{
	for (char *item; (item = text_next_item(&list, ","));) {
		item = text_unquote(item);
		TRY(check_name(item, "an ActivitySource"));
		vec_push(&t->span_sources, xstrdup(item));
	}
	return NULL;
}

struct error *request_tracing_set_meters(struct request_tracing *t, char *list)
{
	for (char *item; (item = text_next_item(&list, ","));) {
		item = text_unquote(item);
		TRY(check_name(item, "a meter"));
		vec_push(&t->meters, xstrdup(item));
	}
	t->counters = true;
	return NULL;
}

struct error *request_tracing_set_max_events(struct request_tracing *t, const char *value)
{
	t->has_max_events = true;
	t->max_events = 0;
	if (strcasecmp(value, "none") == 0 || (text_to_u64(value, 10, &t->max_events) &&
					       t->max_events && t->max_events <= UINT32_MAX))
		return NULL;
	return error_with(STATUS_ARGUMENT,
			  "the limit is a whole number of events a second, or none, not '%s'",
			  value);
}

static char *filter_arguments(const struct request_tracing *t)
{
	struct buf text = { 0 };

	buf_text(&text, FILTER_KEY "\"");
	for (size_t i = 0; i < ARRAY_SIZE(filter_lines); i++)
		buf_printf(&text, "%s%s", i ? "\n" : "", filter_lines[i]);
	/* Without -Record, the runtime would mark every span as sampled, and so would the app. */
	vec_each(source, &t->span_sources)
		buf_printf(&text,
			   "\n[AS]%s/-Record:-" KEY_TRACE_ID "=TraceId;" KEY_SPAN_ID
			   "=SpanId;" KEY_STATUS "=Status",
			   *source);
	buf_u8(&text, '"');
	return buf_string(&text);
}

/* The session is shared with other tools, which have to agree on its interval and limits. */
static char *meter_arguments(const struct request_tracing *t)
{
	struct buf text = { 0 };

	buf_printf(&text,
		   "SessionId=SHARED;ClientId=dntrace-%d;RefreshInterval=1;MaxTimeSeries=1000;"
		   "MaxHistograms=10;Metrics=",
		   getpid());
	for (size_t i = 0; i < ARRAY_SIZE(pool_meters); i++)
		buf_printf(&text, "%s%s", i ? "," : "", pool_meters[i]);
	vec_each(meter, &t->meters)
		buf_printf(&text, ",%s", *meter);
	return buf_string(&text);
}

static char *arguments_of(const struct request_tracing *t, const struct row *row)
{
	if (row->provider == PROVIDER_DIAGNOSTIC_SOURCE)
		return filter_arguments(t);
	if (row->provider == PROVIDER_METERS)
		return meter_arguments(t);
	return row->has_counters && t->counters ? xstrdup(EVERY_SECOND) : NULL;
}

void request_tracing_list(const struct request_tracing *t, request_source_list *out)
{
	for (const struct row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		if (row->needed_for ? row->needed_for > request_tracing_coverage(t) : !t->counters)
			continue;
		vec_push(out,
			 (struct request_source){
				 .spec = { .name = xstrdup(request_provider_name(row->provider)),
					   .keywords = row->keywords,
					   .level = row->level,
					   .arguments = arguments_of(t, row) },
				 .needed_for = row->needed_for,
				 .unwanted_ids = row->unwanted_ids });
	}
}

void request_tracing_join_filters(struct provider_spec *theirs, struct provider_spec *ours)
{
	const char *key = strstr(theirs->arguments ?: "", FILTER_KEY);

	if (!key || !text_starts(ours->arguments ?: "", FILTER_KEY))
		return;
	const char *lines = key + strlen(FILTER_KEY);
	bool quoted = *lines == '"';
	int len = (int)strcspn(lines += quoted, quoted ? "\"" : ";");
	auto_free char *old = theirs->arguments;
	theirs->arguments = xasprintf("%.*s%.*s\n%.*s\"%s", (int)(key - old), old,
				      (int)strlen(ours->arguments) - 1, ours->arguments, len, lines,
				      lines + len + (lines[len] == '"'));
	free(ours->arguments);
	ours->arguments = NULL;
}

void request_tracing_deinit(struct request_tracing *t)
{
	vec_each(name, &t->span_sources)
		free(*name);
	vec_each(name, &t->meters)
		free(*name);
	vec_each(source, &t->sources)
		provider_spec_deinit(&source->spec);
	vec_free(&t->span_sources);
	vec_free(&t->meters);
	vec_free(&t->sources);
	free(t->enabled_by);
}
