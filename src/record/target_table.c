#include "record/target_table.h"

#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "kernel/cgroup.h"

#define SWEEP_INTERVAL SECOND
/* Without perf events, how often to look for a runtime in a process that has lost one at an exec.
 */
#define EXEC_RETRY SECOND
#define FIRST_RETRY (5 * SECOND)
#define LONGEST_RETRY (300 * SECOND)
/* Nobody knows how many events such a gap hides, so a Lost record counts the gap itself. */
#define LOST_AT_EXEC "gaps in runtime events at an exec"
#define LOST_AT_STOP "ends of a runtime's streams"

struct tracked_process {
	pid_t pid;
	uint64_t serial;
	const struct target *target; /* The spec's entry for this process, or NULL. */
	bool named;	    /* It is one of the spec's processes, or the launched command. */
	bool watched;	    /* It is in `table->watched`. */
	bool has_events;    /* perf_attach() was called for this process. */
	bool leader_exited; /* The main thread has exited; other threads may still run. */
	uint64_t last_event;
	/*
	 * When we saw that the process had ended, or 0. It is removed only after the next drain, as
	 * its last events may still be in the rings.
	 */
	uint64_t seen_dead;
	bool gone; /* remove_ended() has taken it out of `table->processes`. */

	struct connection *connection;
	bool announced;	       /* The listener has been told that `connection` is recording. */
	bool was_attached;     /* A connection has recorded it since its last exec. */
	bool exec_is_pending;  /* An exec has ended the runtime that `connection` is attached to. */
	bool lost_runtime;     /* An exec has ended a runtime that we recorded. */
	bool wants_connection; /* A mapping has shown that a runtime is starting in it. */
	/*
	 * When to connect again after a failure (0 if there was none, UINT64_MAX for never), and
	 * the pause before that. Only the first failure is reported.
	 */
	uint64_t retry_at, retry_pause;
};

static void watch(struct target_table *table, struct tracked_process *process)
{
	if (!process->watched)
		vec_push(&table->watched, process);
	process->watched = true;
}

static struct tracked_process *find(struct target_table *table, uint32_t pid)
{
	if (table->last_used && (uint32_t)table->last_used->pid == pid)
		return table->last_used;
	struct tracked_process **slot = map_find_id(&table->processes, pid);
	return slot ? table->last_used = *slot : NULL;
}

bool target_table_has(struct target_table *table, uint32_t pid)
{
	return find(table, pid);
}

static struct tracked_process *add(struct target_table *table, struct process_message info,
				   struct batch *batch)
{
	struct tracked_process *process = xcalloc(1, sizeof(*process));

	process->pid = info.pid;
	process->serial = info.serial = ++table->serials;
	*(struct tracked_process **)map_intern_id(&table->processes, process->pid,
						  sizeof(process)) = process;
	if (!info.parent)
		wakeup_filter_add_process(table->wakeups, process->pid);
	if (batch)
		batch_add(batch, message_for_process(MESSAGE_PROCESS, info, 0));
	else
		queue_push(table->shared.queue, message_for_process(MESSAGE_PROCESS, info, 0));
	return process;
}

/*
 * Queues the process's exit, and takes it out of the table. It stays in `table->watched` until its
 * connection has ended.
 */
static void remove_ended(struct target_table *table, struct tracked_process *process,
			 uint64_t latest, struct batch *batch)
{
	uint64_t time = MIN(process->leader_exited ? process->last_event :
			    process->seen_dead	   ?:
						     latest,
			    latest);
	struct message *message =
		message_from_builtin(BUILTIN_PROCESS_EXIT, time, process->pid, 0, NULL);

	if (batch)
		batch_add(batch, message);
	else
		queue_push(table->shared.queue, message);
	if (process->has_events)
		perf_detach(table->perf, process->pid);
	if (process->connection)
		connection_stop(process->connection);
	table->named -= process->named;
	process->gone = true;
	watch(table, process);
	map_remove(&table->processes, map_find_id(&table->processes, process->pid));
	table->last_used = NULL;
}

static struct tracked_process *note_fork(struct target_table *table,
					 const struct kernel_event *fork, struct batch *batch)
{
	struct tracked_process *process = find(table, fork->pid);
	pid_t parent = (pid_t)fork->parent.pid;

	/* The rings are read one by one, so a child's first events can come a drain earlier. */
	if (process && !process->leader_exited && !process->seen_dead)
		return process;
	if (process && process->last_event > fork->time)
		return process;
	if (process)
		remove_ended(table, process, fork->time, batch);
	/* Do not add an unknown parent, which may be outside the cgroup. */
	if (table->spec->filters_by_cgroup && !find(table, parent))
		parent = 0;
	if (parent > 0 && !find(table, parent))
		add(table, (struct process_message){ .pid = parent }, batch);
	return add(table,
		   (struct process_message){
			   .time = fork->time, .pid = (pid_t)fork->pid, .parent = parent },
		   batch);
}

