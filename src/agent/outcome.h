/* outcome.h - what has come of an attempt to deliver an upload, and the checks that all exporters
 * share. */
#pragma once

#include "base/http.h"
#include "base/text.h"

struct outcome {
	struct error *failure; /* NULL if it was delivered whole. It quotes no credentials. */
	bool is_final;	       /* The same upload would fail again, so do not retry it. */
	bool is_partial;       /* The server has taken a part of it, so it is final too. */
	bool is_of_series;     /* The server may well take the uploads of other series. */
	uint64_t retry_after;  /* the delay that the server asked for, in ns, or 0 */
};

static inline bool is_one_line(const char *text)
{
	for (; *text; text++) {
		if ((unsigned char)*text < ' ')
			return false;
	}
	return true;
}

/* No message repeats the URL until it is known to hold no password. */
static inline struct error *check_url(const char *url)
{
	const char *host = strncasecmp(url, "http://", 7) == 0	? url + 7 :
			   strncasecmp(url, "https://", 8) == 0 ? url + 8 :
								  NULL;

	if (strchr(url, '@'))
		return error_remedy(
			error_with(STATUS_ARGUMENT,
				   "the URL holds credentials, which any user could see"),
			"give them with --basic-auth-file or DNTRACE_BASIC_AUTH");
	if (!host || !*host || *host == '/' || strpbrk(host, "?# ") || !is_one_line(host))
		return error_with(
			STATUS_ARGUMENT,
			"the URL has to be http://HOST[:PORT][/PATH], or the same with https");
	return NULL;
}

/* Returns `base` and `path` joined, unless `base` ends with that already. The caller frees it. */
static inline char *join_url(const char *base, const char *path)
{
	size_t len = strlen(base);

	while (base[len - 1] == '/')
		len--;
	auto_free char *trimmed = xstrndup(base, len);
	return xasprintf("%s%s", trimmed, text_ends(trimmed, path) ? "" : path);
}

/* A web interface answers 200 to any path, and so would seem to take all that it is sent. */
static inline struct error *check_is_api(struct http_response *response)
{
	if (!response->is_html && *buf_string(&response->body) != '<')
		return NULL;
	return error_remedy(error_new("it answers with a web page, and so has not taken the data"),
			    "check the URL");
}
