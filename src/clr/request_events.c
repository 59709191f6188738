#include "clr/request_events.h"

#include "base/clock.h"
#include "base/text.h"

#define TICK 100 /* ns */
#define LONGEST_CALL (SECOND * 3600 * 24 * 365)
#define SERVER_ERROR 500

/* The second field of TraceSynchronousWorkBegin. */
enum { WORK_COMPLETION = 0, WORK_EXECUTION = 2 };

static const char *const provider_names[REQUEST_PROVIDERS] = {
	[PROVIDER_TASKS] = "System.Threading.Tasks.TplEventSource",
	[PROVIDER_DIAGNOSTIC_SOURCE] = "Microsoft-Diagnostics-DiagnosticSource",
	[PROVIDER_HTTP] = "System.Net.Http",
	[PROVIDER_DNS] = "System.Net.NameResolution",
	[PROVIDER_SOCKETS] = "System.Net.Sockets",
	[PROVIDER_TLS] = "System.Net.Security",
	[PROVIDER_NPGSQL] = "Npgsql.Sql",
	[PROVIDER_GRPC] = "Grpc.AspNetCore.Server",
	[PROVIDER_HOSTING] = "Microsoft.AspNetCore.Hosting",
	[PROVIDER_RUNTIME_COUNTERS] = "System.Runtime",
	[PROVIDER_KESTREL] = "Microsoft-AspNetCore-Server-Kestrel",
	[PROVIDER_SQLCLIENT] = "Microsoft.Data.SqlClient.EventSource",
	[PROVIDER_METERS] = "System.Diagnostics.Metrics",
};

/* Events are matched by name, because some providers hand out ids on first use. */
static const struct row {
	const char *name;
	enum request_provider provider;
	enum request_event_kind kind;
	enum call_kind call;
} rows[] = {
	{ "SetActivityId", PROVIDER_TASKS, ACTIVITY_SWITCH, 0 },
	{ "TraceOperationBegin", PROVIDER_TASKS, TASK_CREATED, 0 },
	{ "TraceSynchronousWorkBegin", PROVIDER_TASKS, TASK_RUNS, 0 },
	{ "RequestStart", PROVIDER_HOSTING, REQUEST_STARTS, 0 },
	{ "RequestStop", PROVIDER_HOSTING, REQUEST_STOPS, 0 },
	{ "UnhandledException", PROVIDER_HOSTING, REQUEST_FAILS, 0 },
	{ "CallFailed", PROVIDER_GRPC, REQUEST_FAILS, 0 },
	{ "Event", PROVIDER_DIAGNOSTIC_SOURCE, FOREIGN_EVENT, 0 },
	{ "ActivityStart", PROVIDER_DIAGNOSTIC_SOURCE, SPAN_STARTS, 0 },
	{ "ActivityStop", PROVIDER_DIAGNOSTIC_SOURCE, SPAN_STOPS, 0 },
	{ "RequestStart", PROVIDER_HTTP, CALL_STARTS, CALL_HTTP },
	{ "RequestStop", PROVIDER_HTTP, CALL_STOPS, CALL_HTTP },
	{ "RequestFailed", PROVIDER_HTTP, CALL_FAILS, CALL_HTTP },
	{ "RequestLeftQueue", PROVIDER_HTTP, CALL_QUEUED, CALL_HTTP },
	{ "CommandStart", PROVIDER_NPGSQL, CALL_STARTS, CALL_SQL },
	{ "CommandStop", PROVIDER_NPGSQL, CALL_STOPS, CALL_SQL },
	{ "ResolutionStart", PROVIDER_DNS, CALL_STARTS, CALL_DNS },
	{ "ResolutionStop", PROVIDER_DNS, CALL_STOPS, CALL_DNS },
	{ "ResolutionFailed", PROVIDER_DNS, CALL_FAILS, CALL_DNS },
	{ "ConnectStart", PROVIDER_SOCKETS, CALL_STARTS, CALL_CONNECT },
	{ "ConnectStop", PROVIDER_SOCKETS, CALL_STOPS, CALL_CONNECT },
	{ "ConnectFailed", PROVIDER_SOCKETS, CALL_FAILS, CALL_CONNECT },
	{ "HandshakeStart", PROVIDER_TLS, CALL_STARTS, CALL_TLS },
	{ "HandshakeStop", PROVIDER_TLS, CALL_STOPS, CALL_TLS },
	{ "HandshakeFailed", PROVIDER_TLS, CALL_FAILS, CALL_TLS },
	/* These two stand for any provider's counters, and for any event of the meters. */
	{ "EventCounters", REQUEST_PROVIDERS, COUNTER_EVENT, 0 },
	{ NULL, PROVIDER_METERS, COUNTER_EVENT, 0 },
};

