#include "agent/aggregator.h"

#include <malloc.h>
#include <sys/utsname.h>

#include "analysis/call_tree.h"
#include "analysis/self_check.h"
#include "base/clock.h"
#include "export/otlp.h"
#include "export/pprof.h"
#include "report/overview.h"
#include "report/request_notes.h"

/* How far the table of functions may grow beyond twice what the first interval needed. */
#define OLD_NAMES (32 * MIB)

/* Pyroscope's defaults are 16,000 samples, 1,000 frames, and bursts of 2 MB before compression. */
#define MAX_SAMPLES 15000
#define MAX_DEPTH 1000
#define MAX_BYTES (1500 * KIB)

struct kind {
	enum view view;
	const char *kind, *name; /* as in `struct upload` */
	struct pprof_type count, weight, period_type;
};

static const struct kind kinds[] = {
	{ .view = VIEW_CPU,
	  .kind = "cpu",
	  .name = "process_cpu",
	  .count = { "samples", "count" },
	  .weight = { "cpu", "nanoseconds" },
	  .period_type = { "cpu", "nanoseconds" } },
	{ .view = VIEW_BLOCKED,
	  .kind = "off-cpu",
	  .name = "off_cpu",
	  .weight = { "off_cpu", "nanoseconds" },
	  .period_type = { "", "" } },
	{ .view = VIEW_LOCKS,
	  .kind = "locks",
	  .name = "mutex",
	  .count = { "contentions", "count" },
	  .weight = { "delay", "nanoseconds" },
	  .period_type = { "contentions", "count" } },
	{ .view = VIEW_EXCEPTIONS,
	  .kind = "exceptions",
	  .name = "exceptions",
	  .weight = { "exceptions", "count" },
	  .period_type = { "exceptions", "count" } },
	{ .view = VIEW_ALLOC,
	  .kind = "alloc",
	  .name = "memory",
	  .weight = { "alloc_space", "bytes" },
	  .period_type = { "space", "bytes" } },
	{ .view = VIEW_LIVE_HEAP,
	  .kind = "inuse",
	  .name = "memory",
	  .weight = { "inuse_space", "bytes" },
	  .period_type = { "space", "bytes" } },
	{ .view = VIEW_ASYNC,
	  .kind = "requests",
	  .name = "requests",
	  .weight = { "request_wall", "nanoseconds" },
	  .period_type = { "request_wall", "nanoseconds" } },
};

static const struct kind off_cpu_for_parca = { .view = VIEW_BLOCKED,
					       .kind = "off-cpu",
					       .name = "parca_agent",
					       .weight = { "wallclock", "nanoseconds" },
					       .period_type = { "samples", "count" } };

/* The samples of one process and route in the present interval, for each of `kinds`. */
struct process_profile {
	const struct process *process;
	const struct route *route; /* NULL for the samples outside requests */
	struct call_tree trees[ARRAY_SIZE(kinds)];
	VEC(uint64_t) counts[ARRAY_SIZE(kinds)]; /* how many samples each tree node has */
};

/* The processes that have the same labels, and so share their profiles. */
struct group {
	label_list labels;
	struct interval_totals pauses;
	VEC(const struct process_profile *) profiles;
};

static void add_sample(struct aggregator *aggregator, const struct process *process,
		       const struct sample *sample)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (kinds[i].view != sample->view)
			continue;
		const void *key[] = { process, sample->request ? sample->request->route : NULL };
		struct process_profile *profile =
			map_intern(&aggregator->profiles, key, sizeof(key), sizeof(*profile), NULL);
		profile->process = key[0];
		profile->route = key[1];
		profile->trees[i].rare = aggregator->tables->frames.rare->function;
		profile->trees[i].by_line = true;
		uint32_t node = call_tree_add(&profile->trees[i], sample->stack, sample->weight);
		++*vec_slot(&profile->counts[i], node);
	}
}

