#include "cli/destination.h"

#include "export/export.h"
#include "nettrace/writer.h"

struct error *destination_open(struct destination *d, const char *path,
			       const struct report_kind *format, bool sample_profiler,
			       struct tables *tables)
{
	*d = (struct destination){ .path = path, .request = { format, .options.live = true } };
	TRY(output_open(&d->output, path, format != &script_export));
	if (format)
		job_init(&d->job, &d->request, tables, &d->output);
	d->sink = format ? &d->job.analysis.sink : nettrace_writer_new(&d->output, sample_profiler);
	return NULL;
}

uint64_t destination_size(const struct destination *d)
{
	return d->output.size;
}

struct error *destination_finish(struct destination *d, struct error *err)
{
	err = err ?: d->job.kind ? job_finish(&d->job) : nettrace_writer_finish(d->sink);
	if (err && d->output.size && d->output.regular)
		warn("%s holds the first %s of the recording.", d->path,
		     format_size(d->output.size).text);
	return error_first(err, output_close(&d->output));
}

void destination_print_result(const struct destination *d)
{
	if (d->job.report.remark)
		say("%s", d->job.report.remark);
	if (strcmp(d->path, "-") != 0)
		say("Wrote %s (%s).%s%s", d->path, format_size(d->output.size).text,
		    d->job.kind ? "" : " To read it: dntrace report ", d->job.kind ? "" : d->path);
}

void destination_close(struct destination *d)
{
	if (d->job.kind)
		job_deinit(&d->job);
	else
		nettrace_writer_free(d->sink);
}
