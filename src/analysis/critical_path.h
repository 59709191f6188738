/*
 * critical_path.h - divide a request's time among what it was waiting for at each moment.
 *
 * The walk goes backwards from the request's stop. Inside a run it follows the thread's states.
 * Where a call returns, it goes to the call's start. At the start of a run it goes to the place
 * where the resumed method was suspended, unless another run has just handed over to this one. So
 * of things that are awaited together, only the last to finish is on the path.
 */
#pragma once

#include "analysis/callers.h"
#include "analysis/stack_reason.h"
#include "model/entities.h"

#define KESTREL_ASSEMBLY "Microsoft.AspNetCore.Server.Kestrel"

enum time_kind {
	TIME_CPU,
	TIME_RUNNABLE,
	TIME_LOCK,
	TIME_GC,
	TIME_BLOCKED,
	TIME_SQL,
	TIME_HTTP,
	TIME_AWAIT,
	TIME_UNEXPLAINED,
	TIME_KINDS,
};

const char *time_kind_name(enum time_kind kind);

/* A method or task that has been suspended. Through `outer`, these form the logical stack. */
struct awaiter {
	struct await_frame frame;
	const struct await_site *site;
	const struct location *location; /* the await, or NULL */
	uint32_t suspensions;		 /* how often it had been resumed before */
	uint64_t created, since;	 /* when it was first, and last, suspended */
	uint32_t outer;
	uint32_t suspended_in, resumed_in; /* runs */
};

struct piece {
	uint64_t start, end;
	enum time_kind kind;
	enum state state;		 /* the reason, for TIME_BLOCKED */
	uint32_t call;			 /* or NO_INDEX */
	uint32_t awaiter;		 /* the innermost, or NO_INDEX; see path_next_awaiter() */
	const struct function *function; /* the user's method, or NULL */
	const struct location *location; /* the place in that method, or NULL */
	struct stack stack;		 /* the thread's stack, if steps have frames */
	uint64_t stack_time;		 /* when that was taken; else the piece's end */
};

struct run_cursor {
	uint32_t step; /* the next one to pass, going backwards */
	const struct step *slice, *sample;
};

typedef VEC(struct piece) piece_list;

/* A zeroed struct is empty. It can be used for one request after another. */
struct critical_path {
	piece_list pieces; /* They cover the request exactly, in the order of time. */
	uint64_t time[TIME_KINDS];
	VEC(struct awaiter) awaiters;
	struct callers callers;

	piece_list backwards;
	VEC(struct run_cursor) cursors;
};

/* `pauses` are those that have ended so far, of any process, in the order of their ends. */
void critical_path_find(struct critical_path *path, struct await_names *names,
			const struct request *request, bool has_states,
			const struct gc_pause *pauses, size_t pause_count);
/*
 * Returns the piece's awaiter that comes after `inner`, going outwards, or NULL. For NULL it
 * returns the innermost.
 */
const struct awaiter *path_next_awaiter(const struct critical_path *path, const struct piece *piece,
					const struct awaiter *inner);
/* Returns the task, or the library's method, that the user's code awaits in the piece, or NULL. */
const struct awaiter *path_awaited(const struct critical_path *path, const struct piece *piece);
/* Whether the piece is a wait for a connection of Npgsql's pool to become free. */
bool path_awaits_connection(const struct critical_path *path, const struct piece *piece);
void critical_path_deinit(struct critical_path *path);
