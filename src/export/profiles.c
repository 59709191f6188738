/* The formats that hold one view's weighted stacks: pprof, speedscope and folded stacks. */
#include "analysis/call_tree.h"
#include "base/clock.h"
#include "export/export.h"
#include "export/pprof.h"

/* Observations of one stack on one thread: all of them, or for speedscope those in a row. */
struct run {
	uint32_t thread; /* its index plus 1, or 0 */
	uint32_t node;
	uint64_t weight, count;
	size_t order;
};

struct profile {
	struct call_tree tree;
	VEC(struct run) runs;
	struct map run_of; /* by thread, and for the unordered formats by node: an index in `runs`,
			      plus 1 */
	VEC(uint32_t) frame_ids; /* by frame index, from 1 */
	frame_list frames;
};

static void add(struct report *report, const struct observation *o, bool keep_order,
		bool keep_threads)
{
	struct profile *p = report->state;

	p->tree.rare = report->analysis->config.tables->frames.rare;
	uint32_t node = call_tree_add(&p->tree, o->stack, o->weight),
		 thread = o->thread && keep_threads ? o->thread->index + 1 : 0;
	size_t *index = map_intern_id(&p->run_of, (uint64_t)thread << 32 | (keep_order ? 0 : node),
				      sizeof(*index));
	if (!*index || p->runs.at[*index - 1].node != node) {
		vec_push(&p->runs, (struct run){ thread, node, .order = p->runs.len });
		*index = p->runs.len;
	}
	p->runs.at[*index - 1].weight += o->weight;
	p->runs.at[*index - 1].count++;
}

static int by_thread(const void *a, const void *b)
{
	const struct run *x = a, *y = b;
	return COMPARE(x->thread, y->thread) ?: COMPARE(x->order, y->order);
}

static struct error *finish(struct report *report)
{
	struct profile *p = report->state;

	if (!p->runs.len)
		report->missing = explain_empty_view(report->analysis, report->options->view);
	vec_sort(&p->runs, by_thread);
	vec_each(node, &p->tree.nodes) {
		uint32_t *id = node->frame ? vec_slot(&p->frame_ids, node->frame->index) : NULL;
		if (id && !*id) {
			vec_push(&p->frames, node->frame);
			*id = p->frames.len;
		}
	}
	return NULL;
}

static void deinit(struct report *report)
{
	struct profile *p = report->state;

	call_tree_deinit(&p->tree);
	map_clear(&p->run_of);
	vec_free(&p->runs);
	vec_free(&p->frame_ids);
	vec_free(&p->frames);
}

static const struct thread *thread_of_run(const struct report *report, const struct run *run)
{
	return run->thread ? report->analysis->threads.all.at[run->thread - 1] : NULL;
}

static void observe_folded(struct report *report, const struct observation *o)
{
	add(report, o, false, false);
}

static void print_folded(struct report *report)
{
	const struct profile *p = report->state;
	enum view view = report->options->view;
	auto_vec frame_list stack = { 0 };

	vec_each(run, &p->runs) {
		call_tree_stack(&p->tree, run->node, &stack);
		for (size_t i = stack.len; i--;) {
			auto_free char *label = frame_label(stack.at[i]);
			auto_free char *safe = text_printable(label);
			for (char *separator; (separator = strchr(safe, ';'));)
				*separator = ':';
			fprintf(report->out, "%s%c", safe, i ? ';' : ' ');
		}
		fprintf(report->out, "%lu\n",
			view == VIEW_CPU		   ? run->count :
			view_info(view)->unit == UNIT_TIME ? (run->weight + 500) / 1000 :
							     run->weight);
	}
}

static void observe_speedscope(struct report *report, const struct observation *o)
{
	add(report, o, true, true);
}

