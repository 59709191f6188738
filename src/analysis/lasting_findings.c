#include "analysis/lasting_findings.h"

#include "analysis/attribution.h"
#include "base/clock.h"
#include "base/text.h"

#define LISTED_THREADS 12
#define LONG_WAIT SECOND

static void put_thread(struct finding_writer *w, const struct thread *thread)
{
	buf_printf(&w->text, *thread->name ? "%u (%s)" : "%u", thread->tid, thread->name);
}

static void put_where(struct finding_writer *w, const struct location *place)
{
	if (!place)
		return;
	buf_text(&w->text, " in ");
	finding_put_place(w, place->function, place);
}

static bool has_abandoned_a_lock(const struct analysis *a, const struct thread *owner)
{
	map_each(const struct lock_edge, edge, &a->waits.edges) {
		if (edge->owner == owner && edge->owner_has_ended)
			return true;
	}
	return false;
}

void finding_put_owner(struct finding_writer *w, const struct findings *f,
		       const struct thread *owner)
{
	const struct location *place = owner->index < f->places.len ?
					       votes_winner(&f->places.at[owner->index]).item :
					       NULL;

	if (has_abandoned_a_lock(w->analysis, owner)) {
		buf_text(&w->text, " That thread has since ended, perhaps without releasing it.");
	} else if (place) {
		buf_text(&w->text, " That thread spends most of its time");
		put_where(w, place);
		buf_u8(&w->text, '.');
	}
}

static bool is_selected(const struct analysis *a, const struct lock_edge *edge)
{
	return analysis_selects(a, edge->thread) && a->to == a->last_time &&
	       !filter_needs_request(&a->config.filter);
}

/* Whether the wait cannot end, because it is part of a cycle or behind one. */
static uint32_t cycle_ahead(const struct lock_edge *edge)
{
	while (edge && !edge->cycle)
		edge = edge->next;
	return edge ? edge->cycle : 0;
}

static void drop_contention_in(struct finding_writer *w, const struct function *function)
{
	size_t kept = 0;

	vec_each(finding, w->list) {
		if (finding->function == function && strcmp(finding->kind, "lock-contention") == 0)
			free(finding->text);
		else
			w->list->at[kept++] = *finding;
	}
	w->list->len = kept;
}

static void put_lock(struct finding_writer *w, const struct lock_edge *edge, size_t number)
{
	buf_printf(&w->text, edge->address ? "lock %zu (0x%lx)" : "lock %zu", number,
		   edge->address);
}

static void describe_deadlock(struct finding_writer *w, const struct lock_edge *first)
{
	size_t count = 0, behind = 0, number = 1;

	map_each(const struct lock_edge, edge, &w->analysis->waits.edges) {
		count += edge->cycle == first->cycle;
		behind += !edge->cycle && cycle_ahead(edge) == first->cycle;
		if (edge->place && cycle_ahead(edge) == first->cycle)
			drop_contention_in(w, edge->place->function);
	}
	buf_printf(&w->text, "Deadlock: %zu threads wait for each other.", count);
	for (const struct lock_edge *edge = first; number <= MIN(count, LISTED_THREADS);
	     edge = edge->next, number++) {
		buf_text(&w->text, " Thread ");
		put_thread(w, edge->thread);
		buf_printf(&w->text, " holds lock %zu and waits for ", number);
		put_lock(w, edge, number % count + 1);
		put_where(w, edge->place);
		buf_u8(&w->text, '.');
	}
	if (behind)
		buf_printf(&w->text, " %s wait%s behind them.",
			   format_counted(behind, "more thread").text, behind == 1 ? "s" : "");
	if (!first->address)
		buf_text(&w->text, " The owners are those at the start of each wait.");
	finding_add(w, (struct finding){ .kind = "deadlock",
					 .function = first->place ? first->place->function : NULL,
					 .location = first->place,
					 .view = VIEW_BLOCKED,
					 .cycle = first->cycle,
					 .request_ns = UINT64_MAX,
					 .cost_ns = UINT64_MAX });
}

