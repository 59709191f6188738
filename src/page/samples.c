#include "page/samples.h"

#include "analysis/attribution.h"
#include "base/clock.h"
#include "page/thinning.h"
#include "report/self_check.h"

#define MAX_MESSAGES 2000
#define LONGEST_MESSAGE 200

typedef VEC(uint32_t) node_list;

static void thin_if_full(struct page_samples *s, enum view view)
{
	size_t most = view == VIEW_CPU ? 1048000 : view == VIEW_STATES ? 524000 : 262000;
	size_t count = s->views[view].entries.len;

	/* If thinning has not helped, it is tried again only after half as many more. */
	if (count >= most && count >= s->views[view].thinned_to * 3 / 2) {
		thin_view(s, view, most / 2, s->analysis->last_time - s->analysis->from);
		s->views[view].thinned_to = s->views[view].entries.len;
	}
}

static uint32_t detail_of(struct page_samples *s, const struct sample *sample)
{
	if (!sample->message || map_count(&s->names->texts) >= MAX_MESSAGES)
		return sample->view == VIEW_LOCKS ? sample->other_tid : 0;
	auto_free char *message = xstrndup(sample->message, LONGEST_MESSAGE);
	return page_text(s->names, message);
}

void page_samples_add(struct page_samples *s, const struct sample *sample)
{
	const struct analysis *a = s->analysis;
	struct page_view *view = &s->views[sample->view];
	struct page_entry entry = { .start = sample->start - MIN(sample->start, a->info.start),
				    .length = sample->end - sample->start,
				    .weight = sample->weight,
				    .thread = sample->thread ? sample->thread->index + 1 : 0,
				    .node = sample->state,
				    .route = sample->request && sample->request->route ?
						     sample->request->route->index + 1 :
						     0,
				    .request = sample->request ? sample->request->id : 0,
				    .detail = detail_of(s, sample) };

	view->is_present = true;
	s->tree.rare = a->config.tables->frames.rare->function;
	s->tree.limit = 5 * MAX_PAGE_NODES;
	s->tree.by_line = true;
	if (sample->view != VIEW_STATES)
		top_add(&view->top, sample->stack, sample->self, sample->weight);
	/* The page adds the CPU view's entries to those of thread time. */
	if (sample->view == VIEW_THREAD_TIME &&
	    (sample->state == STATE_RUNNING || sample->state == STATE_UNKNOWN))
		return;
	if (sample->view != VIEW_STATES) {
		entry.node = call_tree_add(&s->tree, sample->stack, 0);
		entry.self = page_place(s->names, sample->stack.frames[sample->self]);
		entry.line = page_place(
			s->names,
			sample->stack.frames[attribution_line_frame(sample->stack, sample->self)]);
		view->has_merged_stacks |= s->tree.nodes.at[entry.node].function == s->tree.rare;
	}
	/* A range's ends are whole microseconds, so a point needs to be no finer. */
	entry.start -= entry.length ? 0 : entry.start % MICROSECOND;
	vec_push(&view->entries, entry);
	if (sample->view != VIEW_ASYNC)
		thin_if_full(s, sample->view);
}

void page_samples_end_request(struct page_samples *s, uint64_t start)
{
	struct page_view *view = &s->views[VIEW_ASYNC];
	uint64_t since = start - MIN(start, s->analysis->info.start);

	for (size_t i = s->settled_async; i < view->entries.len; i++) {
		view->entries.at[i].start = since - since % MICROSECOND;
		view->entries.at[i].length = 0;
	}
	thin_if_full(s, VIEW_ASYNC);
	s->settled_async = view->entries.len;
}

static uint32_t copy_place(struct page_samples *s, const struct page_samples *other, uint32_t place)
{
	return page_place(s->names, other->names->place_list.at[place - 1]);
}

void page_samples_compare(struct page_samples *s, const struct page_samples *earlier)
{
	auto_vec location_list stack = { 0 };

	s->tree.rare = s->analysis->config.tables->frames.rare->function;
	s->tree.by_line = true;
	s->tree.limit = 10 * MAX_PAGE_NODES;
	for (enum view view = 0; view < VIEW_STATES; view++) {
		const struct page_view *from = &earlier->views[view];
		struct page_view *to = &s->earlier[view];
		auto_map struct map known = { 0 };
		*to = (struct page_view){ .top.total = from->top.total,
					  .is_present = from->is_present,
					  .has_merged_stacks = from->has_merged_stacks };
		vec_each(row, &from->top.rows)
			vec_push(&to->top.rows, *row);
		vec_each(entry, &from->entries) {
			uint32_t *number = map_intern_id(
				&known, (uint64_t)entry->node << 32 | entry->self, sizeof(*number));
			if (!*number) {
				call_tree_stack(&earlier->tree, entry->node, &stack);
				vec_push(&to->entries,
					 (struct page_entry){
						 .node = call_tree_add(&s->tree, stack_of(&stack),
								       0),
						 .self = copy_place(s, earlier, entry->self),
						 .line = copy_place(s, earlier, entry->line) });
				*number = to->entries.len;
			}
			vec_slot(&to->entries, *number - 1)->weight += entry->weight;
		}
	}
}

