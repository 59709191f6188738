/*
 * request_events.h - decode the libraries' events that tell of requests, their calls and awaits.
 *
 * docs/requests.md explains what each provider gives. config/request_tracing.c asks for them.
 */
#pragma once

#include "clr/activity_id.h"
#include "trace/record.h"

enum request_provider {
	PROVIDER_TASKS,
	PROVIDER_DIAGNOSTIC_SOURCE,
	PROVIDER_HTTP,
	PROVIDER_DNS,
	PROVIDER_SOCKETS,
	PROVIDER_TLS,
	PROVIDER_NPGSQL,
	PROVIDER_GRPC,
	PROVIDER_HOSTING,
	PROVIDER_RUNTIME_COUNTERS,
	PROVIDER_KESTREL,
	PROVIDER_SQLCLIENT,
	PROVIDER_METERS,
	REQUEST_PROVIDERS,
};

const char *request_provider_name(enum request_provider provider);
/* Returns REQUEST_PROVIDERS for any other name. */
enum request_provider request_provider_named(const char *name);

/*
 * The keys of the arguments that we ask DiagnosticSource for. They also tell our events from those
 * of another tool. Traces store them, so do not change one.
 */
#define KEY_PREFIX "dntrace_"
#define KEY_ROUTE_VALUES KEY_PREFIX "values"
#define KEY_TEMPLATE KEY_PREFIX "template"
#define KEY_ACTION KEY_PREFIX "action"
#define KEY_TRACE_ID KEY_PREFIX "trace"
#define KEY_SPAN_ID KEY_PREFIX "span"
#define KEY_STATUS KEY_PREFIX "status"
#define KEY_SQL KEY_PREFIX "sql"
#define KEY_TICKS KEY_PREFIX "ticks"
#define KEY_OPERATION KEY_PREFIX "operation"

/* The start of the name of a task that is a suspended async method. */
#define ASYNC_METHOD_PREFIX "Async: "

/* The ids of the two events that a method writes while it is being suspended. */
#define TASK_WAIT_BEGIN 10
#define TASK_OPERATION_BEGIN 14

/* How much of its requests is being recorded for a process. Traces store these values. */
enum request_coverage { COVERAGE_NONE = 0, COVERAGE_REQUESTS = 1, COVERAGE_AWAITS = 2 };

enum call_kind { CALL_SQL, CALL_HTTP, CALL_DNS, CALL_CONNECT, CALL_TLS, CALL_KINDS };

/* Each comment lists the members of `struct request_event` that the kind sets. */
enum request_event_kind {
	REQUEST_EVENT_NONE,
	ACTIVITY_SWITCH,  /* `activity`: the thread works for that one from now on */
	TASK_CREATED,	  /* `task`, `name`: a delay, a queued task or a suspended method */
	TASK_RUNS,	  /* `task` */
	TASK_COMPLETES,	  /* `task`: its continuations run next */
	REQUEST_STARTS,	  /* `name` is the method, and `text` the path */
	REQUEST_ROUTED,	  /* `text` lists the route values; `trace_id` */
	REQUEST_ACTION,	  /* `text` is MVC's template, or empty for a conventional route */
	REQUEST_ANSWERED, /* `status`, `failed`, `trace_id`, `span_id` */
	REQUEST_FAILS,
	REQUEST_STOPS,
	SPAN_STARTS,   /* `name` is the source, and `text` the operation; `trace_id` */
	SPAN_STOPS,    /* `failed` */
	CALL_STARTS,   /* `call`, `text`, `operation`; for HTTP also `name`, `host` and `port` */
	CALL_FAILS,    /* `call` */
	CALL_QUEUED,   /* `ns`: how long an HTTP call waited for a connection */
	CALL_STOPS,    /* `call`, `status`, `failed`, `operation` */
	CALL_DONE,     /* `text`, `ns`, `failed`: EF Core reports a command only afterwards */
	COUNTER_EVENT, /* See counter_events.h. */
	FOREIGN_EVENT, /* Another tool has asked DiagnosticSource for it. */
};

/* The strings are UTF-16, and borrow the record's payload. */
struct request_event {
	enum request_event_kind kind;
	struct activity_path activity; /* from the event's header, unless the kind says otherwise */
	enum call_kind call;
	uint32_t task, port, status;
	bool failed;
	uint64_t ns;
	uint64_t operation; /* identifies a call that has no activity of its own; else 0 */
	struct cursor name, text, host, trace_id, span_id;
};

/* A cache of what each schema is. A zeroed struct is empty. */
struct request_decoder {
	VEC(uint8_t) rows; /* by schema index */
};

struct request_event request_decode(struct request_decoder *decoder, const struct record *record);
void request_decoder_deinit(struct request_decoder *decoder);

struct task_await {
	uint32_t task;	  /* of the async method that is being suspended, or 0 */
	uint32_t awaited; /* 0 if the event does not say */
};

struct task_await request_await_of(const struct record *record);
