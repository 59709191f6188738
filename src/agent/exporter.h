/* exporter.h - hand one profile to Pyroscope, to Parca or to a directory, and judge the outcome. */
#pragma once

#include "agent/http.h"
#include "agent/upload.h"

enum exporter_kind { EXPORTER_PYROSCOPE, EXPORTER_PARCA, EXPORTER_DIRECTORY };

/* Set the members up to the blank line, and zero the rest. */
struct exporter {
	enum exporter_kind kind;
	const char *place; /* a URL or a directory */
	const char *tenant, *ca_file;
	const char *scheme;	 /* "Basic", "Bearer" or NULL */
	const char *secret_file; /* read anew for each request, as tokens are rotated */
	const char *secret;	 /* if there is no file */
	uint64_t keep;		 /* files in the directory; 0 for all */

	struct http *http;
	char *url;
	uint8_t run_id[8];
	VEC(char *) written;
};

struct outcome {
	struct error *failure; /* NULL if it was delivered. It quotes no credentials. */
	bool is_final;	       /* the same profile would fail again */
	uint64_t retry_after;
};

/* Checks what can be checked without a request. Call exporter_close() even if this fails. */
struct error *exporter_open(struct exporter *exporter);
struct outcome exporter_deliver(struct exporter *exporter, struct upload *upload,
				const _Atomic uint64_t *give_up_at);
void exporter_close(struct exporter *exporter);
