#include "agent/exporter.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/config.h"
#include "base/json.h"
#include "base/output.h"
#include "base/text.h"

#define MAX_QUOTED_BYTES 200
/* Parca answers 500 to some profiles that it will never take. */
#define MAX_SERVER_ERRORS 8

/*
 * Reads the credentials: `*secret` as the user gave them, and `*token` as they are sent. The caller
 * frees both.
 */
static struct error *read_credentials(const struct exporter *exporter, char **secret, char **token)
{
	auto_free char *text = exporter->secret_file ? NULL : xstrdup(exporter->secret);
	bool is_basic = strcmp(exporter->scheme, "Basic") == 0;
	struct buf encoded = { 0 };

	if (exporter->secret_file)
		TRY(config_read(exporter->secret_file, &text));
	*secret = xstrdup(text_trim(text));
	if (!**secret || !is_one_line(*secret) || (is_basic && !strchr(*secret, ':')))
		return error_with(STATUS_ARGUMENT, "the credentials in %s are not one line with %s",
				  exporter->secret_file ?: "the environment",
				  is_basic ? "USER:PASSWORD" : "a token");
	if (is_basic)
		text_put_base64(&encoded, (const uint8_t *)*secret, strlen(*secret));
	else
		buf_text(&encoded, *secret);
	*token = buf_string(&encoded);
	return NULL;
}

static struct error *open_server(struct exporter *exporter)
{
	const char *path = exporter->kind == EXPORTER_PARCA ? "/api/profiles/writeraw" :
							      "/push.v1.PusherService/Push";
	auto_free char *secret = NULL;
	auto_free char *token = NULL;

	if (exporter->kind == EXPORTER_OTLP) {
		TRY(otlp_endpoint_init(&exporter->otlp_profiles, false, exporter->destination,
				       exporter->ca_file));
		TRY(otlp_endpoint_init(&exporter->otlp_spans, true, exporter->destination,
				       exporter->ca_file));
		exporter->destination = exporter->destination		    ?:
						exporter->otlp_profiles.url ?:
						exporter->otlp_spans.url;
	}
	TRY(check_url(exporter->destination));
	if (exporter->tenant && (!*exporter->tenant || !is_one_line(exporter->tenant)))
		return error_with(STATUS_ARGUMENT, "the tenant has to be one line of text");
	if (exporter->ca_file && access(exporter->ca_file, R_OK) < 0)
		return error_status(error_errno(errno, "cannot read %s", exporter->ca_file),
				    STATUS_ARGUMENT);
	if (exporter->scheme)
		TRY(read_credentials(exporter, &secret, &token));
	exporter->url = join_url(exporter->destination, path);
	return http_open(&exporter->http);
}

struct error *exporter_open(struct exporter *exporter)
{
	struct stat st;

	if (getrandom(exporter->run_id, sizeof(exporter->run_id), GRND_NONBLOCK) < 0)
		memcpy(exporter->run_id, &(uint64_t){ clock_read(CLOCK_REALTIME) },
		       sizeof(exporter->run_id));
	if (exporter->kind != EXPORTER_DIRECTORY)
		return open_server(exporter);
	auto_free char *inside = xasprintf("%s/", exporter->destination);
	auto_place struct output_place place = { 0 };
	struct error *err = output_place_find(inside, false, &place);
	if (err && !err->errnum)
		return error_status(
			error_wrap(err, "refusing to write to %s", exporter->destination),
			STATUS_TRACING);
	error_free(err);
	if ((mkdir(exporter->destination, 0700) < 0 && errno != EEXIST) ||
	    stat(exporter->destination, &st) < 0 || access(exporter->destination, W_OK) < 0 ||
	    (errno = ENOTDIR, !S_ISDIR(st.st_mode)))
		return error_status(error_errno(errno, "cannot write to %s", exporter->destination),
				    STATUS_TRACING);
	return NULL;
}

static struct error *write_file(struct exporter *exporter, const struct upload *upload)
{
	auto_free char *service = text_identifier(labels_get(&upload->labels, "service_name"));
	auto_free char *path = NULL;
	auto_free char *temporary = xasprintf("%s/.dntrace-%d", exporter->destination, getpid());
	struct output output;
	char stamp[32];
	struct tm utc;

	gmtime_r(&(time_t){ upload->start_utc / SECOND }, &utc);
	strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", &utc);
	path = xasprintf("%s/%.100s.%s.%s.%lu.pb.gz", exporter->destination, service, upload->kind,
			 stamp, upload->serial);
	output_remove(temporary);
	TRY(output_create(&output, temporary));
	auto_close int directory = fcntl(output.place.directory, F_DUPFD_CLOEXEC, 0);
	struct error *err = output_write_at(&output, upload->profile.at, upload->profile.len, 0);
	output.size = err ? 0 : upload->profile.len;
	TRY(error_first(err, output_close(&output)));
	if (renameat(directory, text_basename(temporary), directory, text_basename(path)) < 0)
		return error_errno(errno, "cannot create %s", path);
	if (exporter->keep)
		vec_push(&exporter->written, xstrdup(path));
	if (exporter->written.len > exporter->keep) {
		output_remove(exporter->written.at[0]);
		free(exporter->written.at[0]);
		memmove(exporter->written.at, exporter->written.at + 1,
			--exporter->written.len * sizeof(char *));
	}
	return NULL;
}

static void put_label(struct json *json, const char *name, const char *value)
{
	json_begin_object(json, NULL);
	json_text(json, "name", name);
	json_text(json, "value", value);
	json_end_object(json);
}