static bool has_finding_in(const struct finding_writer *w, const struct function *function)
{
	vec_each(finding, w->list) {
		if (finding->function == function && strcmp(finding->kind, "lock-contention") == 0)
			return true;
	}
	return false;
}

/* A wait that began before the recording, or under a profile without waits, is known only from a
 * scan. */
static void describe_long_wait(struct finding_writer *w, const struct findings *f,
			       const struct lock_edge *edge)
{
	if (edge->waited_ns < LONG_WAIT || !edge->place ||
	    !function_is_user_code(edge->place->function) ||
	    has_finding_in(w, edge->place->function))
		return;
	buf_text(&w->text, "Thread ");
	put_thread(w, edge->thread);
	buf_printf(&w->text, " has waited for a lock for at least %s",
		   format_time(edge->waited_ns).text);
	put_where(w, edge->place);
	buf_text(&w->text, ", behind thread ");
	put_thread(w, edge->owner);
	buf_u8(&w->text, '.');
	finding_put_owner(w, f, edge->owner);
	finding_add(w, (struct finding){ .kind = "lock-contention",
					 .function = edge->place->function,
					 .location = edge->place,
					 .view = VIEW_BLOCKED,
					 .cost_ns = edge->waited_ns });
}

static void find_heap_growth(struct finding_writer *w, const struct findings *f,
			     const struct process *process)
{
	struct heap_growth growth = heap_sizes_growth(&w->analysis->heap_sizes, process);
	const struct function_total *source = function_totals_next(&f->survivors, NULL);
	struct finding finding = { .kind = "heap-growth",
				   .view = source ? VIEW_LIVE_HEAP : VIEW_ALLOC,
				   .cost_ns = w->duration };

	if (!growth.first)
		return;
	buf_printf(&w->text,
		   "The heap keeps growing: what survives a full collection went from %s to %s in "
		   "%s, over %zu of them.",
		   format_size(growth.first->promoted).text,
		   format_size(growth.last->promoted).text,
		   format_time(growth.last->time - growth.first->time).text, growth.collections);
	if (source && function_is_user_code(source->function)) {
		finding.function = source->function;
		finding.location = function_total_line(source);
		buf_printf(&w->text, " %s of it was allocated in ",
			   format_size(source->weight).text);
		finding_put_place(w, finding.function, finding.location);
		buf_u8(&w->text, '.');
	}
	buf_printf(&w->text, " 'dntrace heap -p %u' shows what keeps it alive%s.", process->pid,
		   source ? "" : ", and --profile live-heap who allocated it");
	/* It ranks above what it causes. */
	vec_each(other, w->list) {
		if (strcmp(other->kind, "allocation-pressure") == 0 ||
		    strcmp(other->kind, "gc-pauses") == 0 ||
		    strcmp(other->kind, "induced-gc") == 0) {
			finding.request_ns = MAX(finding.request_ns, other->request_ns + 1);
			finding.cost_ns = MAX(finding.cost_ns, other->cost_ns + 1);
		}
	}
	finding_add(w, finding);
}

void lasting_findings_write(struct finding_writer *w, const struct findings *f)
{
	const struct analysis *a = w->analysis;
	auto_free bool *is_reported = xcalloc(a->waits.cycles + 1, sizeof(*is_reported));

	map_each(const struct lock_edge, edge, &a->waits.edges) {
		if (!is_selected(a, edge))
			continue;
		if (edge->cycle && !is_reported[edge->cycle])
			describe_deadlock(w, edge);
		else if (!cycle_ahead(edge))
			describe_long_wait(w, f, edge);
		is_reported[edge->cycle] = true;
	}
	for (size_t i = 0; i < a->heap_sizes.pending.len; i++)
		find_heap_growth(w, f, a->model.processes.at[i]);
}
