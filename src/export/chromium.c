/*
 * The Trace Event format of Chromium and Perfetto: thread states, CPU stacks, GC pauses,
 * activities and requests.
 */
#include "export/activities.h"
#include "export/export.h"
#include "report/waterfall.h"

/*
 * Slices on one track have to nest, so stacks and pauses get tracks of their own, above any real
 * tid.
 */
#define STACK_TRACKS (1U << 24)
#define GC_TRACK (1U << 25)
#define PID_BITS 22 /* The kernel gives out no higher id. */

/* Returns the pid to write. Viewers know a process by its pid alone, so a reused pid is changed. */
static uint32_t pid_of(const struct process *process)
{
	return process->pid + (process->reuse << PID_BITS);
}

struct open_frame {
	const struct function *function;
	uint64_t since;
};

struct flame_chart {
	VEC(struct open_frame) open; /* root first */
	uint64_t until;
	uint32_t track; /* the track for the thread's CPU stacks; 0 until its first sample */
};

struct chromium {
	VEC(struct flame_chart) flame_charts; /* by thread index */
	struct activities activities;
	struct request_decoder decoder;
	uint64_t slices;
	VEC(char *) slice_starts; /* by function index */
	struct buf text, slice_end;
};

/* Counts an event. If that is the first, it writes the file's start and returns true. */
static bool begin_file(struct report *report)
{
	if (((struct chromium *)report->state)->slices++)
		return false;
	json_begin_object(&report->json, NULL);
	json_text(&report->json, "displayTimeUnit", "ms");
	json_begin_array(&report->json, "traceEvents");
	return true;
}

/* Begins an event, and leaves its JSON object open for end_event(). */
static struct json *begin_event(struct report *report, const char *phase, const char *category,
				const char *name, uint32_t pid, uint32_t tid, uint64_t time)
{
	struct json *json = &report->json;

	begin_file(report);
	json_begin_object(json, NULL);
	json_text(json, "ph", phase);
	json_text(json, "cat", category);
	json_text(json, "name", name);
	json_uint(json, "pid", pid);
	json_uint(json, "tid", tid);
	json_number(json, "ts", (double)(time - MIN(time, report->analysis->info.start)) / 1e3);
	return json;
}

/* Ends an event, with one argument, or with none if `key` is NULL. */
static void end_event(struct json *json, const char *key, const char *value)
{
	json_begin_object(json, "args");
	if (key)
		json_text(json, key, value);
	json_end_object(json);
	json_end_object(json);
}

static struct json *begin_slice(struct report *report, const char *category, const char *name,
				uint32_t pid, uint32_t tid, uint64_t start, uint64_t end)
{
	struct json *json = begin_event(report, "X", category, name, pid, tid, start);

	json_number(json, "dur", (double)(end - start) / 1e3);
	return json;
}

/* Returns the start of the function's slices, up to its process's id. It is formatted once. */
static const char *slice_start(struct chromium *c, const struct function *function)
{
	char **text = vec_slot(&c->slice_starts, function->index);
	size_t size;

	if (!*text) {
		struct json json = { .out = open_memstream(text, &size) };

		json_begin_object(&json, NULL);
		json_text(&json, "ph", "X");
		json_text(&json, "cat", "cpu");
		json_function(&json, "name", function);
		fclose(json.out);
	}
	return *text;
}

static void put_decimal(struct buf *out, const char *key, uint64_t value, int decimals)
{
	char digits[24], *at = digits + sizeof(digits);

	for (int place = 0; value || place <= decimals; place++, value /= 10) {
		if (decimals && place == decimals)
			*--at = '.';
		*--at = (char)('0' + value % 10);
	}
	buf_text(out, key);
	buf_bytes(out, at, digits + sizeof(digits) - at);
}

/* Formats the rest of a slice that began at `since` and ends now. */
static void set_slice_end(struct report *report, const struct flame_chart *flame_chart,
			  uint32_t pid, uint64_t since)
{
	struct buf *text = &((struct chromium *)report->state)->slice_end;

	text->len = 0;
	put_decimal(text, ",\"pid\":", pid, 0);
	put_decimal(text, ",\"tid\":", flame_chart->track, 0);
	put_decimal(text, ",\"ts\":", since - MIN(since, report->analysis->info.start), 3);
	put_decimal(text, ",\"dur\":", flame_chart->until - since, 3);
	buf_text(text, ",\"args\":{}}");
}