/* DiagnosticSource's events, by the ends of their names. */
static const struct {
	const char *ending;
	enum request_event_kind kind;
	bool failed;
} source_events[] = {
	{ ".EndpointMatched", REQUEST_ROUTED, false },
	{ ".EndRequest", REQUEST_ANSWERED, false },
	{ ".CommandExecuted", CALL_DONE, false },
	{ ".BeforeAction", REQUEST_ACTION, false },
	{ ".WriteCommandBefore", CALL_STARTS, false },
	{ ".WriteCommandAfter", CALL_STOPS, false },
	{ ".WriteCommandError", CALL_STOPS, true },
	{ ".CommandError", CALL_DONE, true },
	{ ".UnhandledException", REQUEST_ANSWERED, true },
};

const char *request_provider_name(enum request_provider provider)
{
	return provider_names[provider];
}

enum request_provider request_provider_named(const char *name)
{
	enum request_provider provider = 0;

	while (provider < REQUEST_PROVIDERS && strcasecmp(name, provider_names[provider]) != 0)
		provider++;
	return provider;
}

/* Returns NULL for an event that has no row. */
static const struct row *row_of(struct request_decoder *decoder, const struct schema *schema)
{
	uint8_t *cached = vec_slot(&decoder->rows, schema->index); /* the row's index, plus 1 */

	if (!*cached) {
		enum request_provider provider = request_provider_named(schema->provider);
		const struct row *row = rows;
		while (row < rows + ARRAY_SIZE(rows) &&
		       ((row->provider != provider && row->provider != REQUEST_PROVIDERS) ||
			(row->name && strcmp(row->name, schema->name) != 0)))
			row++;
		*cached = row - rows + 1;
	}
	return *cached <= ARRAY_SIZE(rows) ? &rows[*cached - 1] : NULL;
}

static uint64_t wide_number(struct cursor wide)
{
	uint64_t number = 0;

	for (uint16_t unit; (unit = cursor_u16(&wide)) >= '0' && unit <= '9';)
		number = MIN(number * 10 + unit - '0', LONGEST_CALL / TICK);
	return number;
}

/* Returns false for a key that we have not asked for. */
static bool read_argument(struct request_event *event, struct cursor key, struct cursor value)
{
	if (wide_equals(key, KEY_STATUS)) {
		event->status = wide_number(value);
		event->failed |= event->status >= SERVER_ERROR || wide_equals(value, "Error");
	} else if (wide_equals(key, KEY_ROUTE_VALUES) || wide_equals(key, KEY_SQL) ||
		   wide_equals(key, KEY_TEMPLATE)) {
		event->text = value;
	} else if (wide_equals(key, KEY_TRACE_ID)) {
		event->trace_id = value;
	} else if (wide_equals(key, KEY_SPAN_ID)) {
		event->span_id = value;
	} else if (wide_equals(key, KEY_TICKS)) {
		event->ns = wide_number(value) * TICK;
	} else if (wide_equals(key, KEY_OPERATION)) {
		/* It is a random GUID, as text. This hash only has to tell a few apart. */
		while (cursor_left(&value))
			event->operation = event->operation * 31 + cursor_u16(&value);
		event->operation |= 1;
	} else {
		return wide_equals(key, KEY_ACTION);
	}
	return true;
}

