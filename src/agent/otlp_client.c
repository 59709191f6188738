#include "agent/otlp_client.h"

#include <ctype.h>
#include <errno.h>
#include <zlib.h>

#include "base/protobuf.h"

#define DEFAULT_TIMEOUT_MS 10000
#define MAX_QUOTED_BYTES 200
#define GZIP 16

/* A signal's own variable comes before the general one. An empty value counts as none. */
static const char *setting(const char *signal, const char *name)
{
	auto_free char *variable =
		xasprintf("OTEL_EXPORTER_OTLP_%s%s%s", signal, *signal ? "_" : "", name);
	const char *value = getenv(variable);

	return value && *value ? value : NULL;
}

static const char *any_setting(const char *signal, const char *name)
{
	return setting(signal, name) ?: setting("", name);
}

bool otlp_is_configured(void)
{
	return any_setting("TRACES", "ENDPOINT") || setting("PROFILES", "ENDPOINT");
}

static void put_unescaped(struct buf *out, const char *text)
{
	for (; *text; text++) {
		bool is_escape = *text == '%' && isxdigit((unsigned char)text[1]) &&
				 isxdigit((unsigned char)text[2]);
		buf_u8(out, is_escape ? strtoul((char[]){ text[1], text[2], '\0' }, NULL, 16) :
					(uint8_t)*text);
		text += is_escape ? 2 : 0;
	}
}

/* The list is KEY=VALUE,... with percent escapes. It holds secrets, so no message quotes it. */
static struct error *parse_headers(struct otlp_endpoint *e, const char *list)
{
	auto_free char *copy = xstrdup(list);

	for (char *rest = copy, *value; (value = text_next_item(&rest, ","));) {
		const char *key = text_trim(strsep(&value, "="));
		struct buf line = { 0 };
		buf_printf(&line, "%s: ", key);
		put_unescaped(&line, value ? text_trim(value) : "");
		vec_push(&e->headers, buf_string(&line));
		if (!value || !*key || strpbrk(key, " :") || !is_one_line(*vec_last(&e->headers)))
			return error_with(
				STATUS_ARGUMENT,
				"OTEL_EXPORTER_OTLP_HEADERS has to be KEY=VALUE,KEY=VALUE");
	}
	return NULL;
}

static struct error *parse_transport(struct otlp_endpoint *e, const char *signal)
{
	const char *protocol = any_setting(signal, "PROTOCOL") ?: "http/protobuf",
		   *compression = any_setting(signal, "COMPRESSION") ?: "none",
		   *timeout = any_setting(signal, "TIMEOUT");
	const char *const files[] = { e->ca_file, e->certificate_file, e->key_file };
	uint64_t ms = DEFAULT_TIMEOUT_MS;

	if (strcasecmp(protocol, "http/protobuf") != 0)
		return error_remedy(
			error_with(STATUS_ARGUMENT,
				   "dntrace sends OTLP only as http/protobuf, not as %s", protocol),
			"set OTEL_EXPORTER_OTLP_PROTOCOL, and use the collector's port 4318");
	e->compresses = strcasecmp(compression, "gzip") == 0;
	if (!e->compresses && strcasecmp(compression, "none") != 0)
		return error_with(STATUS_ARGUMENT,
				  "OTEL_EXPORTER_OTLP_COMPRESSION is gzip or none, not '%s'",
				  compression);
	if (timeout && (!text_to_u64(timeout, 10, &ms) || ms > INT32_MAX))
		return error_with(STATUS_ARGUMENT,
				  "OTEL_EXPORTER_OTLP_TIMEOUT is in milliseconds, not '%s'",
				  timeout);
	e->timeout = (ms ?: INT32_MAX) * MILLISECOND;
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		if (files[i] && access(files[i], R_OK) < 0)
			return error_status(error_errno(errno, "cannot read %s", files[i]),
					    STATUS_ARGUMENT);
	}
	return NULL;
}

