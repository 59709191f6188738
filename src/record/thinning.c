#include "record/thinning.h"

#include "base/clock.h"
#include "base/text.h"
#include "clr/schemas.h"
#include "record/sessions.h"

/* Before .NET 9, a runtime walks the stack for every event, which makes it this much dearer. */
#define STACK_WALK_FACTOR 4
#define CHANGING_INTERVAL (20 * MILLISECOND)

/*
 * Starts and stops the sessions of requests until they give the throttle's coverage. The trace says
 * that it has more only once that is so, and that it has less before that is so.
 */
static struct error *apply_coverage(struct connection *connection)
{
	static const enum session_role roles[] = { SESSION_AWAITS, SESSION_REQUESTS };
	enum request_coverage coverage = connection->throttle.coverage;

	for (const enum session_role *role = roles; role < roles + ARRAY_SIZE(roles); role++) {
		if (session_role_coverage(*role) > coverage ||
		    connection->sessions[*role].socket >= 0)
			continue;
		TRY(sessions_restart(connection, *role));
	}
	sessions_queue_builtin(connection, BUILTIN_REQUEST_COVERAGE, VALUES(NUMBER(coverage)));
	for (const enum session_role *role = roles; role < roles + ARRAY_SIZE(roles); role++) {
		if (session_role_coverage(*role) > coverage)
			sessions_request_stop(connection, *role);
	}
	return NULL;
}

static bool wants_await_stacks(const struct connection *connection)
{
	return connection->throttle.coverage == COVERAGE_AWAITS &&
	       connection->sessions[SESSION_AWAITS].socket >= 0;
}

/* Starts or stops the session of await stacks. If that fails, awaits only lack their lines. */
static void apply_await_windows(struct connection *connection)
{
	if (wants_await_stacks(connection))
		await_windows_update(&connection->await_windows, clock_now());
	if (!wants_await_stacks(connection) || !connection->await_windows.is_open)
		sessions_request_stop(connection, SESSION_AWAIT_STACKS);
	else if (connection->sessions[SESSION_AWAIT_STACKS].socket < 0)
		error_free(sessions_restart(connection, SESSION_AWAIT_STACKS));
}

struct error *thinning_start_requests(struct connection *connection)
{
	const struct request_tracing *tracing =
		&connection->shared->transport->config->request_tracing;
	uint64_t factor = connection->target.runtime.major < 9 ? STACK_WALK_FACTOR : 1;
	enum request_coverage coverage = request_tracing_coverage(tracing);

	connection->throttle =
		(struct request_throttle){ .limit = (tracing->max_events + factor - 1) / factor,
					   .wanted = coverage,
					   .coverage = coverage,
					   .since = clock_now() };
	if (!tracing->sources.len)
		connection->throttle.limit = 0;
	return coverage ? apply_coverage(connection) : NULL;
}

/* Whether a session of requests has been asked to stop, and is still sending. */
static bool is_changing_coverage(const struct connection *connection)
{
	for (enum session_role role = 0; role < SESSION_ROLES; role++) {
		if (session_role_coverage(role) && connection->stop_sent[role] &&
		    connection->sessions[role].socket >= 0)
			return true;
	}
	return false;
}

static void throttle_requests(struct connection *connection)
{
	struct request_throttle *throttle = &connection->throttle;
	enum request_coverage before = throttle->coverage;

	if (is_changing_coverage(connection) || !request_throttle_update(throttle, clock_now()))
		return;
	if (throttle->coverage < before && !connection->noted_coverage[throttle->coverage]) {
		auto_free char *notice = request_throttle_notice(throttle, connection->pid);
		connection->noted_coverage[throttle->coverage] = true;
		sessions_queue_builtin(connection, BUILTIN_NOTICE, VALUES(TEXT(notice)));
	}
	struct error *err = apply_coverage(connection);
	/* The trace still has the lower coverage, and the next period tries again. */
	if (err)
		throttle->coverage = before;
	error_free(err);
}

/* Starts or stops a session as needed. Returns whether it runs, and has not been asked to stop. */
static bool keep_session(struct connection *connection, enum session_role role, bool is_wanted)
{
	if (!is_wanted)
		sessions_request_stop(connection, role);
	else if (!sessions_is_open(connection, role))
		error_free(sessions_restart(connection, role));
	return sessions_is_open(connection, role) && !connection->stop_sent[role];
}

static void note_step(struct connection *connection, const char *source, enum thinning_step *noted,
		      enum thinning_step step)
{
	if (*noted != step)
		sessions_queue_builtin(connection, BUILTIN_THINNING,
				       VALUES(TEXT(source), NUMBER(step)));
	*noted = step;
}

static void notify_once(struct connection *connection, bool *noted, const char *what,
			const char *consequence)
{
	if (*noted)
		return;

	auto_free char *text =
		xasprintf("%s after the attach, recording the %s of process %d cost it over %g%% "
			  "of its time. %s",
			  format_time(clock_now() - connection->attached_at).text, what,
			  connection->pid, 100 * connection->budget.limit, consequence);

	*noted = true;
	sessions_queue_builtin(connection, BUILTIN_NOTICE, VALUES(TEXT(text)));
}

