/* One view for speedscope: a profile for each thread, in time order for as long as that fits. */
#include "analysis/call_tree.h"
#include "export/export.h"

#define MAX_RUNS (3 * 1000 * 1000)

/* Consecutive samples that have the same stack. */
struct __attribute__((packed)) stack_run {
	uint32_t node;
	uint64_t weight;
};

struct thread_profile {
	VEC(struct stack_run) runs;
	uint64_t weight;
};

struct profile {
	struct call_tree tree;
	VEC(struct thread_profile) threads; /* by thread index plus 1; the first is for no thread */
	size_t runs, runs_after_merging;
	/* By the index of a function, or of a location with a line: its place in "frames", plus 1.
	 */
	VEC(uint32_t) function_ids, location_ids;
};

static int by_node(const void *a, const void *b)
{
	const struct stack_run *x = a, *y = b;
	return COMPARE(x->node, y->node);
}

/* Merges all runs of the same stack in each thread. That saves memory, but loses the time order. */
static void merge_runs(struct profile *profile)
{
	profile->runs = 0;
	vec_each(thread_profile, &profile->threads) {
		size_t kept = 0;
		vec_sort(&thread_profile->runs, by_node);
		vec_each(run, &thread_profile->runs) {
			if (kept && thread_profile->runs.at[kept - 1].node == run->node)
				thread_profile->runs.at[kept - 1].weight += run->weight;
			else
				thread_profile->runs.at[kept++] = *run;
		}
		profile->runs += thread_profile->runs.len = kept;
	}
	profile->runs_after_merging = profile->runs;
}

static void on_sample(struct report *report, const struct sample *sample)
{
	struct profile *profile = report->state;
	struct thread_profile *thread_profile =
		vec_slot(&profile->threads, sample->thread ? sample->thread->index + 1 : 0);

	profile->tree.rare = report->analysis->config.tables->frames.rare->function;
	profile->tree.by_line = !report->options->without_lines;
	uint32_t node = call_tree_add(&profile->tree, sample->stack, sample->weight);
	if (!thread_profile->runs.len || vec_last(&thread_profile->runs)->node != node) {
		vec_push(&thread_profile->runs, (struct stack_run){ node, 0 });
		profile->runs++;
	}
	vec_last(&thread_profile->runs)->weight += sample->weight;
	thread_profile->weight += sample->weight;
	if (profile->runs > MAX_RUNS + profile->runs_after_merging)
		merge_runs(profile);
}

static struct error *finish(struct report *report)
{
	const struct profile *profile = report->state;

	if (!profile->runs)
		report->missing = explain_empty_view(report->analysis, report->options->view);
	if (profile->runs_after_merging)
		report->remark =
			xstrdup("The samples are too many to keep in time order, so use the views "
				"Left Heavy and Sandwich, or choose a part with --from and --to.");
	return NULL;
}

static uint32_t *frame_id(struct profile *profile, const struct location *location)
{
	return location->index ? vec_slot(&profile->location_ids, location->index) :
				 vec_slot(&profile->function_ids, location->function->index);
}

static void put_frames(struct json *json, struct profile *profile)
{
	uint32_t count = 0;

	json_begin_object(json, "shared");
	json_begin_array(json, "frames");
	vec_each(node, &profile->tree.nodes) {
		uint32_t *id = node->function ? frame_id(profile, node->location) : NULL;
		if (!id || *id)
			continue;
		*id = ++count;
		json_begin_object(json, NULL);
		json_function(json, "name", node->function);
		if (node->location->document)
			json_place(json, node->location);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void put_thread_profile(struct report *report, const struct thread_profile *thread_profile,
			       const struct thread *thread)
{
	static const char *const units[] = {
		[UNIT_TIME] = "nanoseconds", [UNIT_BYTES] = "bytes", [UNIT_COUNT] = "none"
	};
	struct profile *profile = report->state;
	auto_free char *name =
		thread ? xasprintf("%s (%u)", thread->name, thread->tid) : xstrdup("no thread");
	auto_vec location_list stack = { 0 };
	struct json *json = &report->json;

	json_begin_object(json, NULL);
	json_text(json, "type", "sampled");
	json_text(json, "name", name);
	json_text(json, "unit", units[view_info(report->options->view)->unit]);
	json_begin_array(json, "samples");
	vec_each(run, &thread_profile->runs) {
		call_tree_stack(&profile->tree, run->node, &stack);
		json_begin_array(json, NULL);
		for (size_t i = stack.len; i--;)
			json_uint(json, NULL, *frame_id(profile, stack.at[i]) - 1);
		json_end_array(json);
	}
	json_end_array(json);
	json_begin_array(json, "weights");
	vec_each(run, &thread_profile->runs)
		json_uint(json, NULL, run->weight);
	json_end_array(json);
	json_uint(json, "startValue", 0);
	json_uint(json, "endValue", thread_profile->weight);
	json_end_object(json);
}

static void print(struct report *report)
{
	struct profile *profile = report->state;
	struct json *json = &report->json;
	uint64_t heaviest = 0, active = 0, written = 0;

	json_begin_object(json, NULL);
	json_text(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
	json_text(json, "exporter", PACKAGE_STRING);
	put_frames(json, profile);
	json_begin_array(json, "profiles");
	for (size_t i = 0; i < profile->threads.len; i++) {
		const struct thread_profile *thread_profile = &profile->threads.at[i];
		if (!thread_profile->runs.len)
			continue;
		active = thread_profile->weight > heaviest ? written : active;
		heaviest = MAX(heaviest, thread_profile->weight);
		put_thread_profile(report, thread_profile,
				   i ? report->analysis->model.threads.at[i - 1] : NULL);
		written++;
	}
	json_end_array(json);
	json_uint(json, "activeProfileIndex", active);
	json_end_object(json);
}

static void deinit(struct report *report)
{
	struct profile *profile = report->state;

	call_tree_deinit(&profile->tree);
	vec_each(thread_profile, &profile->threads)
		vec_free(&thread_profile->runs);
	vec_free(&profile->threads);
	vec_free(&profile->function_ids);
	vec_free(&profile->location_ids);
}

const struct report_kind speedscope_export = {
	.name = "speedscope",
	.state_size = sizeof(struct profile),
	.on_sample = on_sample,
	.finish = finish,
	.print = print,
	.deinit = deinit,
};