static void on_sample(void *context, const struct sample *sample)
{
	if (sample->thread)
		add_sample(context, sample->thread->process, sample);
}

/* Adds each process's CPU time that has no samples to its profile, as a stack of its own. */
static void add_unexplained(struct aggregator *aggregator)
{
	const struct location *frame =
		frames_marker(&aggregator->tables->frames, UNEXPLAINED_FRAME);

	model_each_described(process, &aggregator->analysis.model) {
		struct sample sample = { .view = VIEW_CPU,
					 .stack = { &frame, 1 },
					 .weight = self_check_unexplained_cpu(&aggregator->analysis,
									      process) };
		if (sample.weight)
			add_sample(aggregator, process, &sample);
	}
}

static void on_request(void *context, const struct request *request,
		       const struct critical_path *path)
{
	struct aggregator *aggregator = context;
	struct buf *spans = vec_slot(&aggregator->spans, request->process->index);

	if (!request_deserves_spans(request, aggregator->slower_than))
		return;
	if (spans->len < MAX_BYTES)
		otlp_add_request(spans, &aggregator->analysis.info, request, path);
	else
		aggregator->requests_without_spans++;
}

static struct error *open_interval(struct chunker *chunker, struct sink **ret)
{
	struct aggregator *aggregator = container_of(chunker, struct aggregator, chunker);
	struct analysis_config config = { .tables = aggregator->tables,
					  .on_sample = on_sample,
					  .context = aggregator };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		config.views |= 1U << kinds[i].view;
	config.on_request = aggregator->uploads->exporter->otlp_spans.url ? on_request : NULL;
	analysis_init(&aggregator->analysis, &config);
	aggregator->is_open = true;
	*ret = &aggregator->analysis.sink;
	return NULL;
}

static void label_process(const struct aggregator *aggregator, const struct process *process,
			  label_list *labels)
{
	size_t most = MAX_LABELS - aggregator->labels->len;
	struct utsname system;

	uname(&system);
	labels_set(labels, "host", system.nodename);
	labels_of_process(labels, process, most);
	if (*labels_get(labels, "pod") && labels->len < most)
		labels_set(labels, "node", aggregator->node);
	vec_each(label, aggregator->labels)
		labels_set(labels, label->name, label->value);
}

/* A profile under construction, in the format that the server takes. */
struct draft {
	const struct group *group;
	const struct kind *kind;
	struct pprof_header header;
	unsigned number; /* of the parts that have been sent */
	bool is_otlp;
	struct pprof pprof;
	struct otlp_profiles otlp;
};

static struct upload *new_upload(struct aggregator *aggregator, const label_list *labels)
{
	struct upload *upload = xmalloc(sizeof(*upload));

	*upload = (struct upload){ .start_utc = aggregator->chunker.chunk.start_utc,
				   .serial = ++aggregator->serial };
	vec_each(label, labels)
		labels_set(&upload->labels, label->name, label->value);
	return upload;
}

static void send_draft(struct aggregator *aggregator, struct draft *d)
{
	if (!d->pprof.samples && !d->otlp.sample_count)
		return;
	struct upload *upload = new_upload(aggregator, &d->group->labels);
	/* A server treats two profiles with the same labels and time as duplicates. */
	uint64_t start = upload->start_utc + d->number++ * MILLISECOND,
		 duration = MAX(analysis_duration(&aggregator->analysis), 1);
	if (d->is_otlp)
		otlp_end_profile(&d->otlp, &upload->labels, &d->header, start, duration);
	else
		pprof_end(&d->pprof, start, duration);
	d->pprof.samples = 0;
	upload->name = d->kind->name;
	upload->kind = d->kind->kind;
	upload->profile = d->is_otlp ? otlp_profiles_finish(&d->otlp) : d->pprof.file;
	upload->profile.at =
		xrealloc(upload->profile.at, upload->profile.cap = upload->profile.len);
	upload_queue_add(aggregator->uploads, upload);
}