/* The trace says that exceptions are missing before that is so, and until it is no longer so. */
static void apply_to_exceptions(struct connection *connection)
{
	const struct budget *budget = &connection->budget;
	bool is_counted = budget->exceptions != EXCEPTIONS_WHOLE;

	if (!budget_wants_exceptions(budget)) {
		notify_once(
			connection, &connection->noted_pause, "exceptions",
			"While that lasts, their total is the runtime's own count, and their types "
			"and stacks are estimates. --max-overhead none records each one.");
		note_step(connection, THINNED_EXCEPTIONS, &connection->noted_exceptions,
			  THINNING_LEFT_OUT);
	}
	if (keep_session(connection, SESSION_EXCEPTIONS, budget_wants_exceptions(budget)))
		note_step(connection, THINNED_EXCEPTIONS, &connection->noted_exceptions,
			  is_counted ? THINNING_COUNTED : THINNING_NONE);
	keep_session(connection, SESSION_COUNTERS, is_counted);
	/* The runtime goes on preparing a stopped session's events until another session starts. */
	connection->needs_refresh |= sessions_is_open(connection, SESSION_EXCEPTIONS);
	if (connection->needs_refresh && !sessions_is_open(connection, SESSION_EXCEPTIONS) &&
	    keep_session(connection, SESSION_REFRESH, true)) {
		connection->needs_refresh = false;
		keep_session(connection, SESSION_REFRESH, false);
	}
}

/* Both sessions run for a moment, and the Thinning record says whose events count. */
static void apply_to_stacks(struct connection *connection)
{
	bool drops = connection->budget.drops_stacks;

	if (drops == (connection->noted_stacks == THINNING_LEFT_OUT) ||
	    !keep_session(connection, drops ? SESSION_THINNED_STREAM : SESSION_STREAM, true))
		return;
	if (drops)
		notify_once(connection, &connection->noted_dropping, "events",
			    "While that lasts, they have no stacks. --max-overhead none keeps the "
			    "stacks.");
	note_step(connection, THINNED_STACKS, &connection->noted_stacks,
		  drops ? THINNING_LEFT_OUT : THINNING_NONE);
	keep_session(connection, drops ? SESSION_STREAM : SESSION_THINNED_STREAM, false);
}

/* A second session would hand a provider its arguments again, and the first one's end revoke them.
 */
static bool may_drop_stacks(const struct connection *connection)
{
	const struct record_config *config = connection->shared->transport->config;

	vec_each(provider, &config->providers) {
		if (provider->arguments || strcmp(provider->name, SAMPLER_PROVIDER) == 0)
			return false;
	}
	return config->may_thin && connection->target.runtime.major >= 9 &&
	       sessions_is_open(connection, SESSION_STREAM);
}

void thinning_begin(struct connection *connection, bool is_suspended)
{
	const struct record_config *config = connection->shared->transport->config;

	connection->budget = (struct budget){ .limit = config->max_overhead / 100,
					      .may_pause_exceptions = config->exception_level,
					      .may_drop_stacks = may_drop_stacks(connection),
					      .since = clock_now() };
	/* A process that has yet to run is quiet, so the awaits of its start get their lines. */
	connection->await_windows = await_windows_begin(clock_now(), is_suspended);
	apply_await_windows(connection);
}

void thinning_count(struct connection *connection, enum session_role role, const void *bytes,
		    size_t len)
{
	struct event_counter *counter = &connection->counters[role];
	struct budget *budget = &connection->budget;
	enum request_coverage coverage = session_role_coverage(role);
	bool is_other = role == SESSION_STREAM || role == SESSION_PLAIN_STREAM ||
			role == SESSION_THINNED_STREAM;

	if (!coverage && !(budget->limit > 0 &&
			   (is_other || role == SESSION_EXCEPTIONS || role == SESSION_COUNTERS)))
		return;

	uint64_t events = event_counter_feed(counter, bytes, len);

	connection->throttle.events[coverage] += events;
	connection->await_windows.events += role == SESSION_AWAITS ? events : 0;
	budget->exception_ns += role == SESSION_EXCEPTIONS ? counter->cost_ns : 0;
	budget->counter_events += role == SESSION_COUNTERS ? events : 0;
	budget->other_ns += is_other ? counter->cost_ns : 0;
	budget->stack_ns += role == SESSION_STREAM ? counter->stack_ns : 0;
	budget->stream_events += role == SESSION_STREAM ? events : 0;
	budget->thinned_events += role == SESSION_THINNED_STREAM ? events : 0;
}

uint64_t thinning_deadline(const struct connection *connection)
{
	uint64_t deadline = MIN(request_throttle_deadline(&connection->throttle),
				budget_deadline(&connection->budget));

	if (is_changing_coverage(connection))
		return clock_now() + CHANGING_INTERVAL;
	return MIN(deadline,
		   wants_await_stacks(connection) ? connection->await_windows.next : UINT64_MAX);
}

static uint64_t cpu_time_of(const struct connection *connection)
{
	clockid_t clock;

	return connection->target.foreign || clock_getcpuclockid(connection->pid, &clock) != 0 ?
		       0 :
		       clock_read(clock);
}

void thinning_update(struct connection *connection)
{
	struct budget *budget = &connection->budget;
	bool may_thin = connection->shared->transport->config->may_thin;
	uint64_t now = clock_now();

	throttle_requests(connection);
	apply_await_windows(connection);
	budget_update(budget, now, now >= budget_deadline(budget) ? cpu_time_of(connection) : 0,
		      sessions_is_open(connection, SESSION_EXCEPTIONS));
	if (budget->may_pause_exceptions)
		apply_to_exceptions(connection);
	if (budget->may_drop_stacks)
		apply_to_stacks(connection);
	if (budget->excess > 0)
		notify_once(connection, &connection->noted_excess, "events",
			    may_thin ? "They cannot be turned down any further." :
				       "You have asked for them, so all were kept. --max-overhead "
				       "turns them down.");
}