struct error *otlp_endpoint_init(struct otlp_endpoint *e, bool for_spans, const char *base_url,
				 const char *ca_file)
{
	const char *signal = for_spans ? "TRACES" : "PROFILES";
	const char *whole = base_url ? NULL : setting(signal, "ENDPOINT"),
		   *base = base_url ?: setting("", "ENDPOINT");

	*e = (struct otlp_endpoint){ .ca_file = ca_file ?: any_setting(signal, "CERTIFICATE"),
				     .certificate_file = any_setting(signal, "CLIENT_CERTIFICATE"),
				     .key_file = any_setting(signal, "CLIENT_KEY") };
	if (!whole && !base)
		return NULL;
	TRY(check_url(whole ?: base));
	e->url = whole ? xstrdup(whole) :
			 join_url(base, for_spans ? "/v1/traces" : "/v1development/profiles");
	TRY(parse_transport(e, signal));
	vec_push(&e->headers, xstrdup("Content-Type: application/x-protobuf"));
	if (e->compresses)
		vec_push(&e->headers, xstrdup("Content-Encoding: gzip"));
	return parse_headers(e, any_setting(signal, "HEADERS") ?: "");
}

static void put_gzipped(struct buf *out, const struct buf *data)
{
	z_stream stream = { .next_in = data->at, .avail_in = data->len };

	if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + GZIP, 8,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		abort(); /* zlib is out of memory. */
	stream.avail_out = deflateBound(&stream, data->len);
	stream.next_out = buf_extend(out, stream.avail_out);
	deflate(&stream, Z_FINISH);
	out->len -= stream.avail_out;
	deflateEnd(&stream);
}

static struct outcome classify(const struct upload *upload, struct http_response *response,
			       bool may_quote)
{
	struct cursor body = cursor_over(response->body.at, response->body.len);
	long status = response->status;
	/* A success may have {1: {1: how many were rejected, 2: why}}, and a failure has {2: why}.
	 */
	struct cursor partial = status / 100 == 2 ? pb_find(body, 1) : body,
		      count = pb_find(partial, 1), why = pb_find(partial, 2);
	auto_free char *reason =
		why.len && may_quote ?
			xasprintf(": %.*s", (int)MIN(why.len, MAX_QUOTED_BYTES), why.data) :
			xstrdup("");

	if (status / 100 == 2) {
		struct error *page = check_is_api(response);
		uint64_t rejected = page ? 0 : cursor_varint(&count);
		return (struct outcome){
			.failure = page ?:
					   rejected ?
					   error_new("it has rejected %s%s",
						     format_counted(rejected, upload->has_spans ?
										      "span" :
										      "profile")
							     .text,
						     reason) :
					   NULL,
			.is_final = true,
			.is_partial = rejected
		};
	}
	struct error *err = error_new("it answers %ld to %s%s", status,
				      upload->has_spans ? "spans" : "profiles", reason);
	if (status == 404 && !upload->has_spans)
		error_remedy(err, "a collector needs a profiles pipeline, and "
				  "--feature-gates=service.profilesSupport");
	/* The protocol allows a retry after only these. */
	return (struct outcome){ err, .is_final = status != 429 && (status < 502 || status > 504),
				 .is_of_series = true, .retry_after = response->retry_after };
}

struct outcome otlp_deliver(struct http *http, const struct otlp_endpoint *e,
			    const struct upload *upload, const char *const *more_headers,
			    const _Atomic uint64_t *give_up_at)
{
	auto_vec VEC(const char *) headers = { 0 };
	auto_vec struct buf compressed = { 0 };
	struct http_response response = { 0 };

	vec_each(header, &e->headers)
		vec_push(&headers, *header);
	do
		vec_push(&headers, *more_headers);
	while (*more_headers++);
	if (e->compresses)
		put_gzipped(&compressed, &upload->profile);
	struct outcome outcome = {
		.is_of_series = true,
		.failure = http_post(http,
				     &(struct http_request){
					     .url = e->url,
					     .headers = headers.at,
					     .ca_file = e->ca_file,
					     .certificate_file = e->certificate_file,
					     .key_file = e->key_file,
					     .timeout = e->timeout,
					     .body = e->compresses ? &compressed : &upload->profile,
					     .give_up_at = give_up_at },
				     &response)
	};
	/* A server may quote the headers, which may be secret, when it refuses them. */
	if (!outcome.failure)
		outcome = classify(upload, &response,
				   response.status != 401 && response.status != 403);
	vec_free(&response.body);
	return outcome;
}

void otlp_endpoint_deinit(struct otlp_endpoint *e)
{
	vec_each(header, &e->headers)
		free(*header);
	vec_free(&e->headers);
	free(e->url);
}
