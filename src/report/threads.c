/* Where each thread's time went. */
#include "report/report.h"

typedef VEC(const struct thread *) thread_list;

static uint64_t lifetime(const struct thread *thread)
{
	uint64_t sum = 0;

	for (enum state state = 0; state < STATES; state++)
		sum += thread->shown[state];
	return sum;
}

static int by_activity(const void *a, const void *b)
{
	const struct thread *x = *(const struct thread *const *)a,
			    *y = *(const struct thread *const *)b;
	return COMPARE(lifetime(y) - y->shown[STATE_IDLE], lifetime(x) - x->shown[STATE_IDLE]) ?:
		       COMPARE(x->index, y->index);
}

static struct error *finish(struct report *report)
{
	thread_list *list = report->state;

	vec_each(thread, &report->analysis->threads.all) {
		if (lifetime(*thread))
			vec_push(list, *thread);
	}
	vec_sort(list, by_activity);
	list->len = MIN(list->len, report->options->rows ?: SIZE_MAX);
	if (!list->len)
		report->missing = explain_empty_view(report->analysis, VIEW_THREAD_TIME);
	return NULL;
}

static void put_main_waker(struct buf *line, const struct threads *threads,
			   const struct thread *thread)
{
	const uint64_t *most = NULL;
	uint64_t total = 0;

	map_each(const uint64_t, count, &thread->wakers) {
		total += *count;
		most = !most || *count > *most ? count : most;
	}
	if (!most)
		return;
	uint32_t pid = map_key_id(most) >> 32, tid = (uint32_t)map_key_id(most);
	const struct thread *waker = threads_find(threads, pid, tid);
	buf_printf(line, "  %3.0f%% ", percent(*most, total));
	if (waker)
		buf_printf(line, "%u %s", tid, waker->name);
	else if (tid)
		buf_printf(line, "process %u", pid);
	else
		buf_text(line, "timer or device");
}

static void print(struct report *report)
{
	const thread_list *list = report->state;
	auto_vec struct buf line = { 0 };

	fprintf(report->out,
		"Milliseconds in each state; from lock to other, the thread is blocked.\n\n%8s "
		"%-15s",
		"tid", "name");
	for (enum state state = 0; state < STATES; state++)
		fprintf(report->out, " %8s", state_name(state));
	fputs("  most woken by\n", report->out);
	vec_each(thread, list) {
		line.len = 0;
		buf_printf(&line, "%8u %-15s", (*thread)->tid, (*thread)->name);
		for (enum state state = 0; state < STATES; state++) {
			if ((*thread)->shown[state])
				buf_printf(&line, " %8.1f", (double)(*thread)->shown[state] / 1e6);
			else
				buf_printf(&line, " %8s", "-");
		}
		put_main_waker(&line, &report->analysis->threads, *thread);
		print_line(report->out, "%s", buf_string(&line));
	}
	uint64_t throttled = 0;
	vec_each(period, &report->analysis->throttling)
		throttled += period->ns;
	if (throttled)
		fprintf(report->out,
			"\nThe cgroup's CPU quota held the process back for %s, summed over CPUs. "
			"That is part of the runnable time.\n",
			format_time(throttled).text);
}

static void print_json(struct report *report)
{
	const thread_list *list = report->state;
	struct json *json = &report->json;

	json_begin_array(json, NULL);
	vec_each(entry, list) {
		const struct thread *thread = *entry;
		json_begin_object(json, NULL);
		json_uint(json, "pid", thread->pid);
		json_uint(json, "tid", thread->tid);
		json_string(json, "name", thread->name);
		json_milliseconds(json, "running_ms", thread->shown[STATE_RUNNING]);
		json_milliseconds(json, "runnable_ms", thread->shown[STATE_RUNNABLE]);
		json_begin_object(json, "blocked_ms");
		for (enum state state = FIRST_BLOCKED_STATE; state < STATES; state++)
			json_milliseconds(json, state_name(state), thread->shown[state]);
		json_end_object(json);
		json_end_object(json);
	}
	json_end_array(json);
}

static void deinit(struct report *report)
{
	vec_free((thread_list *)report->state);
}

const struct report_kind threads_report = {
	"threads", sizeof(thread_list), 1U << VIEW_STATES, false, NULL, finish,
	print,	   print_json,		.deinit = deinit
};