/* The payload has the source's name, the event's or span's name, and pairs of keys and values. */
static void decode_diagnostic_source(struct request_event *event, struct cursor c)
{
	struct cursor source = cursor_wide(&c), name = cursor_wide(&c);
	bool is_ours = false;

	if (event->kind != FOREIGN_EVENT) {
		event->name = source;
		event->text = name;
	}
	for (size_t i = 0; event->kind == FOREIGN_EVENT && i < ARRAY_SIZE(source_events); i++) {
		if (wide_ends(name, source_events[i].ending)) {
			event->kind = source_events[i].kind;
			event->failed = source_events[i].failed;
		}
	}
	for (unsigned count = cursor_u16(&c); count && !c.failed; count--) {
		struct cursor key = cursor_wide(&c), value = cursor_wide(&c);
		is_ours |= read_argument(event, key, value);
	}
	if (!is_ours)
		event->kind = FOREIGN_EVENT;
}

static void decode_call_start(struct request_event *event, struct cursor c)
{
	if (event->call == CALL_HTTP) {
		event->name = cursor_wide(&c);
		event->host = cursor_wide(&c);
		event->port = cursor_u32(&c);
	} else if (event->call == CALL_TLS) {
		cursor_u32(&c); /* whether it is the server's side */
	}
	event->text = cursor_wide(&c);
}

static uint64_t read_milliseconds(struct cursor c)
{
	uint64_t bits = cursor_u64(&c);
	double ms;

	memcpy(&ms, &bits, sizeof(ms));
	return ms > 0 && ms < (double)LONGEST_CALL / MILLISECOND ? (uint64_t)(ms * MILLISECOND) : 0;
}

static void decode_fields(struct request_event *event, struct cursor c)
{
	switch (event->kind) {
	case ACTIVITY_SWITCH:
		event->activity = activity_path_read(&c);
		break;
	case TASK_CREATED:
		event->task = cursor_u32(&c);
		event->name = cursor_wide(&c);
		break;
	case TASK_RUNS: {
		event->task = cursor_u32(&c);
		uint32_t work = cursor_u32(&c);
		if (work != WORK_EXECUTION)
			event->kind = work == WORK_COMPLETION ? TASK_COMPLETES : REQUEST_EVENT_NONE;
		break;
	}
	case REQUEST_STARTS:
		event->name = cursor_wide(&c);
		event->text = cursor_wide(&c);
		break;
	case CALL_STARTS:
		decode_call_start(event, c);
		break;
	case CALL_STOPS:
		if (event->call == CALL_HTTP)
			event->status = cursor_u32(&c);
		if (event->status > INT32_MAX) /* There was no response. */
			event->status = 0;
		event->failed = event->status >= SERVER_ERROR;
		break;
	case CALL_QUEUED:
		event->ns = read_milliseconds(c);
		break;
	default:
		break;
	}
}

struct request_event request_decode(struct request_decoder *decoder, const struct record *record)
{
	const struct row *row = schema_is_from_event_source(record->schema) ?
					row_of(decoder, record->schema) :
					NULL;
	struct request_event event = { 0 };

	if (!row)
		return event;
	event.kind = row->kind;
	event.call = row->call;
	if (record->activity)
		memcpy(event.activity.bytes, record->activity->id, sizeof(event.activity.bytes));
	if (row->provider == PROVIDER_DIAGNOSTIC_SOURCE)
		decode_diagnostic_source(&event, record_payload(record));
	else
		decode_fields(&event, record_payload(record));
	return event;
}

void request_decoder_deinit(struct request_decoder *decoder)
{
	vec_free(&decoder->rows);
}

struct task_await request_await_of(const struct record *record)
{
	struct cursor c = record_payload(record);

	if (request_provider_named(record->schema->provider) != PROVIDER_TASKS)
		return (struct task_await){ 0 };
	if (record->schema->id == TASK_WAIT_BEGIN)
		return (struct task_await){ record_number(record, "ContinueWithTaskID"),
					    record_number(record, "TaskID") };

	uint32_t task = cursor_u32(&c);
	struct cursor name = cursor_wide(&c);

	bool is_method =
		record->schema->id == TASK_OPERATION_BEGIN && wide_skip(&name, ASYNC_METHOD_PREFIX);

	return (struct task_await){ .task = is_method ? task : 0 };
}
