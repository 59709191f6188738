#include "analysis/critical_path.h"

#include "base/clock.h"
#include "base/text.h"

/* A thread that is back in a request within this time has not left it. */
#define SAME_THREAD_GAP (200 * MICROSECOND)
/* A run that ended this shortly before another began may have handed over to it. */
#define HANDOVER_TIME (2 * MILLISECOND)
/* A wait that ends this shortly after a GC pause is taken to have been held up by it. */
#define RESUMING_AFTER_GC (5 * MILLISECOND)

/* A logical stack is searched to this depth. */
#define MAX_AWAITERS 256

struct walk {
	struct critical_path *path;
	const struct request *request;
	enum time_kind on_thread; /* the kind of the moments between two runs on one thread */
	uint64_t time;		  /* The path is known from here to the request's end. */
	uint32_t run, awaiter;
	uint32_t reading; /* the query whose rows are being read, or NO_INDEX */
};

const char *time_kind_name(enum time_kind kind)
{
	static const char *const names[TIME_KINDS] = { "cpu",  "runnable", "lock",
						       "gc",   "blocked",  "sql",
						       "http", "await",	   "unexplained" };
	return names[kind];
}

const struct awaiter *path_next_awaiter(const struct critical_path *path, const struct piece *piece,
					const struct awaiter *inner)
{
	uint32_t i = inner ? inner->outer : piece->awaiter;

	/* A callee is suspended before its callers are, which until then are still on the stack. */
	while (i != NO_INDEX && path->awaiters.at[i].created >= piece->stack_time)
		i = path->awaiters.at[i].outer;
	return i == NO_INDEX ? NULL : &path->awaiters.at[i];
}

/* Whether it is a middleware, or Kestrel's loop, which awaits whatever the endpoint has returned.
 */
static bool only_passes_on(const struct awaiter *awaiter)
{
	const char *assembly = awaiter->frame.function->module->name;

	return text_starts(awaiter->site->name, "ProcessRequests") ||
	       (text_starts(assembly, "Microsoft.AspNetCore") &&
		!text_starts(assembly, KESTREL_ASSEMBLY));
}

const struct awaiter *path_awaited(const struct critical_path *path, const struct piece *piece)
{
	const struct awaiter *innermost = path_next_awaiter(path, piece, NULL), *awaited = NULL;

	/* A delay says more than the methods that lead to it. */
	if (innermost && innermost->site->kind == SITE_DELAY)
		return innermost;
	for (const struct awaiter *at = innermost; at; at = path_next_awaiter(path, piece, at)) {
		if (at->frame.is_user_code)
			return awaited;
		awaited = at;
	}
	return innermost && !only_passes_on(innermost) ? innermost : NULL;
}

bool path_awaits_connection(const struct critical_path *path, const struct piece *piece)
{
	const struct awaiter *innermost = path_next_awaiter(path, piece, NULL);

	/* If it opens a new connection, that is a method further in. */
	return innermost && text_ends(innermost->site->name, ".RentAsync");
}

/* Adds `piece` for the time from `start` to where the walk is. */
static void go_back(struct walk *w, uint64_t start, struct piece piece)
{
	struct critical_path *path = w->path;

	piece.start = MAX(start, w->request->start);
	piece.end = w->time;
	if (piece.start >= piece.end)
		return;
	while (w->awaiter != NO_INDEX && path->awaiters.at[w->awaiter].created >= w->time)
		w->awaiter = path->awaiters.at[w->awaiter].outer;
	piece.awaiter = w->awaiter;
	piece.stack_time = piece.stack_time ?: piece.end;
	for (const struct awaiter *at = NULL; !piece.function && piece.kind >= TIME_SQL &&
					      (at = path_next_awaiter(path, &piece, at));)
		piece.function = at->frame.is_user_code ? at->frame.function : NULL;
	vec_push(&path->backwards, piece);
	w->time = piece.start;
}

