/* The reports that list whole stacks: locks, and exceptions and allocations by type. */
#include "analysis/attribution.h"
#include "report/report.h"

#define DEFAULT_ROWS 10
#define SHOWN_FRAMES 10
#define SHOWN_THREADS 3
#define NAME_WIDTH 100
/* Beyond this many stacks, a new one is grouped by its SHORT_STACK innermost frames alone. */
#define MAX_STACKS 200000
#define SHORT_STACK 3
#define MAX_THREADS 256

struct group {
	uint64_t weight, count, longest;
	uint64_t unknown;     /* how many of `count` are lock waits of unknown length */
	char *message;	      /* the message of the first exception */
	struct map releasers; /* from a process's index << 32 | tid, to a `struct group` */
};

typedef VEC(const struct group *) group_list;

struct stacks {
	enum view view;
	struct map by_stack, by_type;
	uint64_t weight, count, unknown;
	location_list key;
};

/* One estimate stands for many exceptions. */
static uint64_t count_of(const struct sample *sample)
{
	return sample->view == VIEW_EXCEPTIONS ? sample->weight : 1;
}

static struct group *add(struct map *groups, const void *key, size_t key_len,
			 const struct sample *sample)
{
	struct group *group = map_intern(groups, key, key_len, sizeof(*group), NULL);

	group->weight += sample->weight;
	group->count += count_of(sample);
	group->unknown += sample->length_unknown;
	group->longest = MAX(group->longest, sample->weight);
	return group;
}

static void on_sample(struct report *report, const struct sample *sample)
{
	struct stacks *stacks = report->state;
	size_t word = sizeof(*sample->stack.frames), len = sample->stack.depth * word;

	/* Only the innermost line tells rows apart. The lines of its callers would split them
	 * further. */
	uint32_t charged = attribution_line_frame(sample->stack, sample->self);
	stacks->key.len = 0;
	for (uint32_t i = 0; i < sample->stack.depth; i++)
		vec_push(&stacks->key, i == charged ? location_by_line(sample->stack.frames[i]) :
						      &stack_function(sample->stack, i)->anywhere);
	stacks->weight += sample->weight;
	stacks->count += count_of(sample);
	stacks->unknown += sample->length_unknown;
	if (sample->view != VIEW_LOCKS)
		add(&stacks->by_type, stacks->key.at, word, sample);
	if (map_count(&stacks->by_stack) >= MAX_STACKS &&
	    !map_find(&stacks->by_stack, stacks->key.at, len))
		len = MIN(len, SHORT_STACK * word);
	struct group *group = add(&stacks->by_stack, stacks->key.at, len, sample);
	if (sample->message && !group->message)
		group->message = xstrdup(sample->message);
	uint64_t releaser = sample->other_tid ? (uint64_t)sample->thread->process->index << 32 |
							sample->other_tid :
						0;
	if (releaser && !sample->length_unknown &&
	    (map_count(&group->releasers) < MAX_THREADS ||
	     map_find_id(&group->releasers, releaser)))
		add(&group->releasers, &releaser, sizeof(releaser), sample);
}

static struct error *finish(struct report *report, enum view view)
{
	struct stacks *stacks = report->state;

	stacks->view = view;
	report->remark = explain_view_limits(report->analysis, view);
	if (!stacks->count)
		report->missing = explain_empty_view(report->analysis, view);
	return NULL;
}

static int by_weight(const void *a, const void *b)
{
	const struct group *x = *(const struct group *const *)a,
			   *y = *(const struct group *const *)b;
	return COMPARE(y->weight, x->weight) ?: COMPARE(y->count, x->count);
}

static void rank(const struct map *groups, size_t most, group_list *out)
{
	map_each(const struct group, group, groups)
		vec_push(out, group);
	vec_sort(out, by_weight);
	out->len = MIN(out->len, most);
}

/* Returns the group's stack. For exceptions and allocations, its leaf is the type. */
static struct stack stack_in(const struct group *group)
{
	return (struct stack){ map_key(group),
			       map_key_len(group) / sizeof(const struct location *) };
}

