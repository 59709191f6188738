/*
 * http.h - POST and GET with libcurl, which also handles HTTPS and the usual proxy variables.
 *
 * The library is loaded on first use, because it depends on thirty others. The static
 * build has static/http.c instead.
 */
#pragma once

#include <stdbool.h>

#include "base/buf.h"
#include "base/clock.h"
#include "base/error.h"

#define HTTP_TIMEOUT (30 * SECOND)
#define HTTP_MAX_RESPONSE_BYTES (16 * KIB)
#define HTTP_MAX_RETRY_SECONDS 3600

struct http_request {
	const char *url;
	const char *const *headers; /* whole lines, up to a NULL */
	const char *ca_file, *certificate_file,
		*key_file; /* Each may be NULL. The last two are ours. */
	uint64_t timeout;  /* 0 for the default */
	const struct buf *body;
	/* When to abort the request, or 0; another thread may set it. */
	const _Atomic uint64_t *give_up_at;
};

struct http_response {
	long status;
	uint64_t retry_after; /* in ns, or 0 */
	struct buf body;      /* the first bytes of the body */
	bool is_html;
};

struct http;

struct error *http_open(struct http **ret);
/* Sends a POST request. Fails only if there was no response. Redirections are not followed. */
struct error *http_post(struct http *http, const struct http_request *request,
			struct http_response *ret);
/*
 * Gets `url`, and writes the body to `fd`. Redirections are followed. It fails if there was no
 * response, or if the body exceeds `limit` bytes. `header` is a whole line, or NULL. Do not use one
 * `struct http` for both this and http_post().
 */
struct error *http_download(struct http *http, const char *url, const char *header, int fd,
			    size_t limit, long *status);
void http_close(struct http *http);
