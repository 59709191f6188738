#include "analysis/wait_graph.h"

#include "analysis/attribution.h"
#include "base/clock.h"
#include "model/processes.h"

/* An event names the owner at the start of a wait. In a shorter wait, that says too little of the
 * present one. */
#define LASTING_WAIT SECOND

static void add_edge(struct wait_graph *g, struct frame_roles *roles, struct lock_edge edge)
{
	struct stack_reason reason = stack_reason_of(roles, edge.stack, "");

	/* The address of a lock can be left over on the stack of a thread that waits for something
	 * else. */
	if (!edge.thread || !edge.owner || edge.thread == edge.owner ||
	    (edge.address && reason.explicit && reason.reason != STATE_LOCK))
		return;
	edge.owner_has_ended = edge.owner->ended && !edge.thread->ended;
	edge.has_event = edge.thread->lock.since;
	edge.place = edge.stack.depth ? edge.stack.frames[attribution_waiting_frame(
						edge.stack, STATE_LOCK, &reason)] :
					NULL;
	*(struct lock_edge *)map_intern_id(&g->edges, edge.thread->index, sizeof(edge)) = edge;
}

/* A scan of the memory knows better than the events, but it does not always work. */
static void add_process(struct wait_graph *g, const struct process *process,
			struct frame_roles *roles, uint64_t now)
{
	const struct thread *thread;

	TAILQ_FOREACH(thread, &process->live_threads, link) {
		if (thread->lock.since && thread->lock.since + LASTING_WAIT <= now)
			add_edge(g, roles,
				 (struct lock_edge){
					 thread,
					 process_find_thread(process, thread->lock.owner_tid),
					 .waited_ns = now - thread->lock.since,
					 .stack = stack_of(&thread->lock.stack) });
	}
	vec_each(lock, &process->owned_locks) {
		thread = process_find_thread(process, lock->tid);

		uint64_t reported =
			thread && thread->lock.since ? now - MIN(now, thread->lock.since) : 0;

		add_edge(g, roles,
			 (struct lock_edge){ thread, process_find_thread(process, lock->owner_tid),
					     lock->address, MAX(lock->waited_ns, reported),
					     .stack = stack_of(&lock->stack) });
	}
}

/* Each thread waits for one other, so a walk that meets its own trail has found a cycle. */
static void find_cycles(struct wait_graph *g)
{
	auto_map struct map trails = { 0 };

	map_each(struct lock_edge, start, &g->edges) {
		const struct lock_edge *at = start, **trail = NULL;

		for (; at && !*(trail = map_intern_id(&trails, at->thread->index, sizeof(*trail)));
		     at = at->next)
			*trail = start;
		if (!at || *trail != start)
			continue;
		g->cycles++;
		for (; !at->cycle; at = at->next)
			((struct lock_edge *)at)->cycle = g->cycles;
	}
}

void wait_graph_build(struct wait_graph *g, const struct model *model, struct frame_roles *roles,
		      uint64_t now)
{
	vec_each(process, &model->processes)
		add_process(g, *process, roles, (*process)->ended ? (*process)->end : now);
	map_each(struct lock_edge, edge, &g->edges)
		edge->next = wait_graph_edge(g, edge->owner);
	find_cycles(g);
}
