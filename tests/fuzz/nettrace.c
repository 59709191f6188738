/* A trace of any version, through the loader and into one of the reports. */
#include "cli/job.h"
#include "export/export.h"
#include "fuzz.h"
#include "load/load.h"
#include "nettrace/writer.h"

static void rewrite(const char *path, struct output *output)
{
	struct sink *writer = nettrace_writer_new(output, true);
	struct tables tables;
	bool cut;

	tables_init(&tables);
	error_free(load_trace(&(struct load_params){ .path = path,
						     .tables = &tables,
						     .symbol_directories = &(directory_list){ 0 },
						     .sink = writer },
			      &cut));
	nettrace_writer_free(writer);
	tables_deinit(&tables);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct report_kind *const kinds[] = {
		&summary_report,     &script_export,
		&script_json_export, &chromium_export,
		&pprof_export,	     &threads_report,
		&gc_report,	     &jit_report,
		&page_report,	     NULL,
	};
	const struct report_kind *kind = kinds[size % ARRAY_SIZE(kinds)];
	auto_free char *path = path_with(data, size);
	struct output output;

	error_free(output_open(&output, "/dev/null", false));
	if (kind)
		error_free(job_export(&(struct job_request){ .kind = kind }, path, &output));
	else
		rewrite(path, &output);
	error_free(output_close(&output));
	return 0;
}
