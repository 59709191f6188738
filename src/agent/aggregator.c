#include "agent/aggregator.h"

#include <malloc.h>
#include <sys/utsname.h>

#include "analysis/call_tree.h"
#include "base/clock.h"
#include "export/pprof.h"
#include "report/overview.h"

/* Pyroscope's defaults are 16,000 samples, 1,000 frames, and bursts of 2 MB before compression. */
#define MAX_SAMPLES 15000
#define MAX_DEPTH 1000
#define MAX_BYTES (1500 * KIB)

static const struct kind {
	enum view view;
	const char *kind, *name;
	struct pprof_type count, weight, period_type;
} kinds[] = {
	{ VIEW_CPU, "cpu", "process_cpu", { "samples", "count" }, { "cpu", "nanoseconds" }, { "cpu", "nanoseconds" } },
	{ VIEW_BLOCKED, "off-cpu", "off_cpu", { 0 }, { "off_cpu", "nanoseconds" }, { "", "" } },
	{ VIEW_LOCKS, "locks", "mutex", { "contentions", "count" }, { "delay", "nanoseconds" }, { "contentions", "count" } },
	{ VIEW_EXCEPTIONS, "exceptions", "exceptions", { 0 }, { "exceptions", "count" }, { "exceptions", "count" } },
	{ VIEW_ALLOC, "alloc", "memory", { 0 }, { "alloc_space", "bytes" }, { "space", "bytes" } },
}, off_cpu_for_parca = { VIEW_BLOCKED, "off-cpu", "parca_agent", { 0 }, { "wallclock", "nanoseconds" }, { "samples", "count" } };

/* What one process has given in this interval. */
struct crop {
	struct call_tree trees[ARRAY_SIZE(kinds)];
	VEC(uint64_t) counts[ARRAY_SIZE(kinds)]; /* by node */
};

struct group {
	label_list labels;
	VEC(const struct crop *) crops;
};

static void observe(void *context, const struct observation *o)
{
	struct harvest *h = context;

	for (size_t i = 0; o->thread && i < ARRAY_SIZE(kinds); i++) {
		if (kinds[i].view != o->view)
			continue;
		struct crop *crop = map_intern_id(&h->crops, o->thread->pid, sizeof(*crop));
		crop->trees[i].rare = h->tables->frames.rare;
		uint32_t node = call_tree_add(&crop->trees[i], o->stack, o->weight);
		++*vec_slot(&crop->counts[i], node);
	}
}

static struct error *open_interval(struct series *series, struct sink **ret)
{
	struct harvest *h = container_of(series, struct harvest, series);
	struct analysis_config config = { h->tables, .observe = observe, .context = h };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		config.views |= 1U << kinds[i].view;
	analysis_init(&h->analysis, &config);
	h->is_open = true;
	*ret = &h->analysis.sink;
	return NULL;
}

static void label_process(const struct harvest *h, const struct process_info *process,
			  label_list *labels)
{
	const char *names[] = { process->service, process->entry_assembly, process->name,
				"unknown" };
	const char *const *service = names;
	struct utsname system;

	while (!*service || !**service)
		service++;
	uname(&system);
	labels_set(labels, "service_name", *service);
	labels_set(labels, "host", system.nodename);
	labels_set(labels, "container", process->container);
	labels_set(labels, "runtime_version", process->runtime_version);
	vec_each(label, h->labels)
		labels_set(labels, label->name, label->value);
}

static void send_part(struct harvest *h, const struct group *group, const struct kind *kind,
		      struct pprof *pprof, unsigned number)
{
	struct parcel *parcel = xmalloc(sizeof(*parcel));

	*parcel = (struct parcel){ NULL, kind->name, kind->kind,
				   .start_utc = h->series.part.start_utc, .serial = ++h->serial };
	vec_each(label, &group->labels)
		labels_set(&parcel->labels, label->name, label->value);
	/* A server takes two profiles of one series and time for copies of each other. */
	pprof_end(pprof, parcel->start_utc + number * MILLISECOND,
		  MAX(analysis_duration(&h->analysis), 1));
	pprof->samples = 0;
	parcel->profile = pprof->file;
	parcel->profile.at =
		xrealloc(parcel->profile.at, parcel->profile.cap = parcel->profile.len);
	outbox_add(h->outbox, parcel);
}

