#include "agent/metrics.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <sys/eventfd.h>

#define REQUEST_SECONDS 10
#define MAX_HEADER_BYTES (16 * KIB)
/* The agent counts as healthy until an interval is this late. */
#define LATENESS (60 * SECOND)

struct metrics_server {
	const struct aggregator *aggregator;
	uint64_t started_at;
	struct event_base *base;
	struct evhttp *http;
	struct event *stop_event;
	int stop_fd;
	pthread_t thread;
	bool has_thread;
};

static bool is_healthy(const struct metrics_server *s)
{
	return clock_now() <
	       MAX(s->aggregator->closed_at, s->started_at) + s->aggregator->interval + LATENESS;
}

static void describe(struct evbuffer *out, const char *name, const char *help)
{
	evbuffer_add_printf(out, "# HELP dntrace_%s %s\n# TYPE dntrace_%s %s\n", name, help, name,
			    text_ends(name, "_total") ? "counter" : "gauge");
}

static void put(struct evbuffer *out, const char *name, const char *help, uint64_t value)
{
	describe(out, name, help);
	evbuffer_add_printf(out, "dntrace_%s %lu\n", name, value);
}

static void put_uploads(struct evbuffer *out, struct upload_queue *uploads)
{
	static const char *const causes[DROP_CAUSES] = { "refused", "queue_full", "too_old", "exit",
							 "refused_in_part" };

	pthread_mutex_lock(&uploads->lock);
	put(out, "uploads_delivered_total", "Profiles and batches of spans that were delivered.",
	    uploads->delivered);
	describe(out, "uploads_dropped_total", "Profiles and batches of spans that were given up.");
	for (enum drop_cause cause = 0; cause < DROP_CAUSES; cause++)
		evbuffer_add_printf(out, "dntrace_uploads_dropped_total{cause=\"%s\"} %lu\n",
				    causes[cause], uploads->dropped[cause]);
	put(out, "queue_bytes", "The size of the uploads that wait.", uploads->bytes);
	put(out, "last_delivery_timestamp_seconds", "When an upload was last delivered, or 0.",
	    uploads->delivered_at / SECOND);
	pthread_mutex_unlock(&uploads->lock);
}

static void on_metrics(struct evhttp_request *request, void *context)
{
	const struct metrics_server *s = context;
	struct evbuffer *out = evhttp_request_get_output_buffer(request);

	put(out, "healthy", "1 while intervals end on time.", is_healthy(s));
	put(out, "processes", "The .NET processes of the last interval.", s->aggregator->processes);
	put(out, "lost_events_total", "Events that the kernel or a runtime had to drop.",
	    s->aggregator->lost_events);
	put(out, "requests_without_spans_total",
	    "Slow or failed requests for whose spans there was no room.",
	    s->aggregator->requests_without_spans);
	put_uploads(out, s->aggregator->uploads);
	evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
			  "text/plain; version=0.0.4");
	evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

/* A server that is down does not count, because a restart would only lose the queue. */
static void on_health(struct evhttp_request *request, void *context)
{
	bool is_well = is_healthy(context);

	evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s\n",
			    is_well ? "ok" : "the last interval has not ended");
	evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", "text/plain");
	evhttp_send_reply(request, is_well ? HTTP_OK : HTTP_SERVUNAVAIL,
			  is_well ? "OK" : "Unhealthy", NULL);
}

static void on_stop(evutil_socket_t fd, short events, void *base)
{
	event_base_loopbreak(base);
}

static void *run(void *base)
{
	event_base_dispatch(base);
	return NULL;
}

static struct error *listen_on(struct metrics_server *s, const char *text)
{
	struct sockaddr_storage address;
	int size = sizeof(address);

	if (!strchr(text, ':') ||
	    evutil_parse_sockaddr_port(text, (struct sockaddr *)&address, &size) < 0)
		return error_with(
			STATUS_ARGUMENT,
			"--metrics needs an address and a port, such as 127.0.0.1:9464, not '%s'",
			text);
	struct evconnlistener *listener = evconnlistener_new_bind(
		s->base, NULL, NULL,
		LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE, -1,
		(struct sockaddr *)&address, size);
	if (!listener)
		return error_errno(errno, "cannot listen on %s", text);
	evhttp_bind_listener(s->http, listener);
	return NULL;
}

struct error *metrics_server_start(const char *address, const struct aggregator *aggregator,
				   struct metrics_server **ret)
{
	struct metrics_server *s = *ret = xmalloc(sizeof(*s));

	*s = (struct metrics_server){ .aggregator = aggregator,
				      .started_at = clock_now(),
				      .base = event_base_new(),
				      .stop_fd = eventfd(0, EFD_CLOEXEC) };
	if (!s->base || s->stop_fd < 0 || !(s->http = evhttp_new(s->base)) ||
	    !(s->stop_event = event_new(s->base, s->stop_fd, EV_READ, on_stop, s->base)))
		return error_errno(errno, "cannot set the server for metrics up");
	event_add(s->stop_event, NULL);
	evhttp_set_timeout(s->http, REQUEST_SECONDS);
	evhttp_set_max_headers_size(s->http, MAX_HEADER_BYTES);
	evhttp_set_max_body_size(s->http, 0);
	evhttp_set_allowed_methods(s->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_cb(s->http, "/metrics", on_metrics, s);
	evhttp_set_cb(s->http, "/healthz", on_health, s);
	TRY(listen_on(s, address));
	int errnum = pthread_create(&s->thread, NULL, run, s->base);
	s->has_thread = !errnum;
	return errnum ? error_errno(errnum, "cannot start a thread") : NULL;
}

void metrics_server_stop(struct metrics_server *s)
{
	if (!s)
		return;
	if (s->has_thread) {
		eventfd_write(s->stop_fd, 1);
		pthread_join(s->thread, NULL);
	}
	if (s->stop_event)
		event_free(s->stop_event);
	if (s->http)
		evhttp_free(s->http);
	if (s->base)
		event_base_free(s->base);
	close_if_open(&s->stop_fd);
	free(s);
}