static struct piece plain_piece(enum time_kind kind)
{
	return (struct piece){ .kind = kind, .call = NO_INDEX };
}

static struct piece call_piece(const struct walk *w, uint32_t call)
{
	return (struct piece){ .kind = w->request->calls.at[call].kind == CALL_SQL ? TIME_SQL :
										     TIME_HTTP,
			       .call = call,
			       .function = w->path->callers.of_calls.at[call] };
}

static enum time_kind kind_of_state(enum state state)
{
	return state == STATE_RUNNING  ? TIME_CPU :
	       state == STATE_RUNNABLE ? TIME_RUNNABLE :
	       state == STATE_UNKNOWN  ? TIME_UNEXPLAINED :
	       state == STATE_LOCK     ? TIME_LOCK :
	       state == STATE_GC       ? TIME_GC :
					 TIME_BLOCKED;
}

/* Goes back to `start` inside the present run. Time that no slice covers is unexplained. */
static void follow_thread(struct walk *w, uint64_t start)
{
	const struct run_cursor *cursor = &w->path->cursors.at[w->run];
	const struct step *slice = cursor->slice;

	if (slice) {
		struct piece piece = plain_piece(kind_of_state(slice->state));
		const struct step *source =
			slice->depth || slice->function ? slice : cursor->sample;
		piece.state = slice->state;
		if (source && (source == slice || piece.kind == TIME_CPU)) {
			piece.function = source->function;
			piece.location = source->location;
			piece.stack_time = source->time;
			if (source->depth)
				piece.stack = (struct stack){ w->request->frames.at + source->other,
							      source->depth };
		}
		go_back(w, MAX(start, slice->time), plain_piece(TIME_UNEXPLAINED));
		go_back(w, MAX(start, slice->since), piece);
	}
	go_back(w, start, plain_piece(TIME_UNEXPLAINED));
}

static void push_awaiter(struct walk *w, const struct step *step)
{
	struct critical_path *path = w->path;
	uint64_t since = MIN(step->since, w->request->runs.at[step->other].end);

	/* A later resumption of this task may be on the stack. Then this one takes its place. */
	for (uint32_t i = w->awaiter, depth = 0; i != NO_INDEX && depth < MAX_AWAITERS;
	     i = path->awaiters.at[i].outer, depth++) {
		if (path->awaiters.at[i].site == step->site &&
		    path->awaiters.at[i].created == step->created)
			w->awaiter = path->awaiters.at[i].outer;
	}
	vec_push(&path->awaiters,
		 (struct awaiter){ .frame = path->callers.of_steps.at[step - w->request->steps.at],
				   .site = step->site,
				   .location = step->location,
				   .suspensions = step->suspensions,
				   .created = step->created,
				   .since = MIN(since, step->time - 1),
				   .outer = w->awaiter,
				   .suspended_in = step->other,
				   .resumed_in = w->run });
	w->awaiter = path->awaiters.len - 1;
}

/* Returns the run that was last active before `w->time`, other than the present one, or NO_INDEX.
 */
static uint32_t latest_run(const struct walk *w)
{
	const struct request *r = w->request;
	size_t low = 0, high = r->ended_runs.len;
	uint32_t before = NO_INDEX;

	while (low < high) {
		size_t middle = (low + high) / 2;
		if (r->runs.at[r->ended_runs.at[middle]].end <= w->time)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t i = low; before == NO_INDEX && i--;)
		before = r->runs.at[r->ended_runs.at[i]].start < w->time ? r->ended_runs.at[i] :
									   NO_INDEX;
	if (before != NO_INDEX && w->run != NO_INDEX &&
	    r->runs.at[before].tid == r->runs.at[w->run].tid &&
	    w->time - r->runs.at[before].end <= SAME_THREAD_GAP)
		return before;
	for (size_t i = low; i < MIN(r->ended_runs.len, low + PARALLEL_RUNS); i++) {
		if (r->runs.at[r->ended_runs.at[i]].start < w->time)
			return r->ended_runs.at[i];
	}
	return before;
}

