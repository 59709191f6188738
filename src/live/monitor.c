#include "live/monitor.h"

#include <string.h>

#include "analysis/display_name.h"
#include "clr/counter_events.h"
#include "model/processes.h"
#include "report/request_notes.h"

#define FIRST_INTERVAL (700 * MILLISECOND)
/* The last interval is left out if it is shorter than this. */
#define SHORTEST_INTERVAL (300 * MILLISECOND)
#define FINDING_LIFE (10 * SECOND)
#define GAUGE_LIFE (3 * SECOND)
#define MAX_METHODS 50

static const struct {
	const char *counter;
	double scale;
} gauge_sources[GAUGES] = {
	[GAUGE_HEAP] = { "gc-heap-size", 1e6 },
	[GAUGE_RESIDENT] = { "working-set", 1e6 },
	[GAUGE_ALLOCATION] = { "alloc-rate", 1 },
	[GAUGE_POOL_THREADS] = { "threadpool-thread-count", 1 },
	[GAUGE_POOL_QUEUE] = { "threadpool-queue-length", 1 },
	[GAUGE_CONTENTIONS] = { "monitor-lock-contention-count", 1 },
	[GAUGE_OPEN_REQUESTS] = { "current-requests", 1 },
};

static void on_sample(void *context, const struct sample *sample)
{
	struct monitor *m = context;

	findings_add(&m->findings, sample);
	if (sample->view == VIEW_CPU)
		top_add(&m->methods, sample->stack, sample->self, sample->weight);
	else if (sample->view == VIEW_LOCKS)
		m->lock_wait_ns += sample->weight;
}

static struct error *on_record(void *context, const struct thread *thread,
			       const struct record *record, const struct request_tag *request)
{
	struct monitor *m = context;

	if (request_decode(&m->decoder, record).kind != COUNTER_EVENT)
		return NULL;
	__attribute__((cleanup(counter_event_deinit))) struct counter_event event;
	counter_event_decode(record, &event);
	for (enum gauge gauge = 0; event.kind && gauge < GAUGES; gauge++) {
		const char *source = request_provider_name(gauge == GAUGE_OPEN_REQUESTS ?
								   PROVIDER_HOSTING :
								   PROVIDER_RUNTIME_COUNTERS);
		if (strcmp(event.name, gauge_sources[gauge].counter) != 0 ||
		    strcmp(event.source, source) != 0)
			continue;
		m->gauges[gauge] = event.value * gauge_sources[gauge].scale;
		m->gauged_at[gauge] = record->time;
	}
	return NULL;
}

static struct error *open_interval(struct chunker *chunker, struct sink **ret)
{
	struct monitor *m = container_of(chunker, struct monitor, chunker);

	analysis_init(&m->analysis, &(struct analysis_config){ .tables = m->tables,
							       .views = FINDING_VIEWS,
							       .wants_paths = true,
							       .on_sample = on_sample,
							       .record = on_record,
							       .context = m });
	m->is_open = true;
	*ret = &m->analysis.sink;
	return NULL;
}

static void discard_interval(struct monitor *m)
{
	analysis_deinit(&m->analysis);
	findings_deinit(&m->findings);
	top_deinit(&m->methods);
	m->findings = (struct findings){ 0 };
	m->methods = (struct top){ 0 };
	m->lock_wait_ns = 0;
	m->is_open = false;
}

static int by_time(const void *a, const void *b)
{
	const struct route_figures *x = a, *y = b;

	return COMPARE(y->ns, x->ns) ?: strcmp(x->name, y->name);
}

static void add_routes(const struct analysis *a, struct figures *f)
{
	auto_free char *notes = request_notes_on_coverage(a);

	vec_each(totals, &a->requests.routes) {
		const struct histogram *durations = &totals->durations;
		if (totals->route && durations->count)
			vec_push(&f->routes,
				 (struct route_figures){
					 xstrdup(totals->route->name), durations->count,
					 totals->errors, histogram_percentile(durations, 50),
					 histogram_percentile(durations, 99), durations->sum });
	}
	vec_sort(&f->routes, by_time);
	f->request_note = *notes ? xstrndup(notes, strcspn(notes, "\n")) : NULL;
}