static void send_kind(struct harvest *h, const struct group *group, size_t index,
		      const char *comment)
{
	const struct kind *kind =
		kinds[index].view == VIEW_BLOCKED && h->outbox->backend->kind == BACKEND_PARCA ?
			&off_cpu_for_parca :
			&kinds[index];
	struct pprof_header header = { kind->count, kind->weight, kind->period_type,
				       kind->view == VIEW_CPU ? h->sample_period : 1, comment };
	auto_vec frame_list stack = { 0 };
	struct pprof pprof = { 0 };
	unsigned parts = 0;

	vec_each(crop, &group->crops) {
		const struct call_tree *tree = &(*crop)->trees[index];
		for (uint32_t node = 0; node < (*crop)->counts[index].len; node++) {
			uint64_t count = (*crop)->counts[index].at[node];
			if (!count)
				continue;
			call_tree_stack(tree, node, &stack);
			/* The server would cut off the leaf. */
			if (stack.len > MAX_DEPTH)
				stack.at[(stack.len = MAX_DEPTH) - 1] = h->tables->frames.cut;
			if (!pprof.samples)
				pprof_begin(&pprof, &header);
			pprof_add(&pprof, stack_of(&stack), count, tree->nodes.at[node].self, NULL);
			if (pprof.samples >= MAX_SAMPLES || pprof_size(&pprof) >= MAX_BYTES)
				send_part(h, group, kind, &pprof, parts++);
		}
	}
	if (pprof.samples)
		send_part(h, group, kind, &pprof, parts);
}

static void discard_interval(struct harvest *h)
{
	map_each(struct crop, crop, &h->crops) {
		for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
			call_tree_deinit(&crop->trees[i]);
			vec_free(&crop->counts[i]);
		}
	}
	map_clear(&h->crops);
	analysis_deinit(&h->analysis);
	h->is_open = false;
}

static void group_crops(const struct harvest *h, struct map *groups)
{
	map_each(const struct crop, crop, &h->crops) {
		const struct process_info *process =
			map_find_id(&h->analysis.inventory.processes, map_key_id(crop));
		label_list labels = { 0 };
		if (!process || (!process->runtime_version && !h->takes_any_process))
			continue;
		label_process(h, process, &labels);
		auto_free char *key = labels_text(&labels);
		struct group *group = map_intern_text(groups, key, sizeof(*group));
		labels_free(&group->labels);
		group->labels = labels;
		vec_push(&group->crops, crop);
	}
}

static struct error *close_interval(struct series *series)
{
	struct harvest *h = container_of(series, struct harvest, series);
	auto_free char *warning = overview_warning(&h->analysis.inventory);
	auto_map struct map groups = { 0 };

	analysis_finish(&h->analysis);
	if (warning)
		h->warn(warning);
	group_crops(h, &groups);
	map_each(struct group, group, &groups) {
		auto_free char *comment = xasprintf("%s%s%s", (const char *)map_key(group),
						    warning ? " " : "", warning ?: "");
		for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
			send_kind(h, group, i, comment);
		labels_free(&group->labels);
		vec_free(&group->crops);
	}
	discard_interval(h);
	malloc_trim(0); /* so that one busy interval does not set our size for good */
	return NULL;
}

static bool is_due(struct series *series, uint64_t time)
{
	return time - series->part.start >= container_of(series, struct harvest, series)->interval;
}

void harvest_init(struct harvest *h)
{
	static const struct series_ops ops = { open_interval, close_interval, is_due };
	series_init(&h->series, &ops, &h->tables->frames);
}

void harvest_deinit(struct harvest *h)
{
	if (h->is_open)
		discard_interval(h);
	series_deinit(&h->series);
}