/* Returns true if the draft is now as large as a server takes. */
static bool add_to_draft(struct draft *d, struct stack stack, uint64_t count, uint64_t weight,
			 const char *route)
{
	if (d->is_otlp) {
		otlp_add_sample(&d->otlp, stack, weight, NULL, route);
		return d->otlp.sample_count >= MAX_SAMPLES || d->otlp.dictionary.len >= MAX_BYTES;
	}
	if (!d->pprof.samples)
		pprof_begin(&d->pprof, &d->header);
	pprof_add(&d->pprof, stack, count, weight, NULL, route);
	return d->pprof.samples >= MAX_SAMPLES || pprof_size(&d->pprof) >= MAX_BYTES;
}

static void send_spans(struct aggregator *aggregator)
{
	vec_each(spans, &aggregator->spans) {
		__attribute__((cleanup(labels_free))) label_list labels = { 0 };
		if (!spans->len)
			continue;
		label_process(aggregator,
			      aggregator->analysis.model.processes.at[spans - aggregator->spans.at],
			      &labels);
		struct upload *upload = new_upload(aggregator, &labels);
		upload->name = upload->kind = "spans";
		upload->has_spans = true;
		otlp_end_spans(&upload->profile, &labels, spans);
		upload_queue_add(aggregator->uploads, upload);
	}
}

static void send_kind(struct aggregator *aggregator, const struct group *group, size_t index,
		      const char *comment)
{
	const struct kind *kind =
		kinds[index].view == VIEW_BLOCKED &&
				aggregator->uploads->exporter->kind == EXPORTER_PARCA ?
			&off_cpu_for_parca :
			&kinds[index];
	struct pprof_header header = { .count = kind->count,
				       .weight = kind->weight,
				       .period_type = kind->period_type,
				       .period = kind->view == VIEW_CPU ?
							 aggregator->sample_period :
							 1,
				       .comment = comment };
	auto_vec location_list stack = { 0 };
	struct draft draft = { group, kind, header,
			       .is_otlp = aggregator->uploads->exporter->kind == EXPORTER_OTLP };

	vec_each(profile, &group->profiles) {
		const struct call_tree *tree = &(*profile)->trees[index];
		for (uint32_t node = 0; node < (*profile)->counts[index].len; node++) {
			uint64_t count = (*profile)->counts[index].at[node];
			if (!count)
				continue;
			call_tree_stack(tree, node, &stack);
			/*
			 * Cut the root end of a deep stack, because the server would cut off the
			 * leaf.
			 */
			if (stack.len > MAX_DEPTH)
				stack.at[(stack.len = MAX_DEPTH) - 1] =
					aggregator->tables->frames.cut;
			if (add_to_draft(&draft, stack_of(&stack), count, tree->nodes.at[node].self,
					 (*profile)->route ? (*profile)->route->name : NULL))
				send_draft(aggregator, &draft);
		}
	}
	send_draft(aggregator, &draft);
}

static void discard_interval(struct aggregator *aggregator)
{
	map_each(struct process_profile, profile, &aggregator->profiles) {
		for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
			call_tree_deinit(&profile->trees[i]);
			vec_free(&profile->counts[i]);
		}
	}
	vec_each(spans, &aggregator->spans)
		vec_free(spans);
	vec_free(&aggregator->spans);
	map_clear(&aggregator->profiles);
	analysis_deinit(&aggregator->analysis);
	aggregator->is_open = false;
}

static void group_profiles(struct aggregator *aggregator, struct map *groups)
{
	map_each(const struct process_profile, profile, &aggregator->profiles) {
		const struct process *process = profile->process;
		label_list labels = { 0 };
		if (!process->name || (!process->runtime_version && !aggregator->takes_any_process))
			continue;
		label_process(aggregator, process, &labels);
		auto_free char *key = labels_text(&labels);
		struct group *group = map_intern_text(groups, key, sizeof(*group));
		labels_free(&group->labels);
		group->labels = labels;
		vec_push(&group->profiles, profile);
		/* A process has a profile for each route, and its pauses count once. */
		struct interval_totals *pauses =
			vec_slot(&aggregator->analysis.pause_totals_by_process, process->index);
		interval_totals_merge(&group->pauses, pauses);
		*pauses = (struct interval_totals){ 0 };
	}
}