static bool is_in_cgroup(struct target_table *table, const struct kernel_event *event)
{
	if (find(table, event->pid) ||
	    (event->type == KERNEL_FORK && find(table, event->parent.pid)))
		return true;
	if (!table->has_cgroup_members)
		cgroup_members(table->spec->cgroup, &table->cgroup_members);
	table->has_cgroup_members = true;
	vec_each(pid, &table->cgroup_members) {
		if ((uint32_t)*pid == event->pid)
			return true;
	}
	return false;
}

static void note_exec(struct tracked_process *process, uint64_t time)
{
	struct connection *connection = process->connection;

	process->leader_exited = process->was_attached = false;
	if (process->retry_at == UINT64_MAX)
		process->retry_at = 0;
	if (!connection || connection->state == CONNECTION_STARTING ||
	    !connection->transport_text || time < connection->attached_at)
		return;
	process->exec_is_pending = true;
	/* The streams stay open if the new program has inherited their sockets. */
	connection_stop(connection);
}

/* Returns true if a runtime that starts in the process needs a new connection. */
static bool awaits_runtime(const struct tracked_process *process)
{
	if (process->was_attached || process->retry_at)
		return false;
	return process->lost_runtime || process->exec_is_pending ||
	       (!process->connection && !process->target);
}

bool target_table_note(struct target_table *table, const struct kernel_event *event,
		       struct batch *batch)
{
	if (table->spec->filters_by_cgroup && !is_in_cgroup(table, event))
		return false;
	bool is_leader = event->pid == event->tid;
	struct tracked_process *process =
		event->type == KERNEL_FORK && is_leader && target_spec_is_open(table->spec) ?
			note_fork(table, event, batch) :
			find(table, event->pid);

	process =
		process ?: add(table, (struct process_message){ .pid = (pid_t)event->pid }, batch);
	process->last_event = MAX(process->last_event, event->time);
	wakeup_filter_follow(table->wakeups, event);
	if (event->type == KERNEL_EXIT && is_leader) {
		process->leader_exited = true;
		watch(table, process);
	} else if (event->type == KERNEL_EXEC) {
		note_exec(process, event->time);
	} else if (event->type == KERNEL_MAPPING && awaits_runtime(process) &&
		   runtime_owns_file((const char *)event->data.data)) {
		process->wants_connection = true;
		watch(table, process);
	}
	return true;
}

static void report_failure(struct target_table *table, struct tracked_process *process,
			   struct error *err)
{
	if (process->target && !process->lost_runtime && target_spec_sole_target(table->spec)) {
		table->failure = error_first(table->failure, err);
		return;
	}
	auto_free char *why = error_text(err);
	auto_free char *text =
		xasprintf("Process %d lacks runtime events and the names of its compiled "
			  "methods, until a later try succeeds: %s.",
			  process->pid, why);
	error_free(err);
	if (!process->retry_pause && !process->gone && !proc_has_ended(process->pid))
		table->listener.notice(table->listener.context, text);
	process->retry_pause = MIN(MAX(2 * process->retry_pause, FIRST_RETRY), LONGEST_RETRY);
	process->retry_at = clock_now() + process->retry_pause;
	log_debug(DEBUG_ATTACH, "process %d: trying again in %lu s, because %s", process->pid,
		  process->retry_pause / SECOND, why);
}

static void start_connection(struct target_table *table, struct tracked_process *process)
{
	bool is_reached = process->target && process->target->has_runtime && !process->lost_runtime;

	process->connection = xmalloc(sizeof(*process->connection));
	*process->connection =
		(struct connection){ .shared = &table->shared,
				     .pid = process->pid,
				     .serial = process->serial,
				     .reached_target = is_reached ? process->target : NULL,
				     .is_starting =
					     process->wants_connection || process->lost_runtime,
				     .state = CONNECTION_STARTING };
	process->wants_connection = process->announced = false;
	process->retry_at = 0;
	watch(table, process);
	struct error *err = connection_start(process->connection);
	if (!err)
		return;
	free(process->connection);
	process->connection = NULL;
	report_failure(table, process, err);
}

static void announce(struct target_table *table, struct tracked_process *process)
{
	if (!process->announced && process->connection->state != CONNECTION_STARTING &&
	    process->connection->transport_text) {
		process->announced = true;
		process->was_attached = !process->exec_is_pending;
		process->wants_connection &= process->exec_is_pending;
		table->listener.attached(table->listener.context, process->connection);
	}
}