/* Goes back through the present run, to its start or to the start of a call that returns in it. */
static bool follow_run(struct walk *w)
{
	const struct request *r = w->request;
	struct run_cursor *cursor = &w->path->cursors.at[w->run];

	while (cursor->step != NO_INDEX) {
		const struct step *step = &r->steps.at[cursor->step];
		bool is_on_path = step->time <= w->time;
		cursor->step = step->previous;
		if (step->kind == STEP_SUSPEND || step->kind == STEP_CALL)
			continue;
		follow_thread(w, step->time);
		if (step->kind == STEP_SLICE) {
			cursor->slice = step;
		} else if (step->kind == STEP_SAMPLE) {
			cursor->sample = step;
		} else if (is_on_path && step->kind == STEP_RESUME) {
			push_awaiter(w, step);
		} else if (is_on_path && step->kind == STEP_READ_ALL) {
			w->reading = step->other;
		} else if (is_on_path && r->calls.at[step->other].run != NO_INDEX) {
			const struct call *call = &r->calls.at[step->other];
			go_back(w, MIN(call->start, r->runs.at[call->run].end),
				call_piece(w, step->other));
			w->run = call->run;
			return false;
		}
	}
	follow_thread(w, r->runs.at[w->run].start);
	return true;
}

static bool waits_for_rows(const struct walk *w, const struct awaiter *resumed)
{
	if (w->reading == NO_INDEX || w->time <= w->request->calls.at[w->reading].start)
		return false;
	return !resumed || (resumed->site->count &&
			    text_starts(resumed->site->methods[0]->module->name, "Npgsql"));
}

/* Goes back from the start of the present run to the run that it came from. */
static void follow_wait(struct walk *w)
{
	const struct request *r = w->request;
	const struct awaiter *resumed =
		w->awaiter != NO_INDEX ? &w->path->awaiters.at[w->awaiter] : NULL;
	uint32_t from = latest_run(w);
	struct piece piece = plain_piece(TIME_AWAIT);

	if (from == NO_INDEX) {
		w->run = NO_INDEX;
		return;
	}
	uint64_t since = MIN(r->runs.at[from].end, w->time);
	if (resumed && (resumed->resumed_in != w->run || resumed->since >= w->time ||
			r->runs.at[resumed->suspended_in].start >= w->time))
		resumed = NULL;
	bool may_be_handover =
		resumed && resumed->site->kind != SITE_DELAY &&
		resumed->site->kind != SITE_QUEUED && since > resumed->since &&
		from != resumed->suspended_in &&
		w->time - since <= MAX(HANDOVER_TIME, (w->time - resumed->since) / 4);
	if (resumed && !may_be_handover) {
		from = resumed->suspended_in;
		since = resumed->since;
	}
	if (r->runs.at[from].tid == r->runs.at[w->run].tid && w->time - since <= SAME_THREAD_GAP)
		piece = plain_piece(w->on_thread);
	else if (waits_for_rows(w, resumed))
		piece = call_piece(w, w->reading);
	go_back(w, since, piece);
	w->run = from;
}

/* Covers the time from the request's last run to its end. */
static void begin_walk(struct walk *w)
{
	const struct request *r = w->request;
	struct piece piece = plain_piece(r->last_run != NO_INDEX ? w->on_thread :
					 r->finished		 ? TIME_UNEXPLAINED :
								   TIME_AWAIT);

	w->run = r->last_run < r->runs.len ? r->last_run : latest_run(w);
	if (w->run == NO_INDEX)
		return;
	vec_each(index, &r->open_calls) {
		if (!r->finished && r->calls.at[*index].kind <= CALL_HTTP)
			piece = call_piece(w, *index);
	}
	go_back(w, r->runs.at[w->run].end, piece);
}

