/* The first stack that each thread shows, with like ones grouped, and what each thread waits for.
 */
#include <string.h>

#include "analysis/attribution.h"
#include "analysis/display_name.h"
#include "model/processes.h"
#include "report/report.h"

#define LISTED_THREADS 8

struct seen_thread {
	const struct thread *thread; /* NULL until it has shown a stack */
	uint64_t time;
	enum state state;
	location_list stack;
};

struct group {
	enum state state;
	struct stack stack;
	const struct lock_edge *edge; /* of its first thread, or NULL */
	VEC(const struct thread *) threads;
};

struct thread_stacks {
	VEC(struct seen_thread) seen; /* by thread index */
	struct map groups;
	VEC(const struct group *) sorted;
	size_t threads;
};

static struct error *on_record(struct report *report, const struct thread *thread,
			       const struct record *record)
{
	enum builtin_event builtin = record->schema->builtin;
	struct thread_stacks *t = report->state;

	if (!thread || !record->stack.depth ||
	    (builtin != BUILTIN_SAMPLE && builtin != BUILTIN_ALREADY_WAITING &&
	     builtin != BUILTIN_SWITCH_OUT))
		return NULL;
	struct seen_thread *seen = vec_slot(&t->seen, thread->index);
	if (seen->thread)
		return NULL;
	*seen = (struct seen_thread){ .thread = thread,
				      .time = record->time,
				      .state = builtin == BUILTIN_SAMPLE ? STATE_RUNNING :
									   STATE_UNKNOWN };
	location_list_set(&seen->stack, record->stack);
	return NULL;
}

/* The slice that a stack has opened tells why the thread waits. */
static void on_sample(struct report *report, const struct sample *sample)
{
	struct seen_thread *seen =
		vec_slot(&((struct thread_stacks *)report->state)->seen, sample->thread->index);

	if (seen->state == STATE_UNKNOWN && sample->end > seen->time)
		seen->state = sample->state;
}

static int urgency(const struct group *group)
{
	bool has_user_code =
		group->stack.depth && function_is_user_code(stack_function(
					      group->stack, attribution_user_frame(group->stack)));

	return group->edge ? 4 + !!group->edge->cycle :
	       group->state == STATE_IDLE ?
			     0 :
			     1 + has_user_code + (has_user_code && group->state <= STATE_RUNNABLE);
}

static int by_urgency(const void *a, const void *b)
{
	const struct group *x = *(const struct group *const *)a,
			   *y = *(const struct group *const *)b;

	return COMPARE(urgency(y), urgency(x))		       ?:
		       COMPARE(y->threads.len, x->threads.len) ?:
		       COMPARE(x->threads.at[0]->tid, y->threads.at[0]->tid);
}

static void add_to_group(struct thread_stacks *t, const struct analysis *a,
			 const struct thread *thread)
{
	const struct seen_thread *seen = vec_slot(&t->seen, thread->index);
	const struct lock_edge *edge = wait_graph_edge(&a->waits, thread);
	enum state state = !seen->thread ? STATE_UNKNOWN : edge ? STATE_LOCK : seen->state;
	auto_vec struct buf key = { 0 };

	buf_u32(&key, state);
	buf_u64(&key, edge ? edge->address ^ edge->owner->tid : 0);
	buf_u32(&key, edge && edge->cycle ? thread->tid : 0);
	vec_each(frame, &seen->stack)
		buf_u64(&key, (uintptr_t)location_by_line(*frame));
	struct group *group = map_intern(&t->groups, key.at, key.len, sizeof(*group), NULL);
	group->state = state;
	group->stack = stack_of(&seen->stack);
	group->edge = edge;
	vec_push(&group->threads, thread);
	t->threads++;
}

static struct error *finish(struct report *report)
{
	struct thread_stacks *t = report->state;

	vec_each(thread, &report->analysis->model.threads) {
		/* Our own sessions have threads in the process. */
		if (!thread_serves_tracing(*thread) &&
		    (!(*thread)->ended || vec_slot(&t->seen, (*thread)->index)->thread))
			add_to_group(t, report->analysis, *thread);
	}
	map_each(const struct group, group, &t->groups)
		vec_push(&t->sorted, group);
	vec_sort(&t->sorted, by_urgency);
	return NULL;
}

