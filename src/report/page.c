/* One HTML page that needs nothing else. This gathers its data; page/page.js draws it. */
#include "analysis/call_tree.h"
#include "analysis/findings.h"
#include "base/config.h"
#include "report/overview.h"

#define MICROSECOND 1000
/* These keep the page quick to open. Time is coarsened, and rare stacks merged, to meet them. */
#define MOST_SLOTS 2048
#define FEWEST_SLOTS 32
#define MOST_ENTRIES 400000
#define MOST_NODES 200000
#define FEWEST_NODES 1000
#define MOST_PAUSES 50000

/*
 * `weight` is spread evenly over `length`, in ns from the start. What is shorter than a slot is
 * widened to its slot, so that it can be added to its like.
 */
struct entry {
	uint64_t start, length, weight;
	uint32_t node; /* in VIEW_STATES, the state */
	uint32_t thread : 27, view : 5;
};

struct page {
	struct findings findings;
	struct call_tree tree;
	VEC(struct entry) entries;
	size_t merged; /* entries after the last merge */
	uint64_t slot; /* a power of two of microseconds, in ns */
	bool has_view[VIEWS];
	VEC(uint32_t) node_ids, frame_ids; /* as written, plus 1; 0 if left out */
	bool pruned;
};

static int by_key(const void *a, const void *b)
{
	const struct entry *x = a, *y = b;
	return COMPARE(x->view, y->view)	     ?:
		       COMPARE(x->thread, y->thread) ?:
		       COMPARE(x->start, y->start)   ?:
		       COMPARE(x->length, y->length) ?:
						       COMPARE(x->node, y->node);
}

static void merge_entries(struct page *page)
{
	size_t kept = 0;

	vec_each(entry, &page->entries) {
		if (entry->length <= page->slot) {
			entry->start += entry->length / 2;
			entry->start -= entry->start % page->slot;
			entry->length = page->slot;
		}
	}
	vec_sort(&page->entries, by_key);
	vec_each(entry, &page->entries) {
		if (kept && by_key(&page->entries.at[kept - 1], entry) == 0)
			page->entries.at[kept - 1].weight += entry->weight;
		else
			page->entries.at[kept++] = *entry;
	}
	page->merged = page->entries.len = kept;
}

static void condense(struct page *page, uint64_t elapsed)
{
	page->slot = page->slot ?: MICROSECOND;
	while (elapsed / page->slot > MOST_SLOTS)
		page->slot *= 2;
	for (merge_entries(page);
	     page->merged > MOST_ENTRIES && elapsed / page->slot > 4 * FEWEST_SLOTS;
	     merge_entries(page))
		page->slot *= 4;
}

/* Makes each node's total the sum of its shares of the views, in billionths. */
static void weigh_nodes(struct page *page)
{
	uint64_t totals[VIEWS] = { 0 };

	vec_extend(&page->tree.nodes, 1);
	vec_each(node, &page->tree.nodes)
		node->self = node->total = 0;
	vec_each(entry, &page->entries)
		totals[entry->view] += entry->weight;
	vec_each(entry, &page->entries) {
		if (entry->view != VIEW_STATES)
			page->tree.nodes.at[entry->node].self +=
				1 + (uint64_t)(1e7 * percent(entry->weight, totals[entry->view]));
	}
	call_tree_sum(&page->tree);
}

/* Moves the weight of all but the heaviest nodes to [rare stacks], and marks those that are left.
 */
static void prune(struct page *page, size_t most)
{
	struct call_tree *tree = &page->tree;
	auto_vec VEC(uint64_t) totals = { 0 };
	auto_vec VEC(uint32_t) stand_ins = { 0 };

	weigh_nodes(page);
	vec_each(node, &tree->nodes) {
		if (node->total)
			vec_push(&totals, node->total);
	}
	vec_sort(&totals, compare_leading_u64);
	page->pruned |= totals.len > most;
	uint64_t least = totals.len > most ? totals.at[totals.len - most] + 1 : 1;
	vec_free(&totals);
	vec_free(&page->node_ids);

	for (uint32_t i = 0, count = tree->nodes.len; i < count; i++) {
		uint32_t parent = tree->nodes.at[i].parent;
		if (i && !tree->nodes.at[i].total)
			continue;
		bool kept = !i || tree->nodes.at[i].total >= least;
		uint32_t above = *vec_slot(&stand_ins, parent);
		uint32_t stand_in = kept	    ? i :
				    above == parent ? call_tree_child(tree, parent, tree->rare) :
						      above;
		*vec_slot(&stand_ins, i) = stand_in;
		*vec_slot(&page->node_ids, stand_in) = 1;
	}
	vec_each(entry, &page->entries) {
		if (entry->view != VIEW_STATES)
			entry->node = *vec_slot(&stand_ins, entry->node);
	}
}

