#include <endian.h>

#include "analysis/display_name.h"
#include "base/clock.h"
#include "export/otlp.h"
#include "export/otlp_common.h"
#include "report/waterfall.h"

/* A request gets spans for this many of its steps, the longest ones. */
#define MAX_STEPS 200
#define LONGEST_TEXT 2000

/* The field numbers of Span. */
enum { TRACE_ID = 1, SPAN_ID, PARENT_ID = 4, NAME, KIND, START, END, ATTRIBUTE, STATUS = 15 };
enum { KIND_INTERNAL = 1, STATUS_ERROR = 2 };

struct span_writer {
	struct buf *spans;
	uint8_t trace_id[16];
	uint64_t seed; /* The same request always gets the same ids, so a server can tell a repeat.
			*/
	uint64_t to_utc;
	struct buf span;
};

static uint64_t id_from(uint64_t seed, uint64_t number)
{
	uint64_t id = seed + number;

	for (int round = 0; round < 3; round++)
		id = (id ^ id >> 31) * 0x9e3779b97f4a7c15;
	return id ?: 1;
}

static void put_id(struct buf *span, unsigned field, uint64_t id)
{
	pb_bytes(span, field, &(uint64_t){ htobe64(id) }, sizeof(id));
}

/* Completes the span whose attributes have been written. */
static void end_span(struct span_writer *w, const char *name, uint64_t id, uint64_t parent,
		     const struct waterfall_row *row)
{
	auto_vec struct buf status = { 0 };

	pb_bytes(&w->span, TRACE_ID, w->trace_id, sizeof(w->trace_id));
	put_id(&w->span, SPAN_ID, id);
	if (parent)
		put_id(&w->span, PARENT_ID, parent);
	otlp_put_text(&w->span, NAME, name);
	/* Spans of other kinds would count as further requests in a server's figures. */
	pb_number(&w->span, KIND, KIND_INTERNAL);
	pb_fixed64(&w->span, START, row->start + w->to_utc);
	pb_fixed64(&w->span, END, row->end + w->to_utc);
	if (row->failed) {
		pb_number(&status, 3, STATUS_ERROR);
		pb_part(&w->span, STATUS, &status);
	}
	pb_part(w->spans, 2, &w->span);
}

static void put_step(struct span_writer *w, const struct waterfall_row *row, uint64_t id,
		     uint64_t parent)
{
	auto_free char *method = row->function ? display_short_name(row->function) : NULL;
	auto_free char *name = xasprintf("%s%s%s", row->kind, method ? " in " : "", method ?: "");
	auto_free char *text = xstrndup(row->text, LONGEST_TEXT);

	otlp_put_attribute(&w->span, ATTRIBUTE, "dntrace.kind", row->kind);
	otlp_put_number_attribute(&w->span, ATTRIBUTE, "dntrace.critical", row->time != TIME_KINDS);
	otlp_put_attribute(&w->span, ATTRIBUTE,
			   strcmp(row->kind, "sql") == 0 ? "db.query.text" : "dntrace.detail",
			   text);
	otlp_put_attribute(&w->span, ATTRIBUTE, "code.function.name", method);
	if (row->location && row->location->document) {
		otlp_put_attribute(&w->span, ATTRIBUTE, "code.file.path",
				   row->location->document->path);
		otlp_put_number_attribute(&w->span, ATTRIBUTE, "code.line.number",
					  row->location->line);
	}
	end_span(w, name, id, parent, row);
}

static int by_length(const void *a, const void *b)
{
	const struct waterfall_row *x = a, *y = b;

	return COMPARE(y->end - y->start, x->end - x->start) ?: COMPARE(x->start, y->start);
}

void otlp_add_request(struct buf *spans, const struct trace_info *info,
		      const struct request *request, const struct critical_path *path)
{
	struct span_writer w = { .spans = spans,
				 .to_utc = info->start_utc - info->start,
				 .seed = id_from(id_from(request->start, request->process->pid),
						 request->end) };
	__attribute__((cleanup(waterfall_deinit))) struct waterfall waterfall;
	const char *hex = request->tag.trace_id;
	uint64_t id = id_from(w.seed, 0);

	waterfall_init(&waterfall, request, path);
	/* A request for which the app made no Activity gets a trace of its own. */
	for (size_t i = 0; i < sizeof(w.trace_id); i++)
		w.trace_id[i] =
			*hex ? strtoul((char[]){ hex[2 * i], hex[2 * i + 1], '\0' }, NULL, 16) :
			       id_from(~w.seed, i) >> 32;
	otlp_put_attribute(&w.span, ATTRIBUTE, "dntrace.route", request->tag.route->name);
	if (request->status)
		otlp_put_number_attribute(&w.span, ATTRIBUTE, "http.response.status_code",
					  request->status);
	for (enum time_kind kind = 0; kind < TIME_KINDS; kind++) {
		auto_free char *key = xasprintf("dntrace.time.%s_ns", time_kind_name(kind));
		if (path->time[kind])
			otlp_put_number_attribute(&w.span, ATTRIBUTE, key, path->time[kind]);
	}
	end_span(&w, request->tag.route->name, id, *hex ? request->span_id : 0,
		 &(struct waterfall_row){
			 .start = request->start, .end = request->end, .failed = request->failed });
	vec_sort(&waterfall.rows, by_length);
	for (size_t i = 0; i < MIN(waterfall.rows.len, MAX_STEPS); i++)
		put_step(&w, &waterfall.rows.at[i], id_from(w.seed, i + 1), id);
	vec_free(&w.span);
}

void otlp_end_spans(struct buf *request, const label_list *labels, struct buf *spans)
{
	otlp_put_resource(request, labels, spans);
}