static void report_gap(struct target_table *table, const struct tracked_process *process,
		       const char *source, const char *text)
{
	queue_push(table->shared.queue,
		   message_from_builtin(BUILTIN_LOST, clock_now(), process->pid, 0,
					VALUES(TEXT(source), NUMBER(1))));
	table->listener.notice(table->listener.context, text);
}

static void report_cut(struct target_table *table, const struct tracked_process *process,
		       const struct connection *connection)
{
	auto_free char *text = xasprintf(
		"The runtime of process %d was still sending %s after the stop, with %s sent in "
		"that time. dntrace hung up, so the rest of its events and method names are "
		"missing.",
		process->pid, format_time(connection->cut_at - connection->stop.since).text,
		format_size(connection->stop.bytes).text);

	report_gap(table, process, LOST_AT_STOP, text);
}

static void follow_exec(struct target_table *table, struct tracked_process *process)
{
	auto_free char *text = xasprintf("Process %d has called exec, which ended its runtime. The "
					 "events that it had yet to send are missing, and so are "
					 "those of a new runtime until dntrace can attach to that.",
					 process->pid);

	report_gap(table, process, LOST_AT_EXEC, text);
	process->exec_is_pending = process->was_attached = false;
	process->lost_runtime = true;
	/* Wait for the next drain, so that the pipeline hears of the exec before the attach. */
	process->wants_connection = false;
	process->retry_at = clock_now();
}

static void end_connection(struct target_table *table, struct tracked_process *process)
{
	auto_free struct connection *connection = process->connection;

	connection_join(connection);
	announce(table, process);
	process->connection = NULL;
	if (connection->cut_at)
		report_cut(table, process, connection);
	if (connection->has_execd || process->exec_is_pending) {
		follow_exec(table, process);
	} else if (connection->failure) {
		report_failure(table, process, connection->failure);
		connection->failure = NULL;
	} else if (process->lost_runtime && connection->target.why_no_runtime &&
		   !connection->target.is_dotnet) {
		/* A later exec may bring a runtime. With perf events, its mappings tell of that. */
		process->retry_at = table->perf ? 0 : clock_now() + EXEC_RETRY;
	} else if (connection->target.why_no_runtime && !connection->give_up_at) {
		auto_free char *text = xasprintf("Process %d %s; recording kernel events only.",
						 process->pid, connection->target.why_no_runtime);
		table->listener.notice(table->listener.context, text);
		process->retry_at = UINT64_MAX;
		process->wants_connection = false;
	} else if (connection->target.foreign && !connection->give_up_at) {
		/* Outside our pid namespace, the end of the streams is the only sign of exit. */
		process->seen_dead = clock_now();
	}
	connection_deinit(connection);
}

static struct error *add_with_events(struct target_table *table, struct process_message info,
				     struct tracked_process **ret)
{
	struct error *err = table->perf ? perf_attach(table->perf, info.pid) : NULL;

	if (err) {
		perf_detach(table->perf, info.pid);
		return err;
	}
	*ret = add(table, info, NULL);
	(*ret)->has_events = table->perf;
	return NULL;
}

static void add_runtime(struct target_table *table, pid_t pid, uint64_t time)
{
	struct tracked_process *process = find(table, pid);
	struct process_message info = { .time = time, .pid = pid };
	struct error *err = NULL;

	if (!process && target_spec_is_open(table->spec))
		process = add(table, info, NULL);
	else if (!process)
		err = add_with_events(table, info, &process);
	if (process && !process->connection &&
	    (!process->retry_at || process->retry_at == UINT64_MAX) && !process->was_attached)
		start_connection(table, process);
	if (!err)
		return;
	auto_free char *why = error_text(err);
	auto_free char *text = xasprintf("Process %d is not recorded: %s.", pid, why);
	table->listener.notice(table->listener.context, text);
	error_free(err);
}

/* Attaches perf to the cgroup if that is new: systemd recreates it when a service restarts. */
static struct error *follow_cgroup(struct target_table *table)
{
	struct stat st;

	if (!table->spec->cgroup || !target_spec_is_open(table->spec) ||
	    table->spec->filters_by_cgroup || stat(table->spec->cgroup, &st) < 0 ||
	    st.st_ino == table->cgroup_inode)
		return NULL;
	table->cgroup_inode = st.st_ino;
	return perf_attach_cgroup(table->perf, table->spec->cgroup);
}

static struct error *add_named(struct target_table *table)
{
	const struct target_spec *spec = table->spec;
	struct tracked_process *process = NULL;

	if (spec->kind == TARGET_COMMAND) {
		if (table->perf)
			TRY(perf_attach_command(table->perf, spec->launch.pid));
		process = add(
			table,
			(struct process_message){ .time = table->start, .pid = spec->launch.pid },
			NULL);
		table->named += process->named = true;
		watch(table, process);
	}
	vec_each(target, &spec->targets) {
		TRY(add_with_events(table,
				    (struct process_message){ .time = table->start,
							      .pid = target->pid,
							      .foreign = target->foreign },
				    &process));
		process->target = target;
		table->named += process->named = true;
		watch(table, process);
		if (!target->why_no_runtime)
			start_connection(table, process);
	}
	return NULL;
}

