#include "base/http.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <errno.h>

#include "base/clock.h"

#define CONNECT_SECONDS 10L
#define TOTAL_SECONDS 30L
#define MAX_REDIRECTIONS 5L

struct http {
	CURL *handle;
	__typeof__(curl_easy_init) *init;
	__typeof__(curl_easy_setopt) *setopt;
	__typeof__(curl_easy_perform) *perform;
	__typeof__(curl_easy_getinfo) *getinfo;
	__typeof__(curl_easy_strerror) *strerror;
	__typeof__(curl_easy_cleanup) *cleanup;
};

#define FIND(name) (http->name = dlsym(library, "curl_easy_" #name))

struct error *http_open(struct http **ret)
{
	void *library = dlopen("libcurl-gnutls.so.4", RTLD_NOW) ?: dlopen("libcurl.so.4", RTLD_NOW);
	struct http *http = xcalloc(1, sizeof(*http));
	if (library && FIND(init) && FIND(setopt) && FIND(perform) && FIND(getinfo) &&
	    FIND(strerror) && FIND(cleanup) && (http->handle = http->init())) {
		*ret = http;
		return NULL;
	}
	free(http);
	return error_remedy(error_with(STATUS_PLATFORM, "cannot load libcurl"),
			    "install it (Debian: libcurl3-gnutls)");
}

static size_t on_response_data(const char *data, size_t size, size_t count, void *context)
{
	struct buf *body = context;

	buf_bytes(body, data, MIN(size * count, HTTP_MAX_RESPONSE_BYTES - body->len));
	return size * count;
}

static int is_overdue(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
	const struct http_request *request = context;
	return *request->give_up_at && clock_now() > *request->give_up_at;
}

static void prepare(struct http *http, const char *url, const struct curl_slist *headers)
{
	http->setopt(http->handle, CURLOPT_URL, url);
	http->setopt(http->handle, CURLOPT_HTTPHEADER, headers);
	http->setopt(http->handle, CURLOPT_USERAGENT, "dntrace/" PACKAGE_VERSION);
	http->setopt(http->handle, CURLOPT_NOSIGNAL, 1L);
	http->setopt(http->handle, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
}

struct error *http_post(struct http *http, const struct http_request *request,
			struct http_response *ret)
{
	/* Without an empty "Expect:", libcurl would wait for "100 Continue" before a large body. */
	auto_vec VEC(struct curl_slist) headers = { 0 };
	CURL *handle = http->handle;
	curl_off_t seconds = 0;
	const char *type = NULL;

	vec_push(&headers, (struct curl_slist){ "Expect:", NULL });
	for (const char *const *header = request->headers; *header; header++)
		vec_push(&headers, (struct curl_slist){ (char *)*header, NULL });
	for (size_t i = 1; i < headers.len; i++)
		headers.at[i - 1].next = &headers.at[i];
	prepare(http, request->url, headers.at);
	http->setopt(handle, CURLOPT_POSTFIELDS, request->body->at);
	http->setopt(handle, CURLOPT_POSTFIELDSIZE, (long)request->body->len);
	http->setopt(handle, CURLOPT_TIMEOUT_MS,
		     (long)((request->timeout ?: HTTP_TIMEOUT) / MILLISECOND));
	http->setopt(handle, CURLOPT_WRITEFUNCTION, on_response_data);
	http->setopt(handle, CURLOPT_WRITEDATA, &ret->body);
	http->setopt(handle, CURLOPT_NOPROGRESS, 0L);
	http->setopt(handle, CURLOPT_XFERINFOFUNCTION, is_overdue);
	http->setopt(handle, CURLOPT_XFERINFODATA, request);
	if (request->ca_file)
		http->setopt(handle, CURLOPT_CAINFO, request->ca_file);
	http->setopt(handle, CURLOPT_SSLCERT, request->certificate_file);
	http->setopt(handle, CURLOPT_SSLKEY, request->key_file);
	CURLcode result = http->perform(handle);
	/* The detailed message could quote a proxy's address, with its password. */
	if (result != CURLE_OK)
		return error_new("%s", result == CURLE_ABORTED_BY_CALLBACK ?
					       "the server did not answer in time" :
					       http->strerror(result));
	http->getinfo(handle, CURLINFO_RESPONSE_CODE, &ret->status);
	http->getinfo(handle, CURLINFO_RETRY_AFTER, &seconds);
	ret->retry_after = MIN(MAX(seconds, 0), HTTP_MAX_RETRY_SECONDS) * SECOND;
	http->getinfo(handle, CURLINFO_CONTENT_TYPE, &type);
	ret->is_html = type && strcasestr(type, "html");
	return NULL;
}

struct download {
	int fd, errnum;
	size_t room;
};

static size_t on_download_data(const char *data, size_t size, size_t count, void *context)
{
	struct download *download = context;
	size_t len = size * count;

	errno = len > download->room ? EFBIG : ENOSPC;
	if (len > download->room || write(download->fd, data, len) != (ssize_t)len) {
		download->errnum = errno;
		return 0;
	}
	download->room -= len;
	return len;
}

struct error *http_download(struct http *http, const char *url, const char *header, int fd,
			    size_t limit, long *status)
{
	struct curl_slist headers = { (char *)header, NULL };
	struct download download = { .fd = fd, .room = limit };
	CURL *handle = http->handle;

	prepare(http, url, header ? &headers : NULL);
	http->setopt(handle, CURLOPT_FOLLOWLOCATION, 1L);
	http->setopt(handle, CURLOPT_MAXREDIRS, MAX_REDIRECTIONS);
	/* A debug file can take minutes, so only a transfer that stands still is given up. */
	http->setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
	http->setopt(handle, CURLOPT_LOW_SPEED_TIME, TOTAL_SECONDS);
	http->setopt(handle, CURLOPT_WRITEFUNCTION, on_download_data);
	http->setopt(handle, CURLOPT_WRITEDATA, &download);
	CURLcode result = http->perform(handle);
	if (download.errnum == EFBIG)
		return error_new("the file has over %zu bytes", limit);
	if (download.errnum)
		return error_errno(download.errnum, "cannot write the file");
	if (result != CURLE_OK)
		return error_new("%s", http->strerror(result));
	http->getinfo(handle, CURLINFO_RESPONSE_CODE, status);
	return NULL;
}

void http_close(struct http *http)
{
	if (http)
		http->cleanup(http->handle);
	free(http);
}