static void put_speedscope_thread(struct report *report, const struct run *first,
				  const struct run *end)
{
	static const char *const units[] = {
		[UNIT_TIME] = "nanoseconds", [UNIT_BYTES] = "bytes", [UNIT_COUNT] = "none"
	};
	const struct profile *p = report->state;
	const struct thread *thread = thread_of_run(report, first);
	auto_free char *name =
		thread ? xasprintf("%s (%u)", thread->name, thread->tid) : xstrdup("no thread");
	auto_vec frame_list stack = { 0 };
	struct json *json = &report->json;
	uint64_t total = 0;

	json_begin_object(json, NULL);
	json_string(json, "type", "sampled");
	json_string(json, "name", name);
	json_string(json, "unit", units[view_info(report->options->view)->unit]);
	json_begin_array(json, "samples");
	for (const struct run *run = first; run < end; run++) {
		call_tree_stack(&p->tree, run->node, &stack);
		json_begin_array(json, NULL);
		for (size_t i = stack.len; i--;)
			json_uint(json, NULL, p->frame_ids.at[stack.at[i]->index] - 1);
		json_end_array(json);
	}
	json_end_array(json);
	json_begin_array(json, "weights");
	for (const struct run *run = first; run < end; total += run++->weight)
		json_uint(json, NULL, run->weight);
	json_end_array(json);
	json_uint(json, "startValue", 0);
	json_uint(json, "endValue", total);
	json_end_object(json);
}

static void print_speedscope(struct report *report)
{
	const struct profile *p = report->state;
	struct json *json = &report->json;
	uint64_t heaviest = 0, active = 0, index = 0;

	json_begin_object(json, NULL);
	json_string(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
	json_string(json, "exporter", PACKAGE_STRING);
	json_begin_object(json, "shared");
	json_begin_array(json, "frames");
	vec_each(frame, &p->frames) {
		json_begin_object(json, NULL);
		json_frame(json, "name", *frame);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
	json_begin_array(json, "profiles");
	for (const struct run *first = p->runs.at, *end = first; first < p->runs.at + p->runs.len;
	     first = end, index++) {
		uint64_t weight = 0;
		while (end < p->runs.at + p->runs.len && end->thread == first->thread)
			weight += end++->weight;
		active = weight > heaviest ? index : active;
		heaviest = MAX(heaviest, weight);
		put_speedscope_thread(report, first, end);
	}
	json_end_array(json);
	json_uint(json, "activeProfileIndex", active);
	json_end_object(json);
}

static void observe_pprof(struct report *report, const struct observation *o)
{
	add(report, o, false, true);
}

static void print_pprof(struct report *report)
{
	static const char *const units[] = {
		[UNIT_TIME] = "nanoseconds", [UNIT_BYTES] = "bytes", [UNIT_COUNT] = "count"
	};
	static const char *const types[] = { "cpu",	   "wall",  "off_cpu", "alloc_space",
					     "exceptions", "delay", "events" };
	const struct analysis *a = report->analysis;
	enum view view = report->options->view;
	const struct pprof_type type = { types[view], units[view_info(view)->unit] };
	const struct profile *p = report->state;
	auto_vec frame_list stack = { 0 };
	auto_vec struct buf file = { 0 };
	struct pprof pprof;

	pprof_begin(&pprof, &(struct pprof_header){ { "samples", "count" },
						    type,
						    type,
						    .start_utc = a->info.start_utc + a->from -
								 a->info.start,
						    .duration = analysis_duration(a) });
	vec_each(run, &p->runs) {
		const struct thread *thread = thread_of_run(report, run);
		call_tree_stack(&p->tree, run->node, &stack);
		pprof_add(&pprof, stack_of(&stack), run->count, run->weight,
			  thread && *thread->name ? thread->name : NULL);
	}
	pprof_end(&pprof, &file);
	fwrite(file.at, 1, file.len, report->out);
}

const struct report_kind folded_export = { "folded",	 sizeof(struct profile), 0,
					   false,	 observe_folded,	 finish,
					   print_folded, .deinit = deinit };
const struct report_kind speedscope_export = {
	"speedscope",	  sizeof(struct profile), 0, false, observe_speedscope, finish,
	print_speedscope, .deinit = deinit
};
const struct report_kind pprof_export = { "pprof",     sizeof(struct profile), 0,
					  false,       observe_pprof,	       finish,
					  print_pprof, .deinit = deinit };