struct error *target_table_start(struct target_table *table, uint64_t start)
{
	table->start = table->swept_at = start;
	TRY(follow_cgroup(table));
	TRY(add_named(table));
	target_table_prepare(table);
	vec_each(pid, &table->found)
		add_runtime(table, *pid, start);
	table->found.len = 0;
	return NULL;
}

/*
 * Taking the results before the drain ensures that the drain reports each process's fork and exec
 * before target_table_update() adds it.
 */
void target_table_prepare(struct target_table *table)
{
	discovery_thread_take(table->discovery_thread, &table->found);
	table->cgroup_members.len = 0;
	table->has_cgroup_members = false;
}

static bool has_ended(const struct tracked_process *process)
{
	return process->target ? target_has_ended(process->target) : proc_has_ended(process->pid);
}

static void forget(struct target_table *table, struct tracked_process *process)
{
	queue_push(table->shared.queue,
		   message_for_process(MESSAGE_FORGET,
				       (struct process_message){ .serial = process->serial }, 0));
	free(process);
}

/* Returns true if the process has to stay in `table->watched`. */
static bool update_process(struct target_table *table, struct tracked_process *process,
			   uint64_t now)
{
	if (process->connection && process->connection->state == CONNECTION_ENDED)
		end_connection(table, process);
	if (process->connection)
		announce(table, process);
	if (process->gone)
		return process->connection;
	if (process->seen_dead && process->seen_dead < now)
		remove_ended(table, process, now, NULL);
	else if ((process->named || process->leader_exited) && has_ended(process))
		process->seen_dead = now;
	else if (!process->connection &&
		 (process->wants_connection || (process->retry_at && now >= process->retry_at)))
		start_connection(table, process);
	return process->connection || process->named || process->leader_exited ||
	       process->seen_dead || process->gone ||
	       (process->retry_at && process->retry_at != UINT64_MAX);
}

/* Finds the processes that have ended without the kernel reporting it. */
static void sweep(struct target_table *table, uint64_t now)
{
	table->swept_at = now;
	map_each(struct tracked_process *, slot, &table->processes) {
		if (!(*slot)->seen_dead && has_ended(*slot)) {
			(*slot)->seen_dead = now;
			watch(table, *slot);
		}
	}
}

void target_table_update(struct target_table *table)
{
	uint64_t now = clock_now();
	size_t kept = 0;

	vec_each(pid, &table->found)
		add_runtime(table, *pid, 0);
	table->found.len = 0;
	error_free(follow_cgroup(table));
	for (size_t i = 0; i < table->watched.len; i++) {
		struct tracked_process *process = table->watched.at[i];
		process->watched = update_process(table, process, now);
		if (process->watched)
			table->watched.at[kept++] = process;
		else if (process->gone)
			forget(table, process);
	}
	table->watched.len = kept;
	if (now - table->swept_at >= SWEEP_INTERVAL)
		sweep(table, now);
}

bool target_table_is_attaching(const struct target_table *table)
{
	vec_each(process, &table->watched) {
		if ((*process)->connection && !(*process)->announced)
			return true;
	}
	return false;
}

void target_table_request_collections(struct target_table *table)
{
	vec_each(process, &table->watched) {
		if ((*process)->connection)
			(*process)->connection->owes_collection = true;
	}
}

bool target_table_is_collecting(const struct target_table *table)
{
	vec_each(process, &table->watched) {
		const struct connection *connection = (*process)->connection;

		if (connection && connection->owes_collection &&
		    connection->state == CONNECTION_RECORDING)
			return true;
	}
	return false;
}

bool target_table_is_over(const struct target_table *table)
{
	size_t dying = 0;

	vec_each(process, &table->watched)
		dying += (*process)->named && (*process)->seen_dead && !(*process)->gone;
	return table->spec->kind >= TARGET_COMMAND && table->named == dying;
}

void target_table_finish(struct target_table *table, uint64_t end)
{
	map_each(struct tracked_process *, slot, &table->processes) {
		struct tracked_process *process = *slot;
		watch(table, process);
		if (process->seen_dead ||
		    ((process->named || process->leader_exited) && has_ended(process)))
			remove_ended(table, process, end, NULL);
		else if (process->connection)
			connection_stop(process->connection);
	}
	vec_each(process, &table->watched) {
		if ((*process)->connection)
			end_connection(table, *process);
		free(*process);
	}
	vec_free(&table->watched);
	vec_free(&table->found);
	vec_free(&table->cgroup_members);
	map_clear(&table->processes);
}
