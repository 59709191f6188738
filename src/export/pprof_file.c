/* One view as a pprof file. pprof lets a stack repeat, so samples are added up in batches. */
#include "export/export.h"
#include "export/pprof.h"
#include "report/self_check.h"

#define BATCH_BYTES (48 * MIB)
#define ENTRY_OVERHEAD 96

struct sum {
	uint64_t count, weight;
};

struct key {
	const struct thread *thread;
	const struct route *route;
	const struct location *frames[];
};

struct profile {
	struct pprof pprof;
	struct map sums; /* by `struct key` */
	size_t bytes;
	struct buf key;
};

static void write_out(struct report *report, struct buf *file)
{
	fwrite(file->at, 1, file->len, report->out);
	file->len = 0;
}

static void write_batch(struct report *report)
{
	const struct pprof_type type = pprof_type_of(report->options->view);
	struct profile *profile = report->state;

	if (!profile->pprof.stream)
		pprof_begin(&profile->pprof,
			    &(struct pprof_header){ .count = { "samples", "count" },
						    .weight = type,
						    .period_type = type,
						    .comment = report->remark });
	map_each(const struct sum, sum, &profile->sums) {
		const struct key *key = map_key(sum);
		pprof_add(&profile->pprof,
			  (struct stack){ key->frames, (map_key_len(sum) - sizeof(*key)) /
							       sizeof(*key->frames) },
			  sum->count, sum->weight,
			  key->thread && *key->thread->name ? key->thread->name : NULL,
			  key->route ? key->route->name : NULL);
		if (profile->pprof.file.len)
			write_out(report, &profile->pprof.file);
	}
	map_clear(&profile->sums);
	profile->bytes = 0;
}

static void on_sample(struct report *report, const struct sample *sample)
{
	struct profile *profile = report->state;
	bool added;

	profile->key.len = 0;
	/* A request has no one thread. */
	const struct key key = { sample->view == VIEW_ASYNC ? NULL : sample->thread,
				 sample->request ? sample->request->route : NULL };
	buf_bytes(&profile->key, &key, sizeof(key));
	for (uint32_t i = 0; i < sample->stack.depth; i++)
		buf_u64(&profile->key,
			(uintptr_t)(!report->options->without_lines ?
					    location_by_line(sample->stack.frames[i]) :
					    &stack_function(sample->stack, i)->anywhere));
	struct sum *sum =
		map_intern(&profile->sums, profile->key.at, profile->key.len, sizeof(*sum), &added);
	sum->count += sample->objects ?: 1;
	sum->weight += sample->weight;
	profile->bytes += added ? profile->key.len + ENTRY_OVERHEAD : 0;
	if (profile->bytes > BATCH_BYTES)
		write_batch(report);
}

static struct error *finish(struct report *report)
{
	const struct profile *profile = report->state;

	report->remark = self_check_remark(report->analysis, report->options->view) ?:
				 report->options->view >= VIEW_HEAP ?
				 explain_view_limits(report->analysis, report->options->view) :
				 NULL;
	if (!profile->pprof.samples && !profile->bytes)
		report->missing = explain_empty_view(report->analysis, report->options->view);
	return NULL;
}

static void print(struct report *report)
{
	const struct analysis *a = report->analysis;
	struct profile *profile = report->state;

	write_batch(report);
	pprof_end(&profile->pprof, a->info.start_utc + a->from - a->info.start,
		  analysis_duration(a));
	write_out(report, &profile->pprof.file);
}

static void deinit(struct report *report)
{
	struct profile *profile = report->state;

	if (profile->pprof.stream)
		pprof_end(&profile->pprof, 0, 0);
	vec_free(&profile->pprof.file);
	map_clear(&profile->sums);
	vec_free(&profile->key);
}

const struct report_kind pprof_export = {
	.name = "pprof",
	.state_size = sizeof(struct profile),
	.on_sample = on_sample,
	.finish = finish,
	.print = print,
	.deinit = deinit,
};