static const char *name_of_thread(const struct report *report, uint64_t key)
{
	const struct thread *thread =
		process_find_thread(report->analysis->model.processes.at[key >> 32], (uint32_t)key);
	return thread ? thread->name : "";
}

static void print_frames(const struct report *report, struct stack stack, uint32_t first)
{
	bool verbose = report->options->verbose;
	uint32_t end = stack.depth;

	while (!verbose && end > first && stack_function(stack, end - 1)->kind != MODULE_MANAGED &&
	       stack_function(stack, end - 1)->kind != MODULE_MARKER)
		end--;
	end = end > first ? end : stack.depth;
	/* Show the frames at least as far as the innermost user code. */
	uint32_t shown =
		verbose ? end :
			  MIN(end, MAX(first + SHOWN_FRAMES, attribution_user_frame(stack) + 2));
	for (uint32_t i = first; i < shown; i++) {
		auto_free char *label =
			short_label(stack_function(stack, i), verbose ? SIZE_MAX : NAME_WIDTH);
		auto_free char *place = display_place(stack.frames[i], verbose);
		print_line(report->out, "      %s%s%s", label, place ? " at " : "", place ?: "");
	}
	if (shown < end)
		fprintf(report->out, "      ... and %u more; --verbose shows all\n", end - shown);
}

static void print_lock(const struct report *report, const struct group *group)
{
	auto_vec group_list releasers = { 0 };
	auto_vec struct buf line = { 0 };
	uint64_t known = group->count - group->unknown;

	if (known)
		buf_printf(&line, "%s in %s; the longest %s", format_time(group->weight).text,
			   format_counted(known, "wait").text, format_time(group->longest).text);
	if (group->unknown)
		buf_printf(&line, "%s%s of unknown length", known ? "; and " : "",
			   format_counted(group->unknown, "wait").text);
	print_line(report->out, "%s", buf_string(&line));
	rank(&group->releasers, SHOWN_THREADS, &releasers);
	vec_each(releaser, &releasers)
		print_line(report->out, "    released by thread %u (%s) after %s",
			   (uint32_t)map_key_id(*releaser),
			   name_of_thread(report, map_key_id(*releaser)),
			   format_time((*releaser)->weight).text);
	if (map_count(&group->releasers) > releasers.len)
		fprintf(report->out, "    and by %zu other threads\n",
			map_count(&group->releasers) - releasers.len);
}

static void print(struct report *report)
{
	const struct stacks *stacks = report->state;
	const struct view_info *info = view_info(stacks->view);
	auto_vec group_list types = { 0 };
	auto_vec group_list groups = { 0 };

	rank(&stacks->by_type, report->options->rows ?: DEFAULT_ROWS, &types);
	rank(&stacks->by_stack, report->options->rows ?: DEFAULT_ROWS, &groups);
	if (info->unit == UNIT_COUNT)
		fprintf(report->out, "%s %s.\n", format_count(stacks->count).text, info->contents);
	else
		fprintf(report->out, "%s, from %s %s.\n",
			format_weight(info->unit, stacks->weight).text,
			format_count(stacks->count).text, info->contents);
	if (stacks->unknown)
		fprintf(report->out,
			"The length of %s is unknown, and not in that total: the end was not "
			"recorded.\n",
			format_counted(stacks->unknown, "wait").text);
	fputs(types.len ? "\nBy type:\n" : "", report->out);
	vec_each(type, &types)
		print_line(report->out, "%7.2f%% %9s  %s", percent((*type)->weight, stacks->weight),
			   format_weight(info->unit, (*type)->weight).text,
			   stack_function(stack_in(*type), 0)->name);
	fputs("\nBy stack:\n", report->out);
	vec_each(entry, &groups) {
		const struct group *group = *entry;
		fprintf(report->out, "%s%7.2f%% ", entry == groups.at ? "" : "\n",
			percent(group->weight, stacks->weight));
		if (stacks->view == VIEW_LOCKS)
			print_lock(report, group);
		else
			print_line(report->out, "%9s  %s%s%.200s",
				   format_weight(info->unit, group->weight).text,
				   stack_function(stack_in(group), 0)->name,
				   group->message ? ": " : "", group->message ?: "");
		print_frames(report, stack_in(group), stacks->view != VIEW_LOCKS);
	}
}