static bool stopped_a_run(const struct request *request, const struct gc_pause *pause)
{
	size_t count = vec_count_at_most(&request->runs, pause->start);

	for (size_t i = count; i-- && count - i <= PARALLEL_RUNS;) {
		if (request->runs.at[i].end >= pause->end)
			return true;
	}
	return false;
}

static void add_piece(struct critical_path *path, struct piece piece, uint64_t start, uint64_t end)
{
	if (start >= end)
		return;
	piece.start = start;
	piece.end = end;
	path->time[piece.kind] += end - start;
	vec_push(&path->pieces, piece);
}

/*
 * Adds `piece` to the path, last part first, with the GC pauses that held it up. A pause holds up a
 * thread that could run. It holds up a wait only if that would have ended during it, and since
 * nothing says when, all of the pause counts.
 */
static void add_with_pauses(struct critical_path *path, const struct request *request,
			    struct piece piece, const struct gc_pause *pauses, size_t *count)
{
	bool is_wait = piece.kind > TIME_RUNNABLE && piece.kind != TIME_UNEXPLAINED;
	uint64_t end = piece.end;
	struct piece paused = piece;

	paused.kind = TIME_GC;
	paused.call = NO_INDEX;
	while (*count && pauses[*count - 1].start >= piece.end)
		--*count;
	for (size_t i = *count; i-- && pauses[i].end > piece.start;) {
		const struct gc_pause *pause = &pauses[i];
		uint64_t delay = end - MIN(end, pause->end);
		if (pause->process != request->process || pause->start >= end)
			continue;
		if (is_wait && delay > RESUMING_AFTER_GC + (pause->end - pause->start) / 4 &&
		    (piece.call == NO_INDEX || !stopped_a_run(request, pause)))
			continue;
		add_piece(path, piece, end - delay, end);
		add_piece(path, paused, MAX(pause->start, piece.start), end - delay);
		end = MAX(pause->start, piece.start);
	}
	add_piece(path, piece, piece.start, end);
}

static void prepare(struct critical_path *path, const struct request *request)
{
	path->pieces.len = path->backwards.len = path->awaiters.len = path->cursors.len = 0;
	memset(path->time, 0, sizeof(path->time));
	vec_each(run, &request->runs)
		vec_push(&path->cursors, (struct run_cursor){ .step = run->last_step });
	/* A sample stands for the running time back to the sample before it, and after the last. */
	vec_each(step, &request->steps) {
		if (step->kind == STEP_SAMPLE)
			path->cursors.at[step->run].sample = step;
	}
}

void critical_path_find(struct critical_path *path, struct await_names *names,
			const struct request *request, bool has_states,
			const struct gc_pause *pauses, size_t pause_count)
{
	struct walk w = { .path = path,
			  .request = request,
			  .on_thread = has_states ? TIME_CPU : TIME_UNEXPLAINED,
			  .time = request->end,
			  .run = NO_INDEX,
			  .awaiter = NO_INDEX,
			  .reading = NO_INDEX };

	prepare(path, request);
	callers_find(&path->callers, names, request);
	for (begin_walk(&w); w.run != NO_INDEX && w.time > request->start;) {
		if (follow_run(&w))
			follow_wait(&w);
	}
	w.awaiter = NO_INDEX;
	go_back(&w, request->start, plain_piece(TIME_UNEXPLAINED));
	pause_count = request->gap ? 0 : pause_count;
	vec_each(piece, &path->backwards)
		add_with_pauses(path, request, *piece, pauses, &pause_count);
	for (size_t i = 0, last = path->pieces.len - 1; i < path->pieces.len / 2; i++) {
		struct piece piece = path->pieces.at[i];
		path->pieces.at[i] = path->pieces.at[last - i];
		path->pieces.at[last - i] = piece;
	}
}

void critical_path_deinit(struct critical_path *path)
{
	vec_free(&path->pieces);
	vec_free(&path->backwards);
	vec_free(&path->awaiters);
	vec_free(&path->cursors);
	callers_deinit(&path->callers);
}
