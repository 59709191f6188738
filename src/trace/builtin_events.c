#include "trace/builtin_events.h"

#include "base/text.h"

#define MAX_TEXT 8000

#define STRING(name)                       \
	{                                  \
		name, FIELD_WIDE_STRING, 0 \
	}
#define U8(name)                  \
	{                         \
		name, FIELD_U8, 0 \
	}
#define U32(name)                  \
	{                          \
		name, FIELD_U32, 0 \
	}
#define U64(name)                  \
	{                          \
		name, FIELD_U64, 0 \
	}
#define FIELDS(...)                                      \
	.fields = (const struct field[]){ __VA_ARGS__ }, \
	.field_count = ARRAY_SIZE(((const struct field[]){ __VA_ARGS__ }))
#define BUILTIN(number, event, ...)                \
	[number] = { .index = (number),            \
		     .builtin = (number),          \
		     .id = (number),               \
		     .provider = DNTRACE_PROVIDER, \
		     .name = (event),              \
		     __VA_ARGS__ }

static const struct schema schemas[BUILTIN_COUNT] = {
	BUILTIN(BUILTIN_SETTING, "Setting", FIELDS(STRING("Name"), STRING("Value"))),
	BUILTIN(BUILTIN_ENABLED, "Enabled",
		FIELDS(STRING("EnabledBy"), STRING("Provider"), STRING("Event"), U64("Keywords"),
		       U8("Level"))),
	BUILTIN(BUILTIN_PROCESS, "Process", FIELDS(STRING("Name"), STRING("CommandLine"))),
	BUILTIN(BUILTIN_PROCESS_EXIT, "ProcessExit", ),
	BUILTIN(BUILTIN_RUNTIME, "Runtime",
		FIELDS(STRING("Version"), STRING("EntryAssembly"), STRING("Transport"),
		       STRING("Service"), STRING("Container"), STRING("ContainerName"),
		       STRING("Pod"), STRING("Namespace"))),
	BUILTIN(BUILTIN_THREAD_START, "ThreadStart", FIELDS(STRING("Name"))),
	BUILTIN(BUILTIN_THREAD_NAME, "ThreadName", FIELDS(STRING("Name"))),
	BUILTIN(BUILTIN_THREAD_EXIT, "ThreadExit", ),
	/* A sample has the provider and name that it has in files, which other tools show too. */
	[BUILTIN_SAMPLE] = { .index = BUILTIN_SAMPLE,
			     .builtin = BUILTIN_SAMPLE,
			     .provider = "Universal.Events",
			     .name = "cpu",
			     FIELDS(U64("PeriodNs")) },
	BUILTIN(BUILTIN_SWITCH_OUT, "SwitchOut", FIELDS(U8("Preempted"))),
	BUILTIN(BUILTIN_SWITCH_IN, "SwitchIn", ),
	BUILTIN(BUILTIN_LOST, "Lost", FIELDS(STRING("Source"), U64("Count"))),
	BUILTIN(BUILTIN_STACK_QUALITY, "StackQuality",
		FIELDS(U64("Stacks"), U64("Cut"), U64("WithGaps"), U64("Frames"), U64("Unnamed"),
		       U64("ManagedFrames"), U64("ManagedUnnamed"))),
	BUILTIN(BUILTIN_NOTICE, "Notice", FIELDS(STRING("Text"))),
	BUILTIN(BUILTIN_WAKEUP, "Wakeup", FIELDS(U32("WakerPid"), U32("WakerTid"))),
	BUILTIN(BUILTIN_ALREADY_WAITING, "AlreadyWaiting", ),
	BUILTIN(BUILTIN_THROTTLED, "Throttled",
		FIELDS(U64("Periods"), U64("ThrottledNs"), U64("QuotaNs"), U64("PeriodNs"),
		       STRING("Cgroup"))),
	BUILTIN(BUILTIN_OPEN_WAIT, "OpenWait",
		FIELDS(U8("IsLock"), U32("OwnerTid"), U64("WaitedNs"))),
	BUILTIN(BUILTIN_WAIT_SAMPLE, "WaitSample", FIELDS(U64("PeriodNs"))),
	BUILTIN(BUILTIN_OPEN_PAUSE, "OpenPause",
		FIELDS(U64("PausedNs"), U64("SuspendNs"), U8("HasCollection"), U32("Number"),
		       U32("Generation"), U32("Reason"), U8("IsBackground"))),
	BUILTIN(BUILTIN_CGROUP, "Cgroup",
		FIELDS(STRING("Cgroup"), U64("QuotaNs"), U64("PeriodNs"))),
	BUILTIN(BUILTIN_CPU_TIME, "CpuTime", FIELDS(U64("CpuNs"), U64("IntervalNs"))),
	BUILTIN(BUILTIN_REQUEST_COVERAGE, "RequestCoverage", FIELDS(U8("Coverage"))),
	BUILTIN(BUILTIN_OPEN_REQUEST, "OpenRequest",
		FIELDS(U64("ActivityLow"), U32("ActivityHigh"), U64("ElapsedNs"), U8("IsSpan"),
		       STRING("Method"), STRING("Path"), STRING("Route"), STRING("TraceId"))),
	BUILTIN(BUILTIN_AWAIT, "Await", FIELDS(U32("Task"), U32("Awaited"))),
	BUILTIN(BUILTIN_THINNING, "Thinning", FIELDS(STRING("Source"), U8("Step"))),
	BUILTIN(BUILTIN_ESTIMATED_EXCEPTIONS, "EstimatedExceptions",
		FIELDS(U64("Count"), STRING("Type"), STRING("Message"))),
	BUILTIN(BUILTIN_LIVE_OBJECT, "LiveObject",
		FIELDS(U64("Address"), U64("Bytes"), U8("HasSurvived"), STRING("Type"))),
	BUILTIN(BUILTIN_LOCK_OWNER, "LockOwner",
		FIELDS(U64("Lock"), U32("OwnerTid"), U64("WaitedNs"))),
	BUILTIN(BUILTIN_END, "End", FIELDS(STRING("Reason"))),
};

