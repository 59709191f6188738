/* upload.h - one profile, or one batch of spans, that is waiting to be sent. */
#pragma once

#include "base/buf.h"
#include "export/labels.h"

struct upload {
	struct upload *next;
	const char *name; /* the server's name for this kind of profile */
	const char *kind; /* our name for this kind of profile */
	bool has_spans;
	label_list labels;
	uint64_t start_utc;
	uint64_t serial;    /* unique among the uploads of this run */
	struct buf profile; /* a gzipped pprof, or the body of an OTLP request */
	char *series; /* Uploads with the same one are delivered in order. upload_queue.c sets it.
		       */
	unsigned server_errors; /* exporter.c counts here the responses with status 500. */
};

static inline void upload_free(struct upload *upload)
{
	labels_free(&upload->labels);
	vec_free(&upload->profile);
	free(upload->series);
	free(upload);
}