static void put_labels(struct json *json, const struct exporter *exporter,
		       const struct upload *upload)
{
	json_begin_array(json, "labels");
	/* Without this label, Pyroscope treats allocations as running totals. */
	if (exporter->kind == EXPORTER_PYROSCOPE)
		put_label(json, "__delta__", "false");
	put_label(json, "__name__", upload->name);
	vec_each(label, &upload->labels)
		put_label(json, label->name, label->value);
	json_end_array(json);
}

static void put_request(struct json *json, const struct exporter *exporter,
			const struct upload *upload)
{
	auto_free char *run = text_hex(exporter->run_id, sizeof(exporter->run_id));
	/* The profile's id stays the same when the upload is retried. */
	auto_free char *id =
		xasprintf("%.8s-%.4s-4%.3s-8000-%012lx", run, run + 8, run + 12, upload->serial);
	auto_vec struct buf encoded = { 0 };

	text_put_base64(&encoded, upload->profile.at, upload->profile.len);
	json_begin_object(json, NULL);
	if (exporter->kind == EXPORTER_PARCA)
		json_bool(json, "normalized", true);
	json_begin_array(json, "series");
	json_begin_object(json, NULL);
	if (exporter->kind == EXPORTER_PARCA)
		json_begin_object(json, "labels");
	put_labels(json, exporter, upload);
	if (exporter->kind == EXPORTER_PARCA)
		json_end_object(json);
	json_begin_array(json, "samples");
	json_begin_object(json, NULL);
	if (exporter->kind == EXPORTER_PYROSCOPE)
		json_text(json, "ID", id);
	json_text(json, "rawProfile", buf_string(&encoded));
	json_end_object(json);
	json_end_array(json);
	json_end_object(json);
	json_end_array(json);
	json_end_object(json);
}

/* Overwrites each `secret` in `text`. Some servers and proxies quote the request in an error. */
static void redact(char *text, const char *secret)
{
	for (char *at = text; secret && *secret && (at = strstr(at, secret)); at += strlen(secret))
		memset(at, '*', strlen(secret));
}

static struct outcome classify_response(struct upload *upload, struct http_response *response,
					bool has_credentials)
{
	long status = response->status;
	bool is_config_error = status == 401 || status == 403 || status == 404 || status == 407 ||
			       status / 100 == 3;

	if (status / 100 == 2)
		return (struct outcome){ .failure = check_is_api(response) };
	/* Omit the body if it may quote our credentials in a form that redact() would miss. */
	const char *body =
		is_config_error && has_credentials ? "" : text_trim(buf_string(&response->body));
	struct error *err = error_new("it answers %ld%s%.*s", status, *body ? ": " : "",
				      MAX_QUOTED_BYTES, body);
	if (is_config_error)
		error_remedy(err, "check the URL, the credentials and the tenant");
	upload->server_errors += status == 500;
	bool is_refused = status / 100 == 4 && !is_config_error && status != 408 && status != 429;
	return (struct outcome){
		err, .is_final = is_refused || upload->server_errors >= MAX_SERVER_ERRORS,
		.is_of_series = status == 429 || status == 500, .retry_after = response->retry_after
	};
}

struct outcome exporter_deliver(struct exporter *exporter, struct upload *upload,
				const _Atomic uint64_t *give_up_at)
{
	auto_free char *secret = NULL;
	auto_free char *token = NULL;
	auto_free char *text = NULL;
	struct http_response response = { 0 };
	struct outcome outcome = { 0 };
	size_t len = 0;

	if (exporter->kind == EXPORTER_DIRECTORY)
		return (struct outcome){ .failure = write_file(exporter, upload) };
	if (exporter->scheme && (outcome.failure = read_credentials(exporter, &secret, &token)))
		return outcome;
	auto_free char *authorization =
		token ? xasprintf("Authorization: %s %s", exporter->scheme, token) : NULL;
	auto_free char *tenant =
		exporter->tenant ? xasprintf("X-Scope-OrgID: %s", exporter->tenant) : NULL;
	const char *const headers[] = { "Content-Type: application/json", authorization ?: tenant,
					authorization ? tenant : NULL, NULL };
	if (exporter->kind == EXPORTER_OTLP)
		return otlp_deliver(exporter->http,
				    upload->has_spans ? &exporter->otlp_spans :
							&exporter->otlp_profiles,
				    upload, headers + 1, give_up_at);
	struct json json = { .out = open_memstream(&text, &len) };
	if (!json.out)
		return (struct outcome){ .failure = error_errno(errno, "cannot make a request") };
	put_request(&json, exporter, upload);
	fclose(json.out);
	outcome.failure = http_post(
		exporter->http,
		&(struct http_request){ .url = exporter->url,
					.headers = headers,
					.ca_file = exporter->ca_file,
					.body = &(struct buf){ (uint8_t *)text, len, len },
					.give_up_at = give_up_at },
		&response);
	redact(buf_string(&response.body), token);
	redact(buf_string(&response.body),
	       secret && strchr(secret, ':') ? strchr(secret, ':') + 1 : secret);
	if (!outcome.failure)
		outcome = classify_response(upload, &response, token);
	vec_free(&response.body);
	return outcome;
}

void exporter_close(struct exporter *exporter)
{
	vec_each(path, &exporter->written)
		free(*path);
	vec_free(&exporter->written);
	http_close(exporter->http);
	otlp_endpoint_deinit(&exporter->otlp_profiles);
	otlp_endpoint_deinit(&exporter->otlp_spans);
	free(exporter->url);
}