const struct schema *builtin_schema(enum builtin_event builtin)
{
	return &schemas[builtin];
}

struct record builtin_record(enum builtin_event builtin, uint64_t time, uint32_t pid, uint32_t tid,
			     struct buf *payload, const union field_value *values)
{
	const struct schema *schema = &schemas[builtin];

	payload->len = 0;
	for (uint32_t i = 0; values && i < schema->field_count; i++) {
		if (schema->fields[i].type == FIELD_WIDE_STRING) {
			auto_free char *text = xstrndup(values[i].text ?: "", MAX_TEXT);
			text_to_wide(payload, text);
		} else {
			buf_bytes(payload, &values[i].number, field_size(schema->fields[i].type));
		}
	}
	return (struct record){ .time = time,
				.pid = pid,
				.tid = tid,
				.cpu = CPU_UNKNOWN,
				.schema = schema,
				.payload = payload->at,
				.size = payload->len };
}

void builtin_upgrade(struct record *record, struct buf *payload)
{
	const struct schema *stored = record->schema;

	record->schema = &schemas[stored->id];
	if (stored->field_count >= record->schema->field_count)
		return;
	payload->len = 0;
	buf_bytes(payload, record->payload, record->size);
	for (uint32_t i = stored->field_count; i < record->schema->field_count; i++) {
		size_t size = field_size(record->schema->fields[i].type) ?: sizeof(uint16_t);
		memset(buf_extend(payload, size), 0, size);
	}
	record->payload = payload->at;
	record->size = payload->len;
}

struct record stack_quality_record(const struct stack_quality *q, uint64_t time,
				   struct buf *payload)
{
	return builtin_record(BUILTIN_STACK_QUALITY, time, 0, 0, payload,
			      VALUES(NUMBER(q->stacks), NUMBER(q->cut), NUMBER(q->with_gaps),
				     NUMBER(q->frames), NUMBER(q->unnamed),
				     NUMBER(q->managed_frames), NUMBER(q->managed_unnamed)));
}
