/*
 * http.h - POST with libcurl, which also handles HTTPS and the usual proxy variables.
 *
 * The library is loaded on first use, because it depends on thirty others.
 */
#pragma once

#include <stdbool.h>

#include "base/buf.h"
#include "base/error.h"

struct http_request {
	const char *url;
	const char *headers[3]; /* whole lines; NULL for unused ones */
	const char *ca_file;	/* or NULL */
	const struct buf *body;
	/* When to abort the request, or 0; another thread may set it. */
	const _Atomic uint64_t *give_up_at;
};

struct http_response {
	long status;
	uint64_t retry_after; /* in ns, or 0 */
	struct buf body;      /* the first bytes of the body */
};

struct http;

struct error *http_open(struct http **ret);
/* Sends a POST request. Fails only if there was no response. Redirections are not followed. */
struct error *http_post(struct http *http, const struct http_request *request,
			struct http_response *ret);
void http_close(struct http *http);
