/* The slow calls that `dntrace instrument` has recorded, each with what its thread did meanwhile.
 */
#include "analysis/attribution.h"
#include "base/clock.h"
#include "clr/method_name.h"
#include "clr/slow_call.h"
#include "report/report.h"

#define DEFAULT_ROWS 10
#define MAX_CALLS (1000 * 1000UL)
#define MAX_SPANS (5 * 1000 * 1000UL)
#define SHOWN_STATES 3

/* A call is known only at its end, so the threads' time is kept for all of the trace. */
struct span {
	uint64_t start, end;
	const struct location *location; /* in the user's code, if the stack has any; or NULL */
	enum state state;
	bool is_cpu_sample; /* It only says where a thread ran, for `end - start`. */
};

typedef VEC(struct span) span_list;

struct slow_call_row {
	uint64_t duration, start;
	const char *method;
	const struct thread *thread;
	bool threw;
	struct request_tag request; /* Its id is 0 if there is none. */
	uint64_t ns[STATES];
	const struct location *location; /* where most of its time went, or NULL */
	uint64_t location_ns;
};

struct slow_calls {
	VEC(span_list) spans; /* by thread index */
	size_t span_count;
	VEC(struct slow_call_row) calls;
	uint64_t count;
	struct map names;
};

static void on_sample(struct report *report, const struct sample *sample)
{
	struct slow_calls *s = report->state;
	bool is_cpu_sample = sample->view == VIEW_CPU;
	uint32_t frame = is_cpu_sample ? attribution_user_frame(sample->stack) : sample->self;
	const struct location *location = sample->stack.frames[frame];

	if (!sample->thread || s->span_count++ >= MAX_SPANS)
		return;

	span_list *spans = vec_slot(&s->spans, sample->thread->index);

	vec_push(spans,
		 (struct span){ .start = sample->start,
				.end = sample->start + sample->weight,
				.location =
					location->function->kind == MODULE_MARKER ? NULL : location,
				.state = sample->state,
				.is_cpu_sample = is_cpu_sample });
}

/* `raw` is Type.Method, as the metadata spells it. */
static const char *readable_name(struct slow_calls *s, const char *raw)
{
	const char *dot = strrchr(raw, '.') ?: raw;

	dot -= dot > raw && dot[-1] == '.'; /* as in Cart..ctor */

	auto_free char *type = xstrndup(raw, dot - raw);
	auto_free char *name = clr_method_name(type, dot + (*dot == '.'), "");

	name[strlen(name) - strlen("()")] = '\0';
	return map_key(map_intern_text(&s->names, name, sizeof(char)));
}

static struct error *on_record(struct report *report, const struct thread *thread,
			       const struct record *record)
{
	struct slow_calls *s = report->state;

	if (!is_slow_call(record->schema) || !thread || s->count++ >= MAX_CALLS)
		return NULL;

	auto_free char *method = record_text(record, "Method");
	uint64_t since_start = MIN(record_number(record, "SinceStartNs"), record->time);

	vec_push(&s->calls,
		 (struct slow_call_row){
			 .duration = MIN(record_number(record, "DurationNs"), since_start),
			 .start = record->time - since_start,
			 .method = readable_name(s, method ?: "?"),
			 .thread = thread,
			 .threw = record_number(record, "Threw"),
			 .request =
				 report->request ? *report->request : (struct request_tag){ 0 } });
	return NULL;
}

/* A request may learn its route only after a call of it has ended. */
static void on_request(struct report *report, const struct request *request,
		       const struct critical_path *path)
{
	struct slow_calls *s = report->state;

	for (size_t i = s->calls.len;
	     i-- && s->calls.at[i].start + s->calls.at[i].duration >= request->start;) {
		if (s->calls.at[i].request.id == request->tag.id)
			s->calls.at[i].request = request->tag;
	}
}

static void explain(struct slow_calls *s, struct slow_call_row *call)
{
	uint64_t end = call->start + call->duration, explained = 0, most = 0;
	const span_list *spans = vec_slot(&s->spans, call->thread->index);
	struct map places = { 0 };

	vec_each(span, spans) {
		uint64_t from = MAX(span->start, call->start), to = MIN(span->end, end);

		if (from >= to)
			continue;
		if (!span->is_cpu_sample) {
			call->ns[span->state] += to - from;
			explained += to - from;
		}
		if (!span->location)
			continue;

		uint64_t *ns = map_intern_id(&places, (uintptr_t)span->location, sizeof(*ns));

		*ns += to - from;
		call->location = *ns > most ? span->location : call->location;
		most = MAX(most, *ns);
	}
	call->ns[STATE_UNKNOWN] += call->duration - MIN(explained, call->duration);
	call->location_ns = MIN(most, call->duration);
	map_clear(&places);
}

static int slowest_first(const void *a, const void *b)
{
	return compare_leading_u64(b, a);
}

static struct error *finish(struct report *report)
{
	struct slow_calls *s = report->state;