static int by_thread_and_start(const void *a, const void *b)
{
	const struct page_entry *x = a, *y = b;

	return COMPARE(x->thread, y->thread) ?: COMPARE(x->start, y->start);
}

/* Writes the members of the open object. Without `numbers`, the nodes are states. */
static void write_entries(struct columns *out, struct page_view *view, const node_list *numbers)
{
	vec_sort(&view->entries, by_thread_and_start);
	json_uint(out->json, "slot", view->slot);
	columns_put(out, "start", true, entry, &view->entries, entry->start);
	columns_put(out, "length", false, entry, &view->entries, entry->length);
	/* An interval mostly weighs as much as it is long, and a line is mostly that of the self
	 * time. */
	columns_put(out, "weight", false, entry, &view->entries, entry->weight - entry->length);
	columns_put(out, "thread", true, entry, &view->entries, entry->thread);
	columns_put(out, "node", false, entry, &view->entries,
		    numbers ? numbers->at[entry->node] : entry->node);
	columns_put(out, "self", false, entry, &view->entries, entry->self);
	columns_put(out, "line", false, entry, &view->entries,
		    entry->line == entry->self ? 0 : entry->line);
	columns_put(out, "route", false, entry, &view->entries, entry->route);
	columns_put(out, "request", true, entry, &view->entries, entry->request);
	columns_put(out, "detail", false, entry, &view->entries, entry->detail);
}

static void write_view(struct page_samples *s, struct columns *out, struct page_view *view,
		       const node_list *numbers)
{
	write_entries(out, view, numbers);
	json_bool(out->json, "mergedStacks", view->has_merged_stacks);
	top_sort(&view->top, true);
	view->top.rows.len = view->has_merged_stacks || s->views[VIEW_CPU].has_merged_stacks ||
					     s->earlier[VIEW_CPU].has_merged_stacks ?
				     view->top.rows.len :
				     0;
	json_begin_object(out->json, "exact");
	columns_put(out, "place", false, row, &view->top.rows,
		    page_place(s->names, &row->function->anywhere));
	columns_put(out, "self", false, row, &view->top.rows, row->exclusive);
	columns_put(out, "total", false, row, &view->top.rows, row->inclusive);
	json_end_object(out->json);
}

/* Writes the nodes that are used, and gives each its number. The root is 0. */
static void write_tree(struct page_samples *s, struct columns *out, node_list *numbers)
{
	auto_vec VEC(const struct call_node *) used = { 0 };

	vec_each(node, &s->tree.nodes) {
		vec_push(numbers, used.len);
		if (node->total || !used.len)
			vec_push(&used, node);
	}
	json_begin_object(out->json, "nodes");
	columns_put(out, "parent", true, node, &used, numbers->at[(*node)->parent]);
	columns_put(out, "place", false, node, &used, page_place(s->names, (*node)->location));
	json_end_object(out->json);
}

void page_samples_write(struct page_samples *s, struct columns *out,
			const struct report_options *options)
{
	auto_vec node_list numbers = { 0 };
	struct json *json = out->json;

	thin_tree(s);
	write_tree(s, out, &numbers);
	json_begin_array(json, "views");
	for (enum view view = 0; view < NAMED_VIEWS + (options->event_name != NULL); view++) {
		const char *event_name = view == VIEW_EVENT ? options->event_name : NULL;
		auto_free char *missing = s->views[view].is_present || s->earlier[view].is_present ?
						  NULL :
						  explain_empty_view(s->analysis, view);
		auto_free char *limits = explain_view_limits(s->analysis, view);
		auto_free char *unexplained = self_check_remark(s->analysis, view);
		json_begin_object(json, NULL);
		json_view(json, &(struct report_options){ .view = view, .event_name = event_name });
		json_text(json, "title", event_name ?: view_info(view)->title);
		json_text(json, "missing", missing);
		json_text(json, "remark", limits ?: unexplained);
		write_view(s, out, &s->views[view], &numbers);
		json_begin_object(json, "earlier");
		write_view(s, out, &s->earlier[view], &numbers);
		json_end_object(json);
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_object(json, "states");
	write_entries(out, &s->views[VIEW_STATES], NULL);
	json_end_object(json);
}

void page_samples_deinit(struct page_samples *s)
{
	call_tree_deinit(&s->tree);
	for (enum view view = 0; view < VIEWS; view++) {
		vec_free(&s->views[view].entries);
		vec_free(&s->earlier[view].entries);
		top_deinit(&s->views[view].top);
		top_deinit(&s->earlier[view].top);
	}
}
