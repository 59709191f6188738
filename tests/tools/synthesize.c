/*
 * synthesize FILE SAMPLES [SAMPLES-IN-A-REQUEST]: writes a trace of 32 busy threads at 1 kHz. Its
 * stacks are 20 to 80 frames deep, over 20,000 methods, and most of them are distinct, which is the
 * hard case for reports. With the last argument, each thread serves one request after another, with
 * a query each.
 */
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "nettrace/writer.h"
#include "trace/builtin_events.h"

#define THREADS 32
#define METHODS 20000
#define DEEPEST 80

static uint32_t next_random(uint64_t *seed)
{
	*seed = *seed * 6364136223846793005 + 1442695040888963407;
	return *seed >> 33;
}

/* Each method has four callees, and nearly always calls the first. */
static struct stack random_stack(const struct location **methods, const struct location **frames,
				 uint64_t *seed)
{
	uint32_t depth = 20 + next_random(seed) % (DEEPEST - 20), method = 0;

	for (uint32_t i = depth; i--;) {
		uint32_t dice = next_random(seed);
		frames[i] = methods[method];
		method = (method * 31 + 1 + (dice % 12 ? 0 : 1 + dice / 12 % 3)) % METHODS;
	}
	return (struct stack){ frames, depth };
}

struct service {
	struct sink *writer;
	struct schemas *schemas;
	struct record at; /* It has the time and the thread. */
	struct activity activity;
};

/* The names and values of text fields end with NULL. "NewId" gets the activity, and "Count" a
 * number. */
static struct error *put_event(struct service *s, const char *provider, const char *name,
			       const char *const *fields)
{
	auto_draft struct schema_draft draft = {
		.schema = { .provider = provider, .name = name, .opcode = NO_OPCODE }
	};
	auto_vec struct buf payload = { 0 };

	for (; *fields; fields += 2) {
		enum field_type type = strcmp(*fields, "NewId") == 0 ? FIELD_GUID :
				       strcmp(*fields, "Count") == 0 ? FIELD_U16 :
								       FIELD_WIDE_STRING;
		schema_draft_field(&draft, *fields, type, 0);
		if (type == FIELD_WIDE_STRING)
			text_to_wide(&payload, fields[1]);
		else
			buf_bytes(&payload,
				  type == FIELD_GUID ? (const void *)s->activity.id :
						       &(uint16_t){ 1 },
				  field_size(type));
	}
	return s->writer->record(s->writer,
				 &(struct record){ .time = s->at.time,
						   .pid = s->at.pid,
						   .tid = s->at.tid,
						   .cpu = CPU_UNKNOWN,
						   .schema = schemas_intern(s->schemas, &draft),
						   .payload = payload.at,
						   .size = payload.len,
						   .activity = &s->activity });
}

#define FIELDS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define HOSTING "Microsoft.AspNetCore.Hosting"

/* The activity is the path 1/`request`, or 1/`request`/1 in its query. */
static struct error *enter(struct service *s, uint32_t request, bool in_query)
{
	s->activity = (struct activity){ .id = { request ? 0x1f : 0, [5] = in_query ? 0x10 : 0 } };
	memcpy(s->activity.id + 1, &request, sizeof(request));
	return put_event(s, "System.Threading.Tasks.TplEventSource", "SetActivityId",
			 FIELDS("NewId", ""));
}

static struct error *begin_request(struct service *s, uint32_t request, bool follows_another)
{
	auto_free char *path = xasprintf("/area%c/%u", 'a' + request % 20, request);
	auto_free char *values = xasprintf("[id, %u]", request);
	auto_free char *sql =
		xasprintf("SELECT * FROM table_%c WHERE id = @id", 'a' + request % 23);

	if (follows_another) {
		TRY(enter(s, request - THREADS, false));
		TRY(put_event(s, HOSTING, "RequestStop", FIELDS(NULL)));
	}
	TRY(enter(s, request, false));
	TRY(put_event(s, HOSTING, "RequestStart", FIELDS("method", "GET", "path", path)));
	TRY(put_event(s, "Microsoft-Diagnostics-DiagnosticSource", "Event",
		      FIELDS("Source", "x", "Name", "x.EndpointMatched", "Count", "", "Key",
			     "dntrace_values", "Value", values)));
	TRY(enter(s, request, true));
	return put_event(s, "Npgsql.Sql", "CommandStart", FIELDS("sql", sql));
}

/* Writes what comes before the sample `number`. */
static struct error *serve(struct service *s, uint64_t number, uint64_t samples_in_request)
{
	uint64_t round = number / THREADS, step = round % samples_in_request;
	uint32_t request = 1000 + round / samples_in_request * THREADS + number % THREADS;

	if (!step)
		return begin_request(s, request, round);
	if (step != 1 + request % (samples_in_request - 1))
		return NULL;
	TRY(enter(s, request, true));
	TRY(put_event(s, "Npgsql.Sql", "CommandStop", FIELDS(NULL)));
	return enter(s, request, false);
}

static struct error *write_samples(struct sink *writer, struct tables *tables, uint64_t samples,
				   uint64_t samples_in_request)
{
	struct frames *table = &tables->frames;
	static const struct location *methods[METHODS];
	auto_vec struct buf payload = { 0 };
	const struct location *frames[DEEPEST];
	uint64_t seed = 1, time = SECOND;

	for (uint32_t i = 0; i < METHODS; i++) {
		auto_free char *name =
			xasprintf("Company.Product.Area%u.Class%u.Method%u(int, string)", i / 1000,
				  i / 10, i);
		methods[i] = frames_intern(
			table, frames_assembly(table, i % 3 ? "System.Library" : "App"), 0, name);
	}
	TRY(writer->begin(
		writer, &(struct trace_info){ time, clock_read(CLOCK_REALTIME), .cpus = THREADS }));
	struct record record = builtin_record(BUILTIN_PROCESS, time, 100, 0, &payload,
					      VALUES(TEXT("synthetic"), TEXT("")));
	TRY(writer->record(writer, &record));
	record =
		builtin_record(BUILTIN_REQUEST_COVERAGE, time, 100, 0, &payload, VALUES(NUMBER(1)));
	if (samples_in_request > 1)
		TRY(writer->record(writer, &record));
	for (uint64_t i = 0; i < samples; i++, time += MILLISECOND / THREADS) {
		record = builtin_record(BUILTIN_SAMPLE, time, 100, 100 + i % THREADS, &payload,
					VALUES(NUMBER(MILLISECOND)));
		if (samples_in_request > 1)
			TRY(serve(&(struct service){ .writer = writer,
						     .schemas = &tables->schemas,
						     .at = record },
				  i, samples_in_request));
		record.cpu = i % THREADS;
		record.stack = random_stack(methods, frames, &seed);
		TRY(writer->record(writer, &record));
	}
	record = builtin_record(BUILTIN_END, time, 0, 0, &payload, VALUES(TEXT("done")));
	TRY(writer->record(writer, &record));
	return writer->flush(writer);
}

int main(int argc, char **argv)
{
	struct tables tables;
	struct output output;

	if (argc < 3)
		return 2;
	tables_init(&tables);
	struct error *err = output_open(&output, argv[1], true);
	err = err   ?:
		      write_samples(nettrace_writer_new(&output, false), &tables,
				    strtoul(argv[2], NULL, 10),
				    argc > 3 ? strtoul(argv[3], NULL, 10) : 0);
	err = err ?: output_close(&output);
	if (err)
		fprintf(stderr, "%s\n", error_text(err));
	return err != NULL;
}