/* These slices are nearly all of a file, so they do not go through json.h one value at a time. */
static void close_frames(struct report *report, struct flame_chart *flame_chart, uint32_t pid,
			 size_t keep)
{
	struct chromium *c = report->state;
	struct buf *text = &c->text;

	for (text->len = 0; flame_chart->open.len > keep;) {
		const struct open_frame *top = &flame_chart->open.at[--flame_chart->open.len];

		/* The frames that one sample opened end alike. */
		if (!text->len || top->since != top[1].since)
			set_slice_end(report, flame_chart, pid, top->since);
		if (!begin_file(report))
			buf_u8(text, ',');
		buf_text(text, slice_start(c, top->function));
		buf_bytes(text, c->slice_end.at, c->slice_end.len);
		report->json.needs_comma = true;
	}
	if (text->len)
		fwrite(text->at, 1, text->len, report->out);
}

/*
 * Adds a CPU sample to its thread's flame chart. Consecutive samples are laid end to end, each
 * exactly as long as its weight.
 */
static void add_sample(struct report *report, const struct sample *sample)
{
	struct flame_chart *flame_chart =
		vec_slot(&((struct chromium *)report->state)->flame_charts, sample->thread->index);
	bool joined =
		flame_chart->track && sample->start <= flame_chart->until + sample->weight / 2;
	size_t same = 0;

	flame_chart->track =
		flame_chart->track ?:
				     sample->thread->tid +
				(report->analysis->model.has_states ? STACK_TRACKS : 0);
	while (joined && same < MIN(flame_chart->open.len, sample->stack.depth) &&
	       flame_chart->open.at[same].function ==
		       stack_function(sample->stack, sample->stack.depth - 1 - same))
		same++;
	close_frames(report, flame_chart, pid_of(sample->thread->process), same);
	flame_chart->until = joined ? flame_chart->until : sample->start;
	for (size_t i = same; i < sample->stack.depth; i++)
		vec_push(&flame_chart->open,
			 (struct open_frame){
				 stack_function(sample->stack, sample->stack.depth - 1 - i),
				 flame_chart->until });
	flame_chart->until += sample->weight;
}

static void on_sample(struct report *report, const struct sample *sample)
{
	if (sample->view == VIEW_CPU && sample->thread) {
		add_sample(report, sample);
	} else if (sample->view == VIEW_STATES) {
		auto_free char *name =
			xasprintf("%s%s", sample->state < FIRST_BLOCKED_STATE ? "" : "blocked: ",
				  state_name(sample->state));
		auto_free char *method =
			sample->state < FIRST_BLOCKED_STATE ?
				NULL :
				function_label(stack_function(sample->stack, sample->self));
		end_event(begin_slice(report, "state", name, pid_of(sample->thread->process),
				      sample->thread->tid, sample->start, sample->end),
			  method ? "in" : NULL, method);
	}
}

static struct error *on_record(struct report *report, const struct thread *thread,
			       const struct record *record)
{
	struct chromium *c = report->state;
	uint32_t pid = thread ? pid_of(thread->process) : record->pid;
	struct activity_span span;

	/* These are written with their requests. */
	if (thread && thread->process->coverage && request_decode(&c->decoder, record).kind)
		return NULL;
	if (!activities_add(&c->activities, pid, record, &span))
		return NULL;
	auto_free char *number = xasprintf("0x%lx", c->slices);
	for (int end = 0; end <= 1; end++) {
		struct json *json = begin_event(report, end ? "e" : "b", "activity", span.name, pid,
						span.tid, end ? span.end : span.start);
		json_text(json, "id", number);
		end_event(json, end ? NULL : "fields", span.fields);
	}
	free(span.name);
	free(span.fields);
	return NULL;
}

/* Writes the beginning or the end of an asynchronous slice. Those with one `id` nest. */
static struct json *put_async(struct report *report, const struct request *request, bool ends,
			      const char *id, const char *name, uint64_t time)
{
	struct json *json =
		begin_event(report, ends ? "e" : "b", "request", name, pid_of(request->process),
			    request->thread ? request->thread->tid : 0, time);

	json_text(json, "id", id);
	return json;
}

static void put_row(struct report *report, const struct request *request, const char *id,
		    const struct waterfall_row *row)
{
	auto_free char *name = xasprintf("%s%s%s", row->kind, *row->text ? ": " : "", row->text);
	auto_free char *method = row->function ? function_label(row->function) : NULL;

	end_event(put_async(report, request, false, id, name, row->start), method ? "in" : NULL,
		  method);
	end_event(put_async(report, request, true, id, name, row->end), NULL, NULL);
}

