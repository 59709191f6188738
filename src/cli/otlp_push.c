#include "cli/otlp_push.h"

#include <signal.h>

#include "agent/upload_queue.h"
#include "base/file.h"
#include "cli/cli.h"
#include "cli/recording.h"
#include "export/export.h"

#define PATIENCE (60 * SECOND)

struct error *parse_slower_than(const struct arguments *arguments, uint64_t *ret)
{
	*ret = SECOND;
	return arguments_get(arguments, "slower-than") ?
		       duration_parse(arguments_get(arguments, "slower-than"), ret) :
		       NULL;
}

/* Leaves `body` empty if the trace has nothing for this signal. */
static struct error *encode(struct job_request *request, const char *path,
			    const struct report_kind *kind, struct buf *body)
{
	struct output output;

	request->kind = kind;
	request->may_be_empty = true;
	TRY(output_open_memory(&output));
	struct error *err = job_export(request, path, &output);
	fflush(output_stream(&output));
	if (!err && output.size &&
	    !file_read_at(output.fd, buf_extend(body, output.size), output.size, 0))
		err = error_new("cannot read the request back from memory");
	return error_first(err, output_close(&output));
}

static struct error *queue_signal(struct upload_queue *uploads, struct job_request *request,
				  const char *path, bool has_spans)
{
	struct upload *upload = xmalloc(sizeof(*upload));

	*upload =
		(struct upload){ .kind = has_spans ? "spans" : "profiles", .has_spans = has_spans };
	struct error *err =
		encode(request, path, has_spans ? &otlp_spans_export : &otlp_profiles_export,
		       &upload->profile);
	if (!err && upload->profile.len)
		upload_queue_add(uploads, upload);
	else
		upload_free(upload);
	return err;
}

static struct error *push(struct exporter *exporter, struct job_request *request, const char *path)
{
	struct upload_queue uploads = {
		.exporter = exporter, .limit = SIZE_MAX, .info = print_info, .warn = print_notice
	};
	uint64_t dropped = 0;

	if (strcmp(path, "-") == 0)
		return error_with(STATUS_ARGUMENT,
				  "--otlp reads the trace twice, so it needs a file");
	TRY(exporter_open(exporter));
	signal(SIGPIPE, SIG_IGN);
	TRY(upload_queue_start(&uploads));
	struct error *err =
		exporter->otlp_profiles.url ? queue_signal(&uploads, request, path, false) : NULL;
	err = err ?: exporter->otlp_spans.url ? queue_signal(&uploads, request, path, true) : NULL;
	upload_queue_finish(&uploads, PATIENCE);
	TRY(err);
	for (enum drop_cause cause = 0; cause < DROP_CAUSES; cause++)
		dropped += uploads.dropped[cause];
	if (dropped)
		return error_with(STATUS_TRACING, "%lu of %s to %s did not arrive whole", dropped,
				  format_counted(dropped + uploads.delivered, "request").text,
				  exporter->destination);
	if (!uploads.delivered)
		return error_with(STATUS_ARGUMENT, "there is nothing to send");
	say("Sent %s to %s.", format_counted(uploads.delivered, "export request").text,
	    exporter->destination);
	return NULL;
}

struct error *otlp_push(struct job_request *request, const char *path, const char *url)
{
	struct exporter exporter = { .kind = EXPORTER_OTLP, .destination = url };

	if (!url && !otlp_is_configured())
		return error_with(STATUS_ARGUMENT,
				  "give --otlp URL, or set OTEL_EXPORTER_OTLP_ENDPOINT");
	struct error *err = push(&exporter, request, path);
	exporter_close(&exporter);
	return err;
}