static void add_methods(struct monitor *m, struct figures *f)
{
	top_sort(&m->methods, false);
	f->cpu_ns = m->methods.total;
	vec_each(row, &m->methods.rows) {
		if (row->exclusive && f->methods.len < MAX_METHODS)
			vec_push(&f->methods,
				 (struct method_figures){ function_label(row->function),
							  display_short_name(row->function),
							  row->exclusive, row->inclusive });
	}
}

static bool has_subject(const struct figures *f, const char *subject)
{
	vec_each(finding, &f->findings) {
		if (strcmp(finding->subject, subject) == 0)
			return true;
	}
	return false;
}

/* A finding stays for a while, so that there is time to read it. */
static void add_findings(struct monitor *m, struct figures *f, uint64_t now)
{
	vec_each(finding, &m->findings.list)
		vec_push(&f->findings,
			 (struct finding_figures){
				 finding->kind, xstrdup(finding->text),
				 xasprintf("%s %u", finding->kind,
					   finding->function ? finding->function->index : 0),
				 now });
	vec_each(finding, &m->recent_findings) {
		if (finding->seen_at + FINDING_LIFE > now && !has_subject(f, finding->subject))
			vec_push(&f->findings, *finding);
		else
			finding_figures_deinit(finding);
	}
	m->recent_findings.len = 0;
	vec_each(finding, &f->findings)
		vec_push(&m->recent_findings,
			 (struct finding_figures){ finding->kind, xstrdup(finding->text),
						   xstrdup(finding->subject), finding->seen_at });
}

/* A wait that began before we attached has no event, and is known only from a scan. */
static uint64_t unreported_wait_time(const struct analysis *a)
{
	uint64_t ns = 0;

	map_each(const struct lock_edge, edge, &a->waits.edges)
		ns += edge->has_event ? 0 : MIN(edge->waited_ns, analysis_duration(a));
	return ns;
}

static struct figures *make_figures(struct monitor *m)
{
	const struct analysis *a = &m->analysis;
	const struct process *process = model_find_process(&a->model, m->pid);
	struct figures *f = xmalloc(sizeof(*f));

	*f = (struct figures){ .pid = m->pid,
			       .title = process && process->runtime_version ?
						xasprintf("Process %u, %s on .NET %s", m->pid,
							  process->entry_assembly,
							  process->runtime_version) :
						xasprintf("Process %u", m->pid),
			       .end_utc = a->info.start_utc + analysis_duration(a),
			       .duration = analysis_duration(a),
			       .pause_ns = a->pause_totals.ns,
			       .exceptions = m->findings.thrown_types.weight,
			       .lock_wait_ns = m->lock_wait_ns + unreported_wait_time(a),
			       .lost = a->stats.lost_total };
	for (int generation = 0; generation < GENERATIONS; generation++)
		f->collections += a->collections[generation];
	vec_each(pause, &a->pauses)
		f->longest_pause = MAX(f->longest_pause, pause->end - pause->start);
	for (enum gauge gauge = 0; gauge < GAUGES; gauge++) {
		f->has_gauge[gauge] =
			m->gauged_at[gauge] && m->gauged_at[gauge] + GAUGE_LIFE > a->last_time;
		f->gauges[gauge] = m->gauges[gauge];
	}
	add_routes(a, f);
	add_methods(m, f);
	add_findings(m, f, a->last_time);
	return f;
}

static struct error *close_interval(struct chunker *chunker)
{
	struct monitor *m = container_of(chunker, struct monitor, chunker);

	analysis_finish(&m->analysis);
	findings_finish(&m->findings, &m->analysis);
	if (analysis_duration(&m->analysis) >= SHORTEST_INTERVAL)
		m->publish(m->context, make_figures(m));
	m->has_published = true;
	discard_interval(m);
	return NULL;
}

static bool is_due(struct chunker *chunker, uint64_t time)
{
	const struct monitor *m = container_of(chunker, struct monitor, chunker);

	return time - chunker->chunk.start >=
	       (m->has_published ? m->interval : MIN(m->interval, FIRST_INTERVAL));
}

void monitor_init(struct monitor *m)
{
	static const struct chunker_ops ops = { open_interval, close_interval, is_due };

	chunker_init(&m->chunker, &ops, &m->tables->frames, NULL);
}

void monitor_deinit(struct monitor *m)
{
	if (m->is_open)
		discard_interval(m);
	chunker_deinit(&m->chunker);
	request_decoder_deinit(&m->decoder);
	vec_each(finding, &m->recent_findings)
		finding_figures_deinit(finding);
	vec_free(&m->recent_findings);
}
