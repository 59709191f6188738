/*
 * base/http.h for the static build, with libevent and OpenSSL. Debian's libcurl cannot be linked
 * statically, as Kerberos cannot. It uses no proxy, and downloads nothing.
 */
#include "base/http.h"

#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/http.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/text.h"

struct http {
	struct event_base *base;
	SSL_CTX *tls; /* made for the first request over TLS, with the files of that one */
	const char *ca_file, *certificate_file;
};

struct exchange {
	struct http_response *response;
	bool is_over;
};

/* libevent would print its own account of each failure. */
static void ignore_message(int severity, const char *text)
{
}

struct error *http_open(struct http **ret)
{
	event_set_log_callback(ignore_message);
	*ret = xcalloc(1, sizeof(**ret));
	(*ret)->base = event_base_new();
	return (*ret)->base ? NULL : error_new("cannot set libevent up");
}

static struct error *prepare_tls(struct http *http, const struct http_request *request)
{
	static const char *const bundles[] = { "/etc/ssl/certs/ca-certificates.crt",
					       "/etc/pki/tls/certs/ca-bundle.crt",
					       "/etc/ssl/cert.pem" };
	const char *chosen = request->ca_file ?: getenv("SSL_CERT_FILE");
	bool trusts_any = false;

	if (http->tls && http->ca_file == request->ca_file &&
	    http->certificate_file == request->certificate_file)
		return NULL;
	SSL_CTX_free(http->tls);
	http->tls = NULL;
	/* The machine's openssl.cnf may ask for modules, which a static program cannot load. */
	OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, NULL);
	SSL_CTX *tls = SSL_CTX_new(TLS_client_method());
	for (size_t i = 0; tls && !trusts_any && i < ARRAY_SIZE(bundles); i++)
		trusts_any = SSL_CTX_load_verify_file(tls, chosen ?: bundles[i]);
	bool has_own =
		trusts_any &&
		(!request->certificate_file ||
		 (SSL_CTX_use_certificate_chain_file(tls, request->certificate_file) &&
		  SSL_CTX_use_PrivateKey_file(tls, request->key_file ?: request->certificate_file,
					      SSL_FILETYPE_PEM)));
	if (!has_own) {
		SSL_CTX_free(tls);
		return trusts_any ? error_new("the client's certificate or key cannot be read") :
				    error_remedy(error_new("there are no certificates to trust"),
						 "give them with --ca-file");
	}
	SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
	SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, NULL);
	*http = (struct http){ http->base, tls, request->ca_file, request->certificate_file };
	return NULL;
}

/* The header has seconds, or a date. */
static uint64_t parse_retry_after(const char *text)
{
	struct tm date = { 0 };
	long seconds = strptime(text, "%a, %d %b %Y %T GMT", &date) ? timegm(&date) - time(NULL) :
								      strtol(text, NULL, 10);

	return MIN(MAX(seconds, 0), HTTP_MAX_RETRY_SECONDS) * SECOND;
}

static void on_data(struct evhttp_request *answer, void *context)
{
	struct buf *body = &((struct exchange *)context)->response->body;
	struct evbuffer *data = evhttp_request_get_input_buffer(answer);
	size_t len = MIN(evbuffer_get_length(data), HTTP_MAX_RESPONSE_BYTES - body->len);

	evbuffer_remove(data, buf_extend(body, len), len);
}

static void on_end(struct evhttp_request *answer, void *context)
{
	struct exchange *exchange = context;

	exchange->is_over = true;
	if (!answer)
		return;
	const struct evkeyvalq *headers = evhttp_request_get_input_headers(answer);
	exchange->response->status = evhttp_request_get_response_code(answer);
	exchange->response->retry_after =
		parse_retry_after(evhttp_find_header(headers, "Retry-After") ?: "");
	exchange->response->is_html =
		strcasestr(evhttp_find_header(headers, "Content-Type") ?: "", "html");
}

static struct evhttp_request *make_request(const struct http_request *request,
					   struct exchange *exchange)
{
	struct evhttp_request *made = evhttp_request_new(on_end, exchange);
	struct evkeyvalq *headers = evhttp_request_get_output_headers(made);
	const char *after_scheme = strstr(request->url, "://") + strlen("://");
	auto_free char *authority = xstrndup(after_scheme, strcspn(after_scheme, "/"));