static void json_amounts(struct json *json, enum view view, uint64_t weight, uint64_t count)
{
	json_uint(json, view == VIEW_ALLOC ? "samples" : "count", count);
	if (view == VIEW_ALLOC)
		json_uint(json, "bytes", weight);
	else if (view == VIEW_LOCKS)
		json_milliseconds(json, "total_ms", weight);
}

static void json_lock(struct report *report, const struct group *group)
{
	auto_vec group_list releasers = { 0 };
	struct json *json = &report->json;

	json_milliseconds(json, "longest_ms", group->longest);
	json_uint(json, "unknown_length", group->unknown);
	rank(&group->releasers, SIZE_MAX, &releasers);
	json_begin_array(json, "released_by");
	vec_each(releaser, &releasers) {
		json_begin_object(json, NULL);
		json_uint(json, "tid", (uint32_t)map_key_id(*releaser));
		json_text(json, "name", name_of_thread(report, map_key_id(*releaser)));
		json_amounts(json, VIEW_LOCKS, (*releaser)->weight, (*releaser)->count);
		json_end_object(json);
	}
	json_end_array(json);
}

static void json_groups(struct report *report, const char *key, const struct map *map)
{
	const struct stacks *stacks = report->state;
	auto_vec group_list groups = { 0 };
	struct json *json = &report->json;

	rank(map, report->options->rows ?: DEFAULT_ROWS, &groups);
	json_begin_array(json, key);
	vec_each(entry, &groups) {
		struct stack stack = stack_in(*entry);
		json_begin_object(json, NULL);
		json_amounts(json, stacks->view, (*entry)->weight, (*entry)->count);
		if (stacks->view == VIEW_LOCKS)
			json_lock(report, *entry);
		else
			json_function(json, "type", stack_function(stack, 0));
		if ((*entry)->message)
			json_text(json, "message", (*entry)->message);
		if (map == &stacks->by_stack) {
			json_place(json, stack.frames[attribution_line_frame(stack, 0)]);
			json_begin_array(json, "stack");
			for (uint32_t i = stacks->view != VIEW_LOCKS; i < stack.depth; i++)
				json_function(json, NULL, stack_function(stack, i));
			json_end_array(json);
		}
		json_end_object(json);
	}
	json_end_array(json);
}

static void print_json(struct report *report)
{
	const struct stacks *stacks = report->state;

	json_begin_object(&report->json, NULL);
	json_amounts(&report->json, stacks->view, stacks->weight, stacks->count);
	if (stacks->view == VIEW_LOCKS)
		json_uint(&report->json, "unknown_length", stacks->unknown);
	else
		json_groups(report, "types", &stacks->by_type);
	if (stacks->view == VIEW_EXCEPTIONS)
		json_uint(&report->json, "estimated", report->analysis->estimated_exceptions);
	json_groups(report, "stacks", &stacks->by_stack);
	json_end_object(&report->json);
}

static void deinit(struct report *report)
{
	struct stacks *stacks = report->state;

	map_each(struct group, group, &stacks->by_stack) {
		free(group->message);
		map_clear(&group->releasers);
	}
	map_clear(&stacks->by_stack);
	map_clear(&stacks->by_type);
	vec_free(&stacks->key);
}

#define STACKS_REPORT(id, view)                                 \
	static struct error *finish_##id(struct report *report) \
	{                                                       \
		return finish(report, view);                    \
	}                                                       \
	const struct report_kind id##_report = {                \
		.name = #id,                                    \
		.state_size = sizeof(struct stacks),            \
		.views = 1U << (view),                          \
		.on_sample = on_sample,                         \
		.finish = finish_##id,                          \
		.print = print,                                 \
		.print_json = print_json,                       \
		.deinit = deinit,                               \
	}

STACKS_REPORT(locks, VIEW_LOCKS);
STACKS_REPORT(exceptions, VIEW_EXCEPTIONS);
STACKS_REPORT(alloc, VIEW_ALLOC);
