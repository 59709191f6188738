/* otlp_client.h - send export requests over OTLP/HTTP, as the OTEL_EXPORTER_OTLP_* variables say.
 */
#pragma once

#include "agent/outcome.h"
#include "agent/upload.h"
#include "base/http.h"

/* What one signal is sent with. */
struct otlp_endpoint {
	char *url; /* NULL if the signal is not sent */
	VEC(char *) headers;
	const char *ca_file, *certificate_file, *key_file;
	uint64_t timeout;
	bool compresses;
};

/* Whether a variable names an endpoint. */
bool otlp_is_configured(void);

/*
 * Reads the settings of the traces or the profiles. `base_url` and `ca_file` override the
 * variables, unless they are NULL. Call otlp_endpoint_deinit() even if this fails.
 */
struct error *otlp_endpoint_init(struct otlp_endpoint *endpoint, bool for_spans,
				 const char *base_url, const char *ca_file);

/* `more_headers` ends with NULL. */
struct outcome otlp_deliver(struct http *http, const struct otlp_endpoint *endpoint,
			    const struct upload *upload, const char *const *more_headers,
			    const _Atomic uint64_t *give_up_at);

void otlp_endpoint_deinit(struct otlp_endpoint *endpoint);
