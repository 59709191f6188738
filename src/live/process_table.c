#include "live/process_table.h"

#include "base/clock.h"
#include "base/text.h"

static void row_deinit(struct process_row *row)
{
	free(row->name);
	free(row->version);
	free(row->command_line);
}

/* Returns false if the process has ended. */
static bool read_row(struct process_row *row)
{
	uint64_t now = clock_now();
	struct proc_stat stat;
	clockid_t clock;

	if (!proc_stat(row->pid, &stat) || stat.state == 'Z' ||
	    (row->read_at && stat.start_ticks != row->start_ticks) ||
	    clock_getcpuclockid(row->pid, &clock) != 0)
		return false;
	uint64_t cpu_ns = MAX(clock_read(clock), row->cpu_ns);
	row->cpu_percent =
		percent(cpu_ns - row->cpu_ns, row->read_at ? now - row->read_at : proc_age(&stat));
	row->cpu_ns = cpu_ns;
	row->read_at = now;
	row->start_ticks = stat.start_ticks;
	row->resident_kib = MAX(proc_status_number(row->pid, row->pid, "VmRSS"), 0);
	row->threads = MAX(proc_status_number(row->pid, row->pid, "Threads"), 0);
	return true;
}

static void add_new(struct process_table *table)
{
	__attribute__((cleanup(process_list_free))) process_list found = { 0 };
	auto_vec pid_list pids = { 0 };
	auto_vec pid_list unknown = { 0 };
	auto_map struct map known = { 0 };

	vec_each(row, &table->rows)
		map_intern_id(&known, row->pid, 0);
	proc_list(&pids);
	vec_each(pid, &pids) {
		if (!map_find_id(&known, *pid))
			vec_push(&unknown, *pid);
	}
	process_list_read(&unknown, &found);
	vec_each(entry, &found)
		vec_push(
			&table->rows,
			(struct process_row){ .pid = entry->pid,
					      .name = xstrdup(entry->entry_assembly ?: entry->name),
					      .version = xstrdup(entry->version ?: "?"),
					      .command_line = xstrdup(entry->command_line) });
}

static int by_cpu(const void *a, const void *b)
{
	const struct process_row *x = a, *y = b;

	return COMPARE((long)y->cpu_percent, (long)x->cpu_percent) ?: COMPARE(x->pid, y->pid);
}

void process_table_update(struct process_table *table)
{
	size_t kept = 0;

	add_new(table);
	vec_each(row, &table->rows) {
		if (read_row(row))
			table->rows.at[kept++] = *row;
		else
			row_deinit(row);
	}
	table->rows.len = kept;
	vec_sort(&table->rows, by_cpu);
}

void process_table_lines(const struct process_table *table, size_t first, pid_t selected,
			 line_list *out)
{
	lines_add(out, STYLE_HEADING, "  %7s %5s %9s %7s %-8s %-16s %s", "PID", "CPU", "Memory",
		  "Threads", ".NET", "Name", "Command");
	for (size_t i = first; i < table->rows.len; i++) {
		const struct process_row *row = &table->rows.at[i];
		lines_add(out, row->pid == selected ? STYLE_SELECTED : STYLE_PLAIN,
			  "%c %7d %4.0f%% %9s %7ld %-8s %-16s %s", row->pid == selected ? '>' : ' ',
			  row->pid, row->cpu_percent, format_size(row->resident_kib * KIB).text,
			  row->threads, row->version, row->name, row->command_line);
	}
	if (!table->rows.len)
		lines_add(out, STYLE_PLAIN, "No .NET process was found.%s",
			  geteuid() ? " Those of other users need root." : "");
}

void process_table_json(const struct process_table *table, struct json *json)
{
	json_begin_object(json, NULL);
	json_begin_array(json, "processes");
	vec_each(row, &table->rows) {
		json_begin_object(json, NULL);
		json_uint(json, "pid", row->pid);
		json_text(json, "name", row->name);
		json_text(json, "runtime_version", row->version);
		json_text(json, "command_line", row->command_line);
		json_number(json, "cpu_percent", row->cpu_percent);
		json_uint(json, "resident_bytes", row->resident_kib * KIB);
		json_uint(json, "threads", row->threads);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

void process_table_deinit(struct process_table *table)
{
	vec_each(row, &table->rows)
		row_deinit(row);
	vec_free(&table->rows);
}
