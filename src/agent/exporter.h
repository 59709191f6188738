/* exporter.h - send one profile to Pyroscope, to Parca, over OTLP or to a directory. */
#pragma once

#include "agent/otlp_client.h"
#include "agent/upload.h"
#include "base/http.h"

enum exporter_kind { EXPORTER_PYROSCOPE, EXPORTER_PARCA, EXPORTER_DIRECTORY, EXPORTER_OTLP };

/*
 * The caller sets `kind`, `destination`, `tenant`, `ca_file`, `scheme`, `secret_file`, `secret` and
 * `keep` before exporter_open(). The other members start as zero.
 */
struct exporter {
	enum exporter_kind kind;
	const char
		*destination; /* a URL or a directory; for OTLP, NULL stands for the variables' */
	const char *tenant, *ca_file;
	const char *scheme;	 /* "Basic", "Bearer" or NULL */
	const char *secret_file; /* read anew for each request, as tokens are rotated */
	const char *secret;	 /* the credentials, if `secret_file` is NULL */
	uint64_t keep;		 /* how many files to keep in the directory; 0 for all */

	struct http *http;
	char *url;
	struct otlp_endpoint otlp_profiles, otlp_spans;
	uint8_t run_id[8];
	VEC(char *) written;
};

/*
 * Prepares the exporter, and checks its settings without sending a request. Call exporter_close()
 * even if this fails.
 */
struct error *exporter_open(struct exporter *exporter);
struct outcome exporter_deliver(struct exporter *exporter, struct upload *upload,
				const _Atomic uint64_t *give_up_at);
void exporter_close(struct exporter *exporter);
