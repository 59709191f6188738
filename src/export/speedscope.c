/* One view for speedscope: a profile for each thread, in time order for as long as that fits. */
#include "analysis/call_tree.h"
#include "export/export.h"

#define MAX_RUNS (3 * 1000 * 1000)

/* Observations of one stack in a row. */
struct __attribute__((packed)) run {
	uint32_t node;
	uint64_t weight;
};

struct lane {
	VEC(struct run) runs;
	uint64_t weight;
};

struct profile {
	struct call_tree tree;
	VEC(struct lane) lanes; /* by thread index plus 1; the first is for no thread */
	size_t runs, runs_after_merging;
	VEC(uint32_t) function_ids; /* by frame index, from 1 */
};

static int by_node(const void *a, const void *b)
{
	const struct run *x = a, *y = b;
	return COMPARE(x->node, y->node);
}

static void give_up_order(struct profile *s)
{
	s->runs = 0;
	vec_each(lane, &s->lanes) {
		size_t kept = 0;
		vec_sort(&lane->runs, by_node);
		vec_each(run, &lane->runs) {
			if (kept && lane->runs.at[kept - 1].node == run->node)
				lane->runs.at[kept - 1].weight += run->weight;
			else
				lane->runs.at[kept++] = *run;
		}
		s->runs += lane->runs.len = kept;
	}
	s->runs_after_merging = s->runs;
}

static void observe(struct report *report, const struct sample *sample)
{
	struct profile *s = report->state;
	struct lane *lane = vec_slot(&s->lanes, sample->thread ? sample->thread->index + 1 : 0);

	s->tree.rare = report->analysis->config.tables->frames.rare->function;
	uint32_t node = call_tree_add(&s->tree, sample->stack, sample->weight);
	if (!lane->runs.len || vec_last(&lane->runs)->node != node) {
		vec_push(&lane->runs, (struct run){ node, 0 });
		s->runs++;
	}
	vec_last(&lane->runs)->weight += sample->weight;
	lane->weight += sample->weight;
	if (s->runs > MAX_RUNS + s->runs_after_merging)
		give_up_order(s);
}

static struct error *finish(struct report *report)
{
	const struct profile *s = report->state;

	if (!s->runs)
		report->missing = explain_empty_view(report->analysis, report->options->view);
	if (s->runs_after_merging)
		report->remark =
			xstrdup("The samples are too many to keep in time order, so use the views "
				"Left Heavy and Sandwich, or choose a part with --from and --to.");
	return NULL;
}

static void put_frames(struct json *json, struct profile *s)
{
	uint32_t count = 0;

	json_begin_object(json, "shared");
	json_begin_array(json, "frames");
	vec_each(node, &s->tree.nodes) {
		uint32_t *id =
			node->function ? vec_slot(&s->function_ids, node->function->index) : NULL;
		if (!id || *id)
			continue;
		*id = ++count;
		json_begin_object(json, NULL);
		json_function(json, "name", node->function);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void put_lane(struct report *report, const struct lane *lane, const struct thread *thread)
{
	static const char *const units[] = {
		[UNIT_TIME] = "nanoseconds", [UNIT_BYTES] = "bytes", [UNIT_COUNT] = "none"
	};
	const struct profile *s = report->state;
	auto_free char *name =
		thread ? xasprintf("%s (%u)", thread->name, thread->tid) : xstrdup("no thread");
	auto_vec location_list stack = { 0 };
	struct json *json = &report->json;

	json_begin_object(json, NULL);
	json_string(json, "type", "sampled");
	json_string(json, "name", name);
	json_string(json, "unit", units[view_info(report->options->view)->unit]);
	json_begin_array(json, "samples");
	vec_each(run, &lane->runs) {
		call_tree_stack(&s->tree, run->node, &stack);
		json_begin_array(json, NULL);
		for (size_t i = stack.len; i--;)
			json_uint(json, NULL, s->function_ids.at[stack.at[i]->function->index] - 1);
		json_end_array(json);
	}
	json_end_array(json);
	json_begin_array(json, "weights");
	vec_each(run, &lane->runs)
		json_uint(json, NULL, run->weight);
	json_end_array(json);
	json_uint(json, "startValue", 0);
	json_uint(json, "endValue", lane->weight);
	json_end_object(json);
}

static void print(struct report *report)
{
	struct profile *s = report->state;
	struct json *json = &report->json;
	uint64_t heaviest = 0, active = 0, written = 0;

	json_begin_object(json, NULL);
	json_string(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
	json_string(json, "exporter", PACKAGE_STRING);
	put_frames(json, s);
	json_begin_array(json, "profiles");
	for (size_t i = 0; i < s->lanes.len; i++) {
		const struct lane *lane = &s->lanes.at[i];
		if (!lane->runs.len)
			continue;
		active = lane->weight > heaviest ? written : active;
		heaviest = MAX(heaviest, lane->weight);
		put_lane(report, lane, i ? report->analysis->model.threads.at[i - 1] : NULL);
		written++;
	}
	json_end_array(json);
	json_uint(json, "activeProfileIndex", active);
	json_end_object(json);
}

static void deinit(struct report *report)
{
	struct profile *s = report->state;

	call_tree_deinit(&s->tree);
	vec_each(lane, &s->lanes)
		vec_free(&lane->runs);
	vec_free(&s->lanes);
	vec_free(&s->function_ids);
}

const struct report_kind speedscope_export = {
	"speedscope", sizeof(struct profile), 0, false, observe, finish, print, .deinit = deinit
};
