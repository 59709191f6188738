#include "record/target_table.h"

#include <sys/stat.h>

#include "kernel/cgroup.h"

#define SWEEP_INTERVAL SECOND
#define FIRST_RETRY (5 * SECOND)
#define LONGEST_RETRY (300 * SECOND)

struct member {
	pid_t pid;
	uint64_t serial;
	const struct target *target; /* if the scope names it */
	bool named, watched;
	bool has_events;    /* perf was attached to it alone */
	bool leader_exited; /* other threads may go on */
	uint64_t last_event;
	uint64_t seen_dead; /* its last events may still be in the rings */
	bool gone;

	struct link *link;
	bool announced;			/* that the link records */
	bool was_attached;		/* since its last exec */
	bool wants_link;		/* a runtime is starting in it */
	uint64_t retry_at, retry_pause; /* after a failure, which is reported once */
};

static void watch(struct roster *r, struct member *m)
{
	if (!m->watched)
		vec_push(&r->watched, m);
	m->watched = true;
}

static struct member *find(struct roster *r, uint32_t pid)
{
	if (r->last_used && (uint32_t)r->last_used->pid == pid)
		return r->last_used;
	struct member **slot = map_find_id(&r->members, pid);
	return slot ? r->last_used = *slot : NULL;
}

bool roster_has(struct roster *r, uint32_t pid)
{
	return find(r, pid);
}

static struct member *add(struct roster *r, struct about about, struct batch *batch)
{
	struct member *m = xcalloc(1, sizeof(*m));

	m->pid = about.pid;
	m->serial = about.serial = ++r->serials;
	*(struct member **)map_intern_id(&r->members, m->pid, sizeof(m)) = m;
	if (!about.parent)
		wakeups_add_process(r->wakeups, m->pid);
	if (batch)
		batch_add(batch, message_about(MESSAGE_PROCESS, about, 0));
	else
		queue_push(r->setting.queue, message_about(MESSAGE_PROCESS, about, 0));
	return m;
}

/* The member itself stays on the watch list until its link has ended. */
static void take_leave(struct roster *r, struct member *m, uint64_t latest, struct batch *batch)
{
	uint64_t time = MIN(m->leader_exited ? m->last_event : m->seen_dead ?: latest, latest);
	struct message *message = message_from_fact(FACT_PROCESS_EXIT, time, m->pid, 0, NULL);

	if (batch)
		batch_add(batch, message);
	else
		queue_push(r->setting.queue, message);
	if (m->has_events)
		perf_detach(r->perf, m->pid);
	if (m->link)
		link_stop(m->link);
	r->named -= m->named;
	m->gone = true;
	watch(r, m);
	map_remove(&r->members, map_find_id(&r->members, m->pid));
	r->last_used = NULL;
}

static struct member *note_birth(struct roster *r, const struct kernel_event *fork,
				 struct batch *batch)
{
	struct member *m = find(r, fork->pid);
	pid_t parent = (pid_t)fork->parent.pid;

	/* The rings are read one by one, so a child's first events can come a drain earlier. */
	if (m && !m->leader_exited && !m->seen_dead)
		return m;
	if (m && m->last_event > fork->time)
		return m;
	if (m)
		take_leave(r, m, fork->time, batch);
	/* It may have been born outside a cgroup. */
	if (r->scope->sifts_cgroup && !find(r, parent))
		parent = 0;
	if (parent > 0 && !find(r, parent))
		add(r, (struct about){ .pid = parent }, batch);
	return add(r,
		   (struct about){ .time = fork->time, .pid = (pid_t)fork->pid, .parent = parent },
		   batch);
}

static bool is_in_cgroup(struct roster *r, const struct kernel_event *event)
{
	if (find(r, event->pid) || (event->type == KERNEL_FORK && find(r, event->parent.pid)))
		return true;
	if (!r->has_cgroup_members)
		cgroup_members(r->scope->cgroup, &r->cgroup_members);
	r->has_cgroup_members = true;
	vec_each(pid, &r->cgroup_members) {
		if ((uint32_t)*pid == event->pid)
			return true;
	}
	return false;
}