static char *make_comment(const struct group *group, const char *warning)
{
	struct buf text = { 0 };

	buf_text(&text, map_key(group));
	if (group->pauses.count || group->pauses.unknown)
		interval_totals_put(&text, " GC pauses", &group->pauses);
	if (warning)
		buf_printf(&text, " %s", warning);
	return buf_string(&text);
}

static void check_names(struct aggregator *aggregator)
{
	const struct frames *frames = &aggregator->tables->frames;

	aggregator->first_names = aggregator->first_names ?: frames->bytes;
	aggregator->has_old_names = frames->bytes >= 2 * aggregator->first_names + OLD_NAMES;
	if (!frames->was_full)
		return;
	auto_free char *full =
		xasprintf("The names of functions have reached their limit of %zu MiB, so new "
			  "functions have no names. Restart the agent to name them.",
			  frames->limit / MIB);
	aggregator->warn(full);
}

static void warn_of_requests(const struct aggregator *aggregator)
{
	auto_free char *notes = request_notes_on_coverage(&aggregator->analysis);

	for (char *rest = notes, *line; (line = text_next_item(&rest, "\n"));)
		aggregator->warn(line);
}

static void count_interval(struct aggregator *aggregator)
{
	uint64_t processes = 0;

	model_each_described(process, &aggregator->analysis.model)
		processes += process->runtime_version && !process->ended;
	aggregator->processes = processes;
	aggregator->lost_events += aggregator->analysis.stats.lost_total;
	aggregator->closed_at = clock_now();
	if (aggregator->requests_without_spans > aggregator->reported_without_spans)
		aggregator->warn("More requests are slow or have failed than there is room for, so "
				 "some have no spans. Raise --slower-than.");
	aggregator->reported_without_spans = aggregator->requests_without_spans;
}

static struct error *close_interval(struct chunker *chunker)
{
	struct aggregator *aggregator = container_of(chunker, struct aggregator, chunker);
	auto_map struct map groups = { 0 };

	analysis_finish(&aggregator->analysis);
	auto_free char *warning = overview_warning(&aggregator->analysis.stats);
	if (warning)
		aggregator->warn(warning);
	warn_of_requests(aggregator);
	check_names(aggregator);
	add_unexplained(aggregator);
	const struct exporter *exporter = aggregator->uploads->exporter;
	if (exporter->kind != EXPORTER_OTLP || exporter->otlp_profiles.url)
		group_profiles(aggregator, &groups);
	send_spans(aggregator);
	count_interval(aggregator);
	map_each(struct group, group, &groups) {
		auto_free char *comment = make_comment(group, warning);
		for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
			send_kind(aggregator, group, i, comment);
		labels_free(&group->labels);
		vec_free(&group->profiles);
	}
	discard_interval(aggregator);
	/* Return freed memory, so that one busy interval does not set our size for good. */
	malloc_trim(0);
	return NULL;
}

static bool is_due(struct chunker *chunker, uint64_t time)
{
	return time - chunker->chunk.start >=
	       container_of(chunker, struct aggregator, chunker)->interval;
}

void aggregator_init(struct aggregator *aggregator)
{
	static const struct chunker_ops ops = { open_interval, close_interval, is_due };

	aggregator->first_names = 0;
	aggregator->has_old_names = false;
	chunker_init(&aggregator->chunker, &ops, &aggregator->tables->frames, NULL);
}

void aggregator_deinit(struct aggregator *aggregator)
{
	if (aggregator->is_open)
		discard_interval(aggregator);
	chunker_deinit(&aggregator->chunker);
}