	vec_sort(&s->calls, slowest_first);
	s->calls.len = MIN(s->calls.len, report->options->rows ?: DEFAULT_ROWS);
	vec_each(call, &s->calls)
		explain(s, call);
	if (!s->count)
		report->missing = explain_absence(report->analysis, "slow calls",
						  "dntrace instrument --slower-than", 0);
	else if (s->span_count > MAX_SPANS || s->count > MAX_CALLS)
		report->remark = xstrdup("The trace is too long for all of its calls to be ranked "
					 "and explained. Narrow it with --from and --to.");
	return NULL;
}

static char *describe_states(const struct slow_call_row *call)
{
	struct buf text = { 0 };
	unsigned shown = 0;

	for (int i = 0; i < SHOWN_STATES; i++) {
		enum state largest = STATES;

		for (enum state state = 0; state < STATES; state++) {
			if (!(shown >> state & 1) &&
			    (largest == STATES || call->ns[state] > call->ns[largest]))
				largest = state;
		}
		shown |= 1U << largest;
		if (percent(call->ns[largest], call->duration) >= 1)
			buf_printf(&text, "%s%s %.0f%%", text.len ? ", " : "", state_name(largest),
				   percent(call->ns[largest], call->duration));
	}
	return buf_string(&text);
}

static uint64_t since_trace_start(const struct report *report, uint64_t time)
{
	return time - MIN(report->analysis->info.start, time);
}

static void print_call(const struct report *report, const struct slow_call_row *call)
{
	auto_free char *states = describe_states(call);
	FILE *out = report->out;

	print_line(out, "%9s %9.3f s %8u  %s%s", format_time(call->duration).text,
		   (double)since_trace_start(report, call->start) / SECOND, call->thread->tid,
		   call->method, call->threw ? ", which threw" : "");
	if (call->request.id)
		print_line(out, "%32sIn request %lu%s%s", "", call->request.id,
			   call->request.route ? ", " : "",
			   call->request.route ? call->request.route->name : "");
	print_line(out, "%32sIts time: %s", "", states);
	if (call->location) {
		auto_free char *place = display_at(call->location->function, call->location,
						   report->options->verbose);

		print_line(out, "%32s%.0f%% of it is in %s", "",
			   percent(call->location_ns, call->duration), place);
	}
}

static void print(struct report *report)
{
	const struct slow_calls *s = report->state;
	const struct slow_call_row *slowest = s->calls.at;
	uint64_t start = since_trace_start(report, slowest->start);

	fprintf(report->out, "%9s %11s %8s  Method\n", "Takes", "At", "Thread");
	vec_each(call, &s->calls)
		print_call(report, call);
	fprintf(report->out,
		"\nThese are the slowest %zu of %s. For the stacks of the first, report on\n  tree "
		"--view thread-time --thread %u --from %luus --to %luus\n",
		s->calls.len, format_counted(s->count, "slow call").text, slowest->thread->tid,
		start / MICROSECOND, (start + slowest->duration) / MICROSECOND + 1);
}

static void json_call(struct report *report, const struct slow_call_row *call)
{
	struct json *json = &report->json;

	json_begin_object(json, NULL);
	json_text(json, "method", call->method);
	json_uint(json, "pid", call->thread->pid);
	json_uint(json, "tid", call->thread->tid);
	json_milliseconds(json, "start_ms", since_trace_start(report, call->start));
	json_milliseconds(json, "duration_ms", call->duration);
	json_bool(json, "threw", call->threw);
	if (call->request.id)
		json_uint(json, "request", call->request.id);
	else
		json_text(json, "request", NULL);
	json_text(json, "route", call->request.route ? call->request.route->name : NULL);
	json_text(json, "trace_id", *call->request.trace_id ? call->request.trace_id : NULL);
	json_begin_object(json, "time_ms");
	for (enum state state = 0; state < STATES; state++)
		json_milliseconds(json, state_name(state), call->ns[state]);
	json_end_object(json);
	json_function(json, "function", call->location ? call->location->function : NULL);
	json_place(json, call->location);
	json_milliseconds(json, "function_ms", call->location_ns);
	json_end_object(json);
}

static void print_json(struct report *report)
{
	const struct slow_calls *s = report->state;

	json_begin_object(&report->json, NULL);
	json_uint(&report->json, "count", s->count);
	json_begin_array(&report->json, "slowest");
	vec_each(call, &s->calls)
		json_call(report, call);
	json_end_array(&report->json);
	json_end_object(&report->json);
}

static void deinit(struct report *report)
{
	struct slow_calls *s = report->state;

	vec_each(spans, &s->spans)
		vec_free(spans);
	vec_free(&s->spans);
	vec_free(&s->calls);
	map_clear(&s->names);
}

const struct report_kind slow_calls_report = {
	.name = "slow-calls",
	.state_size = sizeof(struct slow_calls),
	.views = 1U << VIEW_STATES | 1U << VIEW_CPU,
	.wants_paths = true,
	.on_sample = on_sample,
	.record = on_record,
	.on_request = on_request,
	.finish = finish,
	.print = print,
	.print_json = print_json,
	.deinit = deinit,
};
