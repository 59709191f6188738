/* Where each thread's time went. */
#include "report/report.h"

struct row {
	const struct thread *thread;
	const struct thread_totals *totals;
	uint64_t lifetime;
};

struct table {
	VEC(struct row) rows;
	uint64_t ns[STATES]; /* the time in each state, summed over all threads */
};

static int by_activity(const void *a, const void *b)
{
	const struct row *x = a, *y = b;
	uint64_t x_active = x->lifetime - x->totals->ns[STATE_IDLE];
	uint64_t y_active = y->lifetime - y->totals->ns[STATE_IDLE];

	return COMPARE(y_active, x_active) ?: COMPARE(x->thread->index, y->thread->index);
}

static struct error *finish(struct report *report)
{
	const struct analysis *a = report->analysis;
	struct table *table = report->state;

	for (size_t i = 0; i < a->thread_totals.len; i++) {
		struct row row = { .thread = a->model.threads.at[i],
				   .totals = &a->thread_totals.at[i] };
		for (enum state state = 0; state < STATES; state++) {
			row.lifetime += row.totals->ns[state];
			table->ns[state] += row.totals->ns[state];
		}
		if (row.lifetime)
			vec_push(&table->rows, row);
	}
	vec_sort(&table->rows, by_activity);
	table->rows.len = MIN(table->rows.len, report->options->rows ?: SIZE_MAX);
	if (!table->rows.len)
		report->missing = explain_empty_view(a, VIEW_THREAD_TIME);
	return NULL;
}

static void put_main_waker(struct buf *line, const struct map *wakers)
{
	const struct waker *most = NULL;
	uint64_t total = 0;

	map_each(const struct waker, waker, wakers) {
		total += waker->count;
		most = !most || waker->count > most->count ? waker : most;
	}
	if (!most)
		return;
	buf_printf(line, "  %3.0f%% ", percent(most->count, total));
	if (most->thread)
		buf_printf(line, "%u %s", most->tid, most->thread->name);
	else if (most->tid)
		buf_printf(line, "process %u", most->pid);
	else
		buf_text(line, "timer or device");
}

/* Whether `state` gets a column. The rare states unknown and tracing get one only if they occur. */
static bool has_column(const struct table *table, enum state state)
{
	return table->ns[state] || (state != STATE_UNKNOWN && state != STATE_TRACING);
}

static void print_notes(const struct report *report)
{
	const struct table *table = report->state;

	if (table->ns[STATE_UNKNOWN])
		fputs("\nA state is unknown where the context switches that would show it were "
		      "lost, or never recorded.\n",
		      report->out);
	if (table->ns[STATE_TRACING])
		fputs("\nTime under tracing is spent waiting for a lock that the runtime holds to "
		      "serve a recording.\n",
		      report->out);
	vec_each(total, &report->analysis->throttling_totals) {
		if (!total->ns)
			continue;
		fputc('\n', report->out);
		print_line(report->out,
			   "The CPU quota of the cgroup%s%s held it back for %s, summed over CPUs. "
			   "That is part of the runnable time.",
			   *total->cgroup->path ? " " : "", total->cgroup->path,
			   format_time(total->ns).text);
	}
}

static void print(struct report *report)
{
	const struct table *table = report->state;
	auto_vec struct buf line = { 0 };

	fprintf(report->out,
		"Milliseconds in each state; from lock on, the thread is blocked.\n\n%8s %-15s",
		"tid", "name");
	for (enum state state = 0; state < STATES; state++) {
		if (has_column(table, state))
			fprintf(report->out, " %8s", state_name(state));
	}
	fputs("  most woken by\n", report->out);
	vec_each(row, &table->rows) {
		line.len = 0;
		buf_printf(&line, "%8u %-15s", row->thread->tid, row->thread->name);
		for (enum state state = 0; state < STATES; state++) {
			if (row->totals->ns[state])
				buf_printf(&line, " %8.1f", (double)row->totals->ns[state] / 1e6);
			else if (has_column(table, state))
				buf_printf(&line, " %8s", "-");
		}
		put_main_waker(&line, &row->totals->wakers);
		print_line(report->out, "%s", buf_string(&line));
	}
	print_notes(report);
}

static void print_json(struct report *report)
{
	const struct table *table = report->state;
	struct json *json = &report->json;

	json_begin_array(json, NULL);
	vec_each(row, &table->rows) {
		const struct thread *thread = row->thread;
		json_begin_object(json, NULL);
		json_uint(json, "pid", thread->pid);
		json_milliseconds(json, "process_start_ms",
				  thread->process->start - report->analysis->info.start);
		json_uint(json, "tid", thread->tid);
		json_text(json, "name", thread->name);
		json_milliseconds(json, "running_ms", row->totals->ns[STATE_RUNNING]);
		json_milliseconds(json, "runnable_ms", row->totals->ns[STATE_RUNNABLE]);
		json_milliseconds(json, "unknown_ms", row->totals->ns[STATE_UNKNOWN]);
		json_begin_object(json, "blocked_ms");
		for (enum state state = FIRST_BLOCKED_STATE; state < STATES; state++)
			json_milliseconds(json, state_name(state), row->totals->ns[state]);
		json_end_object(json);
		json_end_object(json);
	}
	json_end_array(json);
}

static void deinit(struct report *report)
{
	vec_free(&((struct table *)report->state)->rows);
}

const struct report_kind threads_report = {
	.name = "threads",
	.state_size = sizeof(struct table),
	.views = 1U << VIEW_STATES,
	.ignores_requests = true,
	.finish = finish,
	.print = print,
	.print_json = print_json,
	.deinit = deinit,
};