static void put_thread(struct buf *line, const struct thread *thread)
{
	buf_printf(line, *thread->name ? "%u (%s)" : "%u", thread->tid, thread->name);
}

static void print_heading(const struct report *report, const struct group *group)
{
	size_t count = group->threads.len,
	       listed = report->options->verbose ? count : MIN(count, LISTED_THREADS);
	auto_vec struct buf line = { 0 };

	buf_printf(&line, count > 1 ? "%zu threads: " : "Thread ", count);
	for (size_t i = 0; i < listed; i++) {
		buf_text(&line, i ? ", " : "");
		put_thread(&line, group->threads.at[i]);
	}
	print_line(report->out, "%s%s", buf_string(&line), listed < count ? ", ..." : "");
	line.len = 0;
	if (group->edge) {
		buf_printf(&line, group->edge->address ? "for the lock 0x%lx" : "for a lock",
			   group->edge->address);
		buf_text(&line, ", which is held by thread ");
		put_thread(&line, group->edge->owner);
		print_line(report->out, "  %s %s",
			   group->edge->cycle ? "DEADLOCKED: waiting" : "waiting",
			   buf_string(&line));
	} else if (!group->stack.depth) {
		fputs("  no stack could be read: it was never seen on a CPU, or we may not read "
		      "its memory\n",
		      report->out);
	} else {
		fprintf(report->out, "  %s%s\n",
			group->state >= FIRST_BLOCKED_STATE ? "blocked: " : "",
			state_name(group->state));
	}
}

static void print(struct report *report)
{
	const struct thread_stacks *t = report->state;
	uint32_t cycles = report->analysis->waits.cycles;

	fprintf(report->out, "%s, with %s%s%s.\n", format_counted(t->threads, "thread").text,
		format_counted(t->sorted.len, "different stack").text, cycles ? " and " : "",
		cycles ? format_counted(cycles, "deadlock").text : "");
	vec_each(group, &t->sorted) {
		fputc('\n', report->out);
		print_heading(report, *group);
		for (uint32_t i = 0; i < (*group)->stack.depth; i++) {
			auto_free char *name =
				short_label(stack_function((*group)->stack, i),
					    report->options->verbose ? SIZE_MAX : 90);
			auto_free char *place =
				display_place((*group)->stack.frames[i], report->options->verbose);
			print_line(report->out, "    %s%s%s", name, place ? " at " : "",
				   place ?: "");
		}
	}
}

static void json_group(struct json *json, const struct group *group)
{
	json_begin_object(json, NULL);
	json_begin_array(json, "threads");
	vec_each(thread, &group->threads) {
		json_begin_object(json, NULL);
		json_uint(json, "tid", (*thread)->tid);
		json_text(json, "name", (*thread)->name);
		json_end_object(json);
	}
	json_end_array(json);
	json_text(json, "state", state_name(group->state));
	if (group->edge)
		json_uint(json, "waits_for_tid", group->edge->owner->tid);
	else
		json_text(json, "waits_for_tid", NULL);
	json_bool(json, "deadlocked", group->edge && group->edge->cycle);
	json_begin_array(json, "stack");
	for (uint32_t i = 0; i < group->stack.depth; i++) {
		json_begin_object(json, NULL);
		json_function(json, "name", stack_function(group->stack, i));
		json_place(json, group->stack.frames[i]);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void print_json(struct report *report)
{
	const struct thread_stacks *t = report->state;

	json_begin_object(&report->json, NULL);
	json_begin_array(&report->json, "groups");
	vec_each(group, &t->sorted)
		json_group(&report->json, *group);
	json_end_array(&report->json);
	json_end_object(&report->json);
}

static void deinit(struct report *report)
{
	struct thread_stacks *t = report->state;

	vec_each(seen, &t->seen)
		vec_free(&seen->stack);
	map_each(struct group, group, &t->groups)
		vec_free(&group->threads);
	map_clear(&t->groups);
	vec_free(&t->seen);
	vec_free(&t->sorted);
}

const struct report_kind thread_stacks_report = {
	.name = "stacks",
	.state_size = sizeof(struct thread_stacks),
	.views = 1U << VIEW_STATES,
	.ignores_requests = true,
	.on_sample = on_sample,
	.finish = finish,
	.print = print,
	.print_json = print_json,
	.deinit = deinit,
	.record = on_record,
};