static void number_nodes(struct page *page)
{
	uint32_t written = 0;

	vec_each(id, &page->node_ids)
		*id = *id ? ++written : 0;
	vec_each(entry, &page->entries) {
		if (entry->view != VIEW_STATES)
			entry->node = *vec_slot(&page->node_ids, entry->node) - 1;
	}
}

/* Where coarser times are not enough, stacks give way too. */
static void make_room(struct page *page, uint64_t elapsed)
{
	condense(page, elapsed);
	for (size_t nodes = MOST_NODES; page->merged > MOST_ENTRIES && nodes >= FEWEST_NODES;
	     nodes /= 4) {
		prune(page, nodes);
		merge_entries(page);
	}
}

static void observe(struct report *report, const struct observation *o)
{
	struct page *page = report->state;
	uint64_t origin = report->analysis->from;

	if (FINDING_VIEWS & 1U << o->view)
		findings_observe(&page->findings, o);
	page->has_view[o->view] = true;
	page->tree.rare = report->analysis->config.tables->frames.rare;
	page->tree.limit = 5 * MOST_NODES;
	/* The script adds the CPU view to the thread-time view. */
	if (o->view == VIEW_GC_TRIGGERS ||
	    (o->view == VIEW_THREAD_TIME && o->state == STATE_RUNNING))
		return;
	uint32_t node = o->view == VIEW_STATES ? o->state : call_tree_add(&page->tree, o->stack, 0);
	vec_push(&page->entries,
		 (struct entry){ o->start - origin, o->end - o->start, o->weight, node,
				 o->thread ? o->thread->index + 1 : 0, o->view });
	if (page->entries.len > 2 * MAX(page->merged, MOST_ENTRIES))
		make_room(page, o->end - origin);
}

static struct error *finish(struct report *report)
{
	struct page *page = report->state;

	findings_conclude(&page->findings, report->analysis);
	prune(page, MOST_NODES);
	number_nodes(page);
	condense(page, analysis_duration(report->analysis));
	return NULL;
}

static void put_tree(struct json *json, struct page *page)
{
	auto_vec frame_list frames = { 0 };

	/* Pairs of parent and frame, from node 1 on. */
	json_begin_array(json, "nodes");
	for (size_t i = 1; i < page->node_ids.len; i++) {
		const struct call_node *node = &page->tree.nodes.at[i];
		if (!page->node_ids.at[i])
			continue;
		uint32_t *id = vec_slot(&page->frame_ids, node->frame->index);
		if (!*id) {
			vec_push(&frames, node->frame);
			*id = frames.len;
		}
		json_uint(json, NULL, page->node_ids.at[node->parent] - 1);
		json_uint(json, NULL, *id - 1);
	}
	json_end_array(json);
	json_begin_array(json, "names");
	vec_each(frame, &frames)
		json_frame(json, NULL, *frame);
	json_end_array(json);
	json_begin_array(json, "kinds");
	vec_each(frame, &frames)
		json_uint(json, NULL,
			  frame_is_own_code(*frame) ? MODULE_KINDS : (*frame)->module->kind);
	json_end_array(json);
}

/* Five numbers for each: node, thread, start and length in microseconds, and weight. */
static void put_entries(struct json *json, const char *key, const struct page *page, enum view view,
			uint64_t duration)
{
	json_begin_array(json, key);
	vec_each(entry, &page->entries) {
		if (entry->view != view)
			continue;
		uint64_t start = MIN(entry->start, duration - MIN(duration, MICROSECOND));
		json_uint(json, NULL, entry->node);
		json_uint(json, NULL, entry->thread);
		json_uint(json, NULL, start / MICROSECOND);
		json_uint(json, NULL, MAX(MIN(entry->length, duration - start) / MICROSECOND, 1));
		json_uint(json, NULL, entry->weight);
	}
	json_end_array(json);
}

static void put_views(struct report *report)
{
	const struct analysis *a = report->analysis;
	const struct page *page = report->state;
	struct json *json = &report->json;

	json_begin_array(json, "views");
	for (enum view view = 0; view < NAMED_VIEWS + (report->options->event_name != NULL);
	     view++) {
		auto_free char *missing = page->has_view[view] ? NULL : explain_empty_view(a, view);
		const char *event_name = view == VIEW_EVENT ? report->options->event_name : NULL;
		json_begin_object(json, NULL);
		json_view(json, &(struct report_options){ .view = view, .event_name = event_name });
		json_string(json, "title", event_name ?: view_info(view)->title);
		json_string(json, "missing", missing);
		put_entries(json, "entries", page, view, analysis_duration(a));
		json_end_object(json);
	}
	json_end_array(json);
	json_uint(json, "firstView", report->options->view);
}