/* A request's slice holds its critical path. The calls beside that would overlap, so they stand
 * alone. */
static void on_request(struct report *report, const struct request *request,
		       const struct critical_path *path)
{
	__attribute__((cleanup(waterfall_deinit))) struct waterfall waterfall;
	auto_free char *id = xasprintf("request-%lu", request->tag.id);
	const char *name = request->tag.route->name;

	waterfall_init(&waterfall, request, path);
	struct json *json = put_async(report, request, false, id, name, request->start);
	json_begin_object(json, "args");
	json_uint(json, "request", request->tag.id);
	json_text(json, "path", waterfall.path);
	json_text(json, "trace_id", request->tag.trace_id);
	json_uint(json, "status", request->status);
	json_bool(json, "finished", request->finished);
	json_end_object(json);
	json_end_object(json);
	vec_each(row, &waterfall.rows) {
		auto_free char *own_id = row->time == TIME_KINDS ?
						 xasprintf("%s-%td", id, row - waterfall.rows.at) :
						 NULL;
		put_row(report, request, own_id ?: id, row);
	}
	end_event(put_async(report, request, true, id, name, request->end), NULL, NULL);
}

static void name_track(struct report *report, const char *what, uint32_t pid, uint32_t tid,
		       const char *name)
{
	end_event(begin_event(report, "M", "__metadata", what, pid, tid, 0), "name", name);
}

static struct error *finish(struct report *report)
{
	struct chromium *c = report->state;
	const struct analysis *a = report->analysis;

	vec_each(thread, &a->model.threads)
		close_frames(report, vec_slot(&c->flame_charts, (*thread)->index),
			     pid_of((*thread)->process), 0);
	vec_each(pause, &a->pauses) {
		auto_free char *name = xasprintf("GC pause, generation %u", pause->generation);
		end_event(begin_slice(report, "gc", name, pid_of(pause->process), GC_TRACK,
				      pause->start, pause->end),
			  "reason", gc_reason_name(pause->reason));
	}
	if (c->activities.unpaired) {
		auto_free char *limit = xasprintf(
			" The activities that were open at once exceeded the limit of %zu MiB.",
			MAX_OPEN_ACTIVITY_BYTES / MIB);
		report->remark = xasprintf(
			"The export leaves out %s without a counterpart.%s",
			format_counted(c->activities.unpaired, "start or stop event").text,
			c->activities.was_full ? limit : "");
	}
	if (!c->slices)
		report->missing =
			xstrdup("The trace has no thread states, CPU samples, collections or "
				"activities. Record them with --profile thread-time.");
	return NULL;
}

static void print(struct report *report)
{
	const struct chromium *c = report->state;
	const struct analysis *a = report->analysis;

	model_each_described(process, &a->model) {
		name_track(report, "process_name", pid_of(process), 0, process->name);
		if (a->pauses.len)
			name_track(report, "thread_name", pid_of(process), GC_TRACK, "GC pauses");
	}
	vec_each(entry, &a->model.threads) {
		const struct thread *thread = *entry;
		auto_free char *stacks = xasprintf("%s %u: CPU stacks", thread->name, thread->tid);
		if (*thread->name && analysis_selects(a, thread))
			name_track(report, "thread_name", pid_of(thread->process), thread->tid,
				   thread->name);
		if (c->flame_charts.at[thread->index].track > thread->tid)
			name_track(report, "thread_name", pid_of(thread->process),
				   c->flame_charts.at[thread->index].track, stacks);
	}
	json_end_array(&report->json);
	json_end_object(&report->json);
}

static void deinit(struct report *report)
{
	struct chromium *c = report->state;

	vec_each(flame_chart, &c->flame_charts)
		vec_free(&flame_chart->open);
	vec_free(&c->flame_charts);
	vec_each(text, &c->slice_starts)
		free(*text);
	vec_free(&c->slice_starts);
	vec_free(&c->text);
	vec_free(&c->slice_end);
	activities_deinit(&c->activities);
	request_decoder_deinit(&c->decoder);
}

const struct report_kind chromium_export = {
	.name = "chromium",
	.state_size = sizeof(struct chromium),
	.views = 1U << VIEW_CPU | 1U << VIEW_STATES,
	.wants_paths = true,
	.on_request = on_request,
	.on_sample = on_sample,
	.finish = finish,
	.print = print,
	.deinit = deinit,
	.record = on_record,
};
