#include "pipeline/request_filter.h"

#include "base/text.h"
#include "clr/redact.h"

/* This many requests in a row without DiagnosticSource's event show that its filter is gone. */
#define UNANSWERED_REQUESTS 20

/* Replaces the string `wide`, which lies in the record's payload, by what `redact` makes of it. */
static void replace_text(struct pipeline *p, struct record *record, struct cursor wide,
			 void (*redact)(struct buf *out, const char *text))
{
	const uint8_t *payload = record->payload;
	auto_vec struct buf redacted = { 0 };

	if (!wide.len)
		return;
	auto_free char *text = clr_text(wide);
	size_t start = wide.data - payload, end = start + wide.len + sizeof(uint16_t);
	redact(&redacted, text);
	p->redacted.len = 0;
	buf_bytes(&p->redacted, payload, start);
	text_to_wide(&p->redacted, buf_string(&redacted));
	buf_bytes(&p->redacted, payload + end, record->size - end);
	record->payload = p->redacted.at;
	record->size = p->redacted.len;
}

/* A database quotes the values that it rejects. */
static void redact_exception(struct pipeline *p, struct record *record)
{
	static const char *const types[] = { "PostgresException", "SqlException",
					     "SqliteException" };
	struct clr_event event = clr_decode(record);

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if (wide_ends(event.exception.type, types[i])) {
			replace_text(p, record, event.exception.message, redact_message);
			return;
		}
	}
}

/* Npgsql names a pool by its connection string, which may have the password. */
static void redact_tags(struct pipeline *p, struct record *record)
{
	struct cursor c = record_payload(record);

	schema_each_field(field, record->schema) {
		if (field->type == FIELD_WIDE_STRING && strcmp(field->name, "tags") == 0) {
			replace_text(p, record, cursor_wide(&c), redact_password);
			return;
		}
		field_skip_value(field, &c);
	}
}

static void redact(struct pipeline *p, struct record *record, const struct request_event *event)
{
	bool has_text = event->kind == CALL_STARTS || event->kind == CALL_DONE;

	if (event->kind == COUNTER_EVENT)
		redact_tags(p, record);
	if (p->params.requests.keeps_literals)
		return;
	if (has_text && event->call == CALL_SQL)
		replace_text(p, record, event->text, redact_sql);
	else if (has_text && event->call == CALL_HTTP)
		replace_text(p, record, event->text, redact_url);
	else if (clr_event_of(record->schema) == CLR_EXCEPTION)
		redact_exception(p, record);
}

/* Makes the event's stack the methods that its name can stand for. Usually there is one. */
static void find_await_site(struct pending_record *pending, struct cursor name)
{
	const uint64_t *addresses = NULL;
	size_t count =
		wide_skip(&name, ASYNC_METHOD_PREFIX) ?
			state_machines_find(&pending->process->state_machines, name, &addresses) :
			0;

	pending->has_only_methods =
		!pending->deferred && !pending->addresses && !pending->record.stack.depth;
	if (pending->has_only_methods)
		reorder_set_addresses(pending->process->pipeline, pending,
				      (struct address_list){ addresses, count });
}

static void watch_for_takeover(struct pipeline *p, struct pipeline_process *process,
			       const struct request_event *event, bool is_foreign, uint64_t time)
{
	if (event->kind == REQUEST_ANSWERED)
		process->unanswered_requests = 0;
	process->unanswered_requests += event->kind == REQUEST_STOPS;
	if (process->noted_takeover ||
	    (!is_foreign && process->unanswered_requests < UNANSWERED_REQUESTS))
		return;
	auto_free char *text = xasprintf(
		"Another tool has replaced the DiagnosticSource filter of process %d, which has "
		"only "
		"one. From then on, routes are guessed from paths, and status codes, trace ids and "
		"the queries of drivers other than Npgsql are missing.",
		process->pid);
	process->noted_takeover = true;
	reorder_add_builtin(p, BUILTIN_NOTICE, time, process, 0, VALUES(TEXT(text)));
}

/* Whether only --profile requests has asked for the provider of `schema`. */
static bool is_own(struct pipeline *p, const struct schema *schema)
{
	uint8_t *known = vec_slot(&p->own_schemas, schema->index); /* 0 not yet, 1 no, 2 yes */

	if (!*known)
		*known = 1 + (p->params.requests.own_providers >>
				      request_provider_named(schema->provider) &
			      1);
	return *known == 2;
}

bool request_filter_apply(struct pipeline *p, struct pending_record *pending)
{
	struct record *record = &pending->record;
	struct request_event event = request_decode(&p->request_decoder, record);
	bool own = is_own(p, record->schema);

	watch_for_takeover(p, pending->process, &event, own && event.kind == FOREIGN_EVENT,
			   record->time);
	if (own && (event.kind == REQUEST_EVENT_NONE || event.kind == FOREIGN_EVENT))
		return false;
	if (event.kind == TASK_CREATED)
		find_await_site(pending, event.name);
	redact(p, record, &event);
	return true;
}
