/* wait_graph.h - who waits for whom as a trace ends, and the cycles among them. */
#pragma once

#include "analysis/stack_reason.h"
#include "model/model.h"

/* One thread's wait for a lock that another holds. */
struct lock_edge {
	const struct thread *thread, *owner;
	uint64_t address; /* 0 if only the runtime's event tells of the wait */
	uint64_t waited_ns;
	bool owner_has_ended;
	bool has_event; /* The runtime has reported the start of the wait. */
	struct stack stack;
	const struct location *place; /* the frame that asked for the lock, or NULL */
	const struct lock_edge *next; /* the owner's own wait, or NULL */
	uint32_t cycle;		      /* the number of its cycle, from 1; else 0 */
};

/* A zeroed struct is empty. */
struct wait_graph {
	struct map edges; /* by thread index */
	uint32_t cycles;
};

/* Builds the graph from a model with history, before model_finish(). */
void wait_graph_build(struct wait_graph *graph, const struct model *model,
		      struct frame_roles *roles, uint64_t now);

static inline const struct lock_edge *wait_graph_edge(const struct wait_graph *graph,
						      const struct thread *thread)
{
	return map_find_id(&graph->edges, thread->index);
}