static void put_timeline(struct json *json, const struct page *page, const struct analysis *a)
{
	json_begin_array(json, "threads"); /* the first stands for records without one */
	json_string(json, NULL, "no thread");
	vec_each(thread, &a->threads.all) {
		auto_free char *label = xasprintf("%s %u", (*thread)->name, (*thread)->tid);
		json_string(json, NULL, label);
	}
	json_end_array(json);
	put_entries(json, "states", page, VIEW_STATES, analysis_duration(a));
	json_begin_array(json, "pauses");
	for (size_t i = 0; i < MIN(a->pauses.len, MOST_PAUSES); i++) {
		const struct gc_pause *pause = &a->pauses.at[i];
		json_begin_object(json, NULL);
		json_uint(json, "start", (pause->start - a->from) / MICROSECOND);
		json_uint(json, "length", (pause->end - pause->start) / MICROSECOND);
		json_uint(json, "generation", pause->generation);
		json_string(json, "reason", gc_reason_name(pause->reason));
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_array(json, "throttled");
	vec_each(throttled, &a->throttling)
		json_uint(json, NULL, (throttled->time - a->from) / MICROSECOND);
	json_end_array(json);
}

static void put_text(struct report *report)
{
	const struct analysis *a = report->analysis;
	const struct page *page = report->state;
	const struct process_info *first =
		map_count(&a->inventory.processes) == 1 ? map_first(&a->inventory.processes) : NULL;
	auto_free char *heading = overview_heading(a);
	auto_free char *overview = NULL;
	struct json *json = &report->json;
	size_t size = 0;

	json_string(json, "title",
		    !first					    ? "Trace" :
		    first->entry_assembly && *first->entry_assembly ? first->entry_assembly :
		    first->name					    ?:
								      "Trace");
	json_begin_array(json, "heading");
	auto_free char *processes = overview_processes(&a->inventory);
	for (char *rest = processes, *line; (line = text_next_item(&rest, "\n"));)
		json_string(json, NULL, line);
	json_string(json, NULL, heading);
	json_end_array(json);
	FILE *text = open_memstream(&overview, &size);
	if (text) {
		overview_print(text, &a->inventory, true);
		fprintf(text, "This page tells times apart to %s.%s\n",
			format_time(page->slot).text,
			page->pruned ? " Its rarest stacks are merged as [rare stacks]." : "");
		if (a->pauses.len > MOST_PAUSES)
			fprintf(text, "Its timeline shows the first %d GC pauses.\n", MOST_PAUSES);
		fclose(text);
	}
	json_string(json, "overview", overview ?: "");
	auto_free char *warning = overview_warning(&a->inventory);
	json_string(json, "warning", warning);
	json_begin_array(json, "findings");
	vec_each(finding, &page->findings.list) {
		json_begin_object(json, NULL);
		json_string(json, "text", finding->text);
		json_uint(json, "view", finding->view);
		json_frame(json, "method", finding->frame);
		json_end_object(json);
	}
	json_end_array(json);
}

static void print_json(struct report *report)
{
	struct json *json = &report->json;

	json_begin_object(json, NULL);
	json_uint(json, "duration", MAX(analysis_duration(report->analysis) / MICROSECOND, 1));
	put_text(report);
	put_tree(json, report->state);
	put_views(report);
	put_timeline(json, report->state, report->analysis);
	json_end_object(json);
}

/* The template names the other parts as {{page.css}}, {{page.js}} and {{data}}. */
static void print(struct report *report)
{
	const char *text = builtin_text("src/report/page/page.html");

	for (const char *open; (open = strstr(text, "{{"));) {
		size_t len = strcspn(open + 2, "}");
		auto_free char *path = xasprintf("src/report/page/%.*s", (int)len, open + 2);
		fwrite(text, 1, open - text, report->out);
		if (text_ends(path, "/data"))
			print_json(report);
		else
			fputs(builtin_text(path), report->out);
		text = open + len + 4;
	}
	fputs(text, report->out);
}

static void deinit(struct report *report)
{
	struct page *page = report->state;

	findings_deinit(&page->findings);
	call_tree_deinit(&page->tree);
	vec_free(&page->entries);
	vec_free(&page->node_ids);
	vec_free(&page->frame_ids);
}

const struct report_kind page_report = { "page",
					 sizeof(struct page),
					 ((1U << VIEWS) - 1) & ~(1U << VIEW_EVENT),
					 false,
					 observe,
					 finish,
					 print,
					 NULL,
					 .deinit = deinit };