bool roster_note(struct roster *r, const struct kernel_event *event, struct batch *batch)
{
	if (r->scope->sifts_cgroup && !is_in_cgroup(r, event))
		return false;
	bool is_leader = event->pid == event->tid;
	struct member *m = event->type == KERNEL_FORK && is_leader && scope_is_open(r->scope) ?
				   note_birth(r, event, batch) :
				   find(r, event->pid);

	m = m ?: add(r, (struct about){ .pid = (pid_t)event->pid }, batch);
	m->last_event = MAX(m->last_event, event->time);
	wakeups_follow(r->wakeups, event);
	if (event->type == KERNEL_EXIT && is_leader) {
		m->leader_exited = true;
		watch(r, m);
	} else if (event->type == KERNEL_EXEC) {
		m->leader_exited = m->was_attached = false;
	} else if (event->type == KERNEL_MAPPING && !m->link && !m->was_attached && !m->retry_at &&
		   !m->target && runtime_owns_file((const char *)event->data.data)) {
		m->wants_link = true;
		watch(r, m);
	}
	return true;
}

static void report(struct roster *r, struct member *m, struct error *err)
{
	if (m->target && scope_sole_target(r->scope)) {
		r->failure = error_first(r->failure, err);
		return;
	}
	auto_free char *why = error_text(err);
	auto_free char *text =
		xasprintf("Process %d lacks runtime events and the names of its compiled "
			  "methods, until a later try succeeds: %s.",
			  m->pid, why);
	error_free(err);
	if (!m->retry_pause && !m->gone && !proc_has_ended(m->pid))
		r->listener.notice(r->listener.context, text);
	m->retry_pause = MIN(MAX(2 * m->retry_pause, FIRST_RETRY), LONGEST_RETRY);
	m->retry_at = clock_now() + m->retry_pause;
}

static void start_link(struct roster *r, struct member *m)
{
	bool is_reached = m->target && m->target->has_runtime;

	m->link = xmalloc(sizeof(*m->link));
	*m->link = (struct link){ &r->setting,	 m->pid,
				  m->serial,	 is_reached ? m->target : NULL,
				  m->wants_link, .state = LINK_STARTING };
	m->wants_link = m->announced = false;
	m->retry_at = 0;
	watch(r, m);
	struct error *err = link_start(m->link);
	if (!err)
		return;
	free(m->link);
	m->link = NULL;
	report(r, m, err);
}

static void announce(struct roster *r, struct member *m)
{
	if (!m->announced && m->link->state != LINK_STARTING && m->link->transport_text) {
		m->announced = m->was_attached = true;
		r->listener.attached(r->listener.context, m->link);
	}
}

static void end_link(struct roster *r, struct member *m)
{
	auto_free struct link *link = m->link;

	link_join(link);
	announce(r, m);
	m->link = NULL;
	if (link->failure) {
		report(r, m, link->failure);
		link->failure = NULL;
	} else if (link->target.why_no_runtime && !link->give_up_at) {
		auto_free char *text = xasprintf("Process %d %s; recording kernel events only.",
						 m->pid, link->target.why_no_runtime);
		r->listener.notice(r->listener.context, text);
		m->retry_at = UINT64_MAX;
	} else if (link->target.foreign && !link->give_up_at) {
		m->seen_dead = clock_now(); /* the end of its streams is all that we get to see */
	}
	link_deinit(link);
}

static struct error *add_with_events(struct roster *r, struct about about, struct member **ret)
{
	struct error *err = r->perf ? perf_attach(r->perf, about.pid) : NULL;

	if (err) {
		perf_detach(r->perf, about.pid);
		return err;
	}
	*ret = add(r, about, NULL);
	(*ret)->has_events = r->perf;
	return NULL;
}

static void add_runtime(struct roster *r, pid_t pid, uint64_t time)
{
	struct member *m = find(r, pid);
	struct about about = { .time = time, .pid = pid };
	struct error *err = NULL;

	if (!m && scope_is_open(r->scope))
		m = add(r, about, NULL);
	else if (!m)
		err = add_with_events(r, about, &m);
	if (m && !m->link && (!m->retry_at || m->retry_at == UINT64_MAX) && !m->was_attached)
		start_link(r, m);
	if (!err)
		return;
	auto_free char *why = error_text(err);
	auto_free char *text = xasprintf("Process %d is not recorded: %s.", pid, why);
	r->listener.notice(r->listener.context, text);
	error_free(err);
}

/* systemd makes the cgroup of a service anew at each restart. */
static struct error *follow_cgroup(struct roster *r)
{
	struct stat st;

	if (!r->scope->cgroup || !scope_is_open(r->scope) || r->scope->sifts_cgroup ||
	    stat(r->scope->cgroup, &st) < 0 || st.st_ino == r->cgroup_inode)
		return NULL;
	r->cgroup_inode = st.st_ino;
	return perf_attach_cgroup(r->perf, r->scope->cgroup);
}

static struct error *add_named(struct roster *r)
{
	const struct scope *scope = r->scope;
	struct member *m = NULL;