	evhttp_request_set_chunked_cb(made, on_data);
	evhttp_add_header(headers, "Host", authority);
	evhttp_add_header(headers, "User-Agent", "dntrace/" PACKAGE_VERSION);
	for (const char *const *line = request->headers; *line; line++) {
		auto_free char *name = xstrndup(*line, strcspn(*line, ":"));
		evhttp_add_header(headers, name, *line + strlen(name) + strlen(": "));
	}
	evbuffer_add(evhttp_request_get_output_buffer(made), request->body->at, request->body->len);
	return made;
}

static SSL *new_session(const struct http *http, const char *host)
{
	SSL *session = SSL_new(http->tls);

	if (!X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host)) {
		SSL_set1_host(session, host);
		SSL_set_tlsext_host_name(session, host);
	}
	return session;
}

static void run_until_over(struct http *http, const struct http_request *request,
			   const struct exchange *exchange)
{
	uint64_t deadline = clock_now() + (request->timeout ?: HTTP_TIMEOUT);

	while (!exchange->is_over &&
	       clock_now() < MIN(deadline, *request->give_up_at ?: UINT64_MAX)) {
		event_base_loopexit(http->base, &(struct timeval){ .tv_usec = 20000 });
		event_base_dispatch(http->base);
	}
}

static struct error *post_to(struct http *http, const struct http_request *request,
			     const struct evhttp_uri *url, struct http_response *ret)
{
	bool uses_tls = strcasecmp(evhttp_uri_get_scheme(url), "https") == 0;
	const char *named = evhttp_uri_get_host(url);
	auto_free char *host =
		xstrndup(named + (*named == '['), strcspn(named + (*named == '['), "]"));
	int port = evhttp_uri_get_port(url) > 0 ? evhttp_uri_get_port(url) : uses_tls ? 443 : 80;
	struct exchange exchange = { .response = ret };

	if (uses_tls)
		TRY(prepare_tls(http, request));
	SSL *session = uses_tls ? new_session(http, host) : NULL;
	struct bufferevent *stream =
		session ? bufferevent_openssl_socket_new(
				  http->base, -1, session, BUFFEREVENT_SSL_CONNECTING,
				  BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS) :
			  NULL;
	if (stream)
		bufferevent_openssl_set_allow_dirty_shutdown(stream, true);
	struct evhttp_connection *connection =
		evhttp_connection_base_bufferevent_new(http->base, NULL, stream, host, port);
	evhttp_connection_set_max_headers_size(connection,
					       (ev_ssize_t)(4 * HTTP_MAX_RESPONSE_BYTES));
	if (evhttp_make_request(connection, make_request(request, &exchange), EVHTTP_REQ_POST,
				*evhttp_uri_get_path(url) ? evhttp_uri_get_path(url) : "/") == 0)
		run_until_over(http, request, &exchange);
	long verdict = session ? SSL_get_verify_result(session) : X509_V_OK;
	evhttp_connection_free(connection);
	if (verdict != X509_V_OK)
		return error_new("the server's certificate is refused: %s",
				 X509_verify_cert_error_string(verdict));
	return ret->status ?
		       NULL :
		       error_new("%s", exchange.is_over ? "the connection has failed" :
							  "the server did not answer in time");
}

struct error *http_post(struct http *http, const struct http_request *request,
			struct http_response *ret)
{
	struct evhttp_uri *url = evhttp_uri_parse(request->url);
	struct error *err = url && evhttp_uri_get_scheme(url) && evhttp_uri_get_host(url) ?
				    post_to(http, request, url, ret) :
				    error_new("the URL is malformed");

	if (url)
		evhttp_uri_free(url);
	return err;
}

struct error *http_download(struct http *http, const char *url, const char *header, int fd,
			    size_t limit, long *status)
{
	return error_remedy(error_with(STATUS_PLATFORM, "the static build downloads nothing"),
			    "use the packaged dntrace");
}

void http_close(struct http *http)
{
	if (http) {
		SSL_CTX_free(http->tls);
		event_base_free(http->base);
	}
	free(http);
}
