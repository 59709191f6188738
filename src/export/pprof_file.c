/* One view as a pprof file. A stack may come more than once, so it is written in batches. */
#include "export/export.h"
#include "export/pprof.h"

#define BATCH_BYTES (48 * MIB)
#define ENTRY_OVERHEAD 96

struct sum {
	uint64_t count, weight;
};

struct key {
	const struct thread *thread;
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
	static const char *const units[] = {
		[UNIT_TIME] = "nanoseconds", [UNIT_BYTES] = "bytes", [UNIT_COUNT] = "count"
	};
	static const char *const types[] = { "cpu",	   "wall",  "off_cpu", "alloc_space",
					     "exceptions", "delay", "events" };
	enum view view = report->options->view;
	const struct pprof_type type = { types[view], units[view_info(view)->unit] };
	struct profile *s = report->state;

	if (!s->pprof.stream)
		pprof_begin(&s->pprof, &(struct pprof_header){
					       { "samples", "count" }, type, .period_type = type });
	map_each(const struct sum, sum, &s->sums) {
		const struct key *key = map_key(sum);
		pprof_add(&s->pprof,
			  (struct stack){ key->frames, (map_key_len(sum) - sizeof(*key)) /
							       sizeof(*key->frames) },
			  sum->count, sum->weight,
			  key->thread && *key->thread->name ? key->thread->name : NULL);
		if (s->pprof.file.len)
			write_out(report, &s->pprof.file);
	}
	map_clear(&s->sums);
	s->bytes = 0;
}

static void observe(struct report *report, const struct sample *sample)
{
	struct profile *s = report->state;
	bool added;

	s->key.len = 0;
	buf_bytes(&s->key, &sample->thread, sizeof(struct key));
	buf_bytes(&s->key, sample->stack.frames,
		  sample->stack.depth * sizeof(*sample->stack.frames));
	struct sum *sum = map_intern(&s->sums, s->key.at, s->key.len, sizeof(*sum), &added);
	sum->count++;
	sum->weight += sample->weight;
	s->bytes += added ? s->key.len + ENTRY_OVERHEAD : 0;
	if (s->bytes > BATCH_BYTES)
		write_batch(report);
}

static struct error *finish(struct report *report)
{
	const struct profile *s = report->state;

	if (!s->pprof.samples && !s->bytes)
		report->missing = explain_empty_view(report->analysis, report->options->view);
	return NULL;
}

static void print(struct report *report)
{
	const struct analysis *a = report->analysis;
	struct profile *s = report->state;

	write_batch(report);
	pprof_end(&s->pprof, a->info.start_utc + a->from - a->info.start, analysis_duration(a));
	write_out(report, &s->pprof.file);
}

static void deinit(struct report *report)
{
	struct profile *s = report->state;

	if (s->pprof.stream)
		pprof_end(&s->pprof, 0, 0);
	vec_free(&s->pprof.file);
	map_clear(&s->sums);
	vec_free(&s->key);
}

const struct report_kind pprof_export = {
	"pprof", sizeof(struct profile), 0, false, observe, finish, print, .deinit = deinit
};