	if (scope->kind == SCOPE_COMMAND) {
		if (r->perf)
			TRY(perf_attach_command(r->perf, scope->launch.pid));
		m = add(r, (struct about){ .time = r->start, .pid = scope->launch.pid }, NULL);
		r->named += m->named = true;
		watch(r, m);
	}
	vec_each(target, &scope->targets) {
		TRY(add_with_events(r,
				    (struct about){ .time = r->start,
						    .pid = target->pid,
						    .foreign = target->foreign },
				    &m));
		m->target = target;
		r->named += m->named = true;
		watch(r, m);
		if (!target->why_no_runtime)
			start_link(r, m);
	}
	return NULL;
}

struct error *roster_start(struct roster *r, uint64_t start)
{
	r->start = r->swept_at = start;
	TRY(follow_cgroup(r));
	TRY(add_named(r));
	if (r->scope->kind != SCOPE_PROCESSES)
		TRY(lookout_start(&r->lookout, r->scope, r->setting.changed_fd));
	roster_prepare(r);
	vec_each(pid, &r->found)
		add_runtime(r, *pid, start);
	r->found.len = 0;
	return NULL;
}

/* What was found before a drain has had its fork and its exec reported by the end of it. */
void roster_prepare(struct roster *r)
{
	lookout_take(&r->lookout, &r->found);
	r->cgroup_members.len = 0;
	r->has_cgroup_members = false;
}

static bool has_ended(const struct member *m)
{
	return m->target ? target_has_ended(m->target) : proc_has_ended(m->pid);
}

static void dismiss(struct roster *r, struct member *m)
{
	queue_push(r->setting.queue,
		   message_about(MESSAGE_FORGET, (struct about){ .serial = m->serial }, 0));
	free(m);
}

/* Returns whether it still needs watching. */
static bool attend(struct roster *r, struct member *m, uint64_t now)
{
	if (m->link && m->link->state == LINK_ENDED)
		end_link(r, m);
	if (m->link)
		announce(r, m);
	if (m->gone)
		return m->link;
	if (m->seen_dead && m->seen_dead < now)
		take_leave(r, m, now, NULL);
	else if ((m->named || m->leader_exited) && has_ended(m))
		m->seen_dead = now;
	else if (!m->link && (m->wants_link || (m->retry_at && now >= m->retry_at)))
		start_link(r, m);
	return m->link || m->named || m->leader_exited || m->seen_dead || m->gone ||
	       (m->retry_at && m->retry_at != UINT64_MAX);
}

/* For those whose end the kernel has not reported. */
static void sweep(struct roster *r, uint64_t now)
{
	r->swept_at = now;
	map_each(struct member *, slot, &r->members) {
		if (!(*slot)->seen_dead && has_ended(*slot)) {
			(*slot)->seen_dead = now;
			watch(r, *slot);
		}
	}
}

void roster_update(struct roster *r)
{
	uint64_t now = clock_now();
	size_t kept = 0;

	vec_each(pid, &r->found)
		add_runtime(r, *pid, 0);
	r->found.len = 0;
	error_free(follow_cgroup(r));
	for (size_t i = 0; i < r->watched.len; i++) {
		struct member *m = r->watched.at[i];
		m->watched = attend(r, m, now);
		if (m->watched)
			r->watched.at[kept++] = m;
		else if (m->gone)
			dismiss(r, m);
	}
	r->watched.len = kept;
	if (now - r->swept_at >= SWEEP_INTERVAL)
		sweep(r, now);
}

bool roster_is_attaching(const struct roster *r)
{
	vec_each(m, &r->watched) {
		if ((*m)->link && !(*m)->announced)
			return true;
	}
	return false;
}

bool roster_is_over(const struct roster *r)
{
	size_t dying = 0;

	vec_each(m, &r->watched)
		dying += (*m)->named && (*m)->seen_dead && !(*m)->gone;
	return r->scope->kind >= SCOPE_COMMAND && r->named == dying;
}

void roster_finish(struct roster *r, uint64_t end)
{
	lookout_stop(&r->lookout);
	map_each(struct member *, slot, &r->members) {
		struct member *m = *slot;
		watch(r, m);
		if (m->seen_dead || ((m->named || m->leader_exited) && has_ended(m)))
			take_leave(r, m, end, NULL);
		else if (m->link)
			link_stop(m->link);
	}
	vec_each(m, &r->watched) {
		if ((*m)->link)
			end_link(r, *m);
		free(*m);
	}
	vec_free(&r->watched);
	vec_free(&r->found);
	vec_free(&r->cgroup_members);
	map_clear(&r->members);
}
