#include "page/tracks.h"

#include "model/totals.h"

#define MAX_PAUSES 200000
#define MAX_COUNTERS 200
#define MAX_POINTS 1000

static void write_threads(struct json *json, const struct analysis *a)
{
	json_begin_array(json, "processes");
	vec_each(entry, &a->model.processes) {
		const struct process *process = *entry;
		json_begin_object(json, NULL);
		json_uint(json, "pid", process->pid);
		json_text(json, "name",
			  process->entry_assembly && *process->entry_assembly ?
				  process->entry_assembly :
			  process->name ?:
					  "");
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_array(json, "threads");
	vec_each(thread, &a->model.threads) {
		json_begin_object(json, NULL);
		json_uint(json, "pid", (*thread)->pid);
		json_uint(json, "tid", (*thread)->tid);
		json_text(json, "name", (*thread)->name);
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_array(json, "stateNames");
	for (enum state state = 0; state < STATES; state++)
		json_text(json, NULL, state_name(state));
	json_end_array(json);
}

static int by_length(const void *a, const void *b)
{
	const struct gc_pause *x = *(const struct gc_pause *const *)a,
			      *y = *(const struct gc_pause *const *)b;

	return COMPARE(y->end - y->start, x->end - x->start);
}

static int by_start(const void *a, const void *b)
{
	return COMPARE((*(const struct gc_pause *const *)a)->start,
		       (*(const struct gc_pause *const *)b)->start);
}

static void write_pauses(struct columns *out, const struct analysis *a)
{
	auto_vec VEC(const struct gc_pause *) pauses = { 0 };
	auto_vec struct buf totals = { 0 };
	auto_map struct map reasons = { 0 };

	vec_each(pause, &a->pauses)
		vec_push(&pauses, pause);
	vec_sort(&pauses, by_length);
	pauses.len = MIN(pauses.len, MAX_PAUSES);
	vec_sort(&pauses, by_start);
	if (a->pause_totals.count || a->pause_totals.unknown)
		interval_totals_put(&totals, "GC pauses", &a->pause_totals);
	json_begin_object(out->json, "pauses");
	json_text(out->json, "totals", buf_string(&totals));
	json_uint(out->json, "leftOut",
		  a->pause_totals.count - MIN(a->pause_totals.count, pauses.len));
	columns_put(out, "start", true, pause, &pauses, (*pause)->start - a->info.start);
	columns_put(out, "length", false, pause, &pauses, (*pause)->end - (*pause)->start);
	columns_put(out, "suspend", false, pause, &pauses, (*pause)->suspend_ns);
	columns_put(out, "pid", false, pause, &pauses, (*pause)->process->pid);
	columns_put(out, "number", true, pause, &pauses, (*pause)->number);
	columns_put(out, "generation", false, pause, &pauses, (*pause)->generation);
	columns_put(out, "background", false, pause, &pauses, (*pause)->background);
	columns_put(out, "reason", false, pause, &pauses, (*pause)->reason);
	json_begin_object(out->json, "reasons");
	vec_each(pause, &pauses) {
		bool is_new;
		map_intern(&reasons, &(*pause)->reason, sizeof(uint32_t), 0, &is_new);
		auto_free char *key = is_new ? xasprintf("%u", (*pause)->reason) : NULL;
		if (key)
			json_text(out->json, key, gc_reason_name((*pause)->reason));
	}
	json_end_object(out->json);
	json_end_object(out->json);
}

/* A long series keeps the greatest value of each stretch. */
static void write_counter(struct json *json, const struct counter_series *series, uint64_t origin)
{
	size_t count = series->points.len, kept = MIN(count, MAX_POINTS);
	auto_free char *name =
		xasprintf("%s%s%s", series->name, *series->tags ? " " : "", series->tags);

	json_begin_object(json, NULL);
	json_uint(json, "pid", series->pid);
	json_text(json, "name", name);
	json_text(json, "source", series->source);
	json_text(json, "unit", series->unit);
	json_bool(json, "thinned", kept < count);
	json_begin_array(json, "points");
	for (size_t i = 0; i < kept; i++) {
		const struct counter_point *best = &series->points.at[i * count / kept];
		for (const struct counter_point *point = best;
		     point < &series->points.at[(i + 1) * count / kept]; point++)
			best = point->value > best->value ? point : best;
		json_uint(json, NULL, best->time - origin);
		json_double(json, NULL, best->value);
	}
	json_end_array(json);
	json_end_object(json);
}

void page_tracks_write(struct columns *out, const struct analysis *a,
		       const struct counter_table *counters)
{
	size_t written = 0;

	write_threads(out->json, a);
	write_pauses(out, a);
	json_begin_object(out->json, "heapSizes");
	columns_put(out, "time", true, size, &a->heap_sizes.list, size->time - a->info.start);
	columns_put(out, "pid", false, size, &a->heap_sizes.list, size->process->pid);
	columns_put(out, "bytes", true, size, &a->heap_sizes.list, heap_size_used(size));
	json_end_object(out->json);
	json_begin_object(out->json, "throttling");
	columns_put(out, "time", true, report, &a->throttling, report->time - a->info.start);
	columns_put(out, "amount", false, report, &a->throttling, report->ns);
	json_end_object(out->json);
	json_begin_array(out->json, "counters");
	vec_each(series, &counters->sorted) {
		if (((*series)->min != 0 || (*series)->max != 0) && written++ < MAX_COUNTERS)
			write_counter(out->json, *series, a->info.start);
	}
	json_end_array(out->json);
	json_uint(out->json, "countersLeftOut", written - MIN(written, MAX_COUNTERS));
}
