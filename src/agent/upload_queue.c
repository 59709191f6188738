#include "agent/upload_queue.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#define FIRST_BACKOFF (500 * MILLISECOND)
#define MAX_BACKOFF (30 * SECOND)
#define MAX_RETRY_AFTER (300 * SECOND)
#define WARNING_INTERVAL (60 * SECOND)
/* Pyroscope rejects a profile that is over an hour old. */
#define MAX_AGE (3500 * SECOND)
#define UPLOAD_OVERHEAD KIB

/* Why a series, or the whole queue, waits. */
struct hold {
	uint64_t backoff, until;
	uint64_t asked_until; /* The server has asked for no request before this. */
};

static size_t queued_size(const struct upload *upload)
{
	return upload->profile.len + UPLOAD_OVERHEAD;
}

/* Removes the upload that follows `before`, or the first for NULL. */
static struct upload *take_after(struct upload_queue *queue, struct upload *before)
{
	struct upload **link = before ? &before->next : &queue->first, *upload = *link;

	*link = upload->next;
	queue->last = upload->next ? queue->last : before;
	queue->bytes -= queued_size(upload);
	return upload;
}

static void drop(struct upload_queue *queue, struct upload *upload, enum drop_cause cause)
{
	queue->dropped[cause]++;
	upload_free(upload);
}

static void drop_excess(struct upload_queue *queue)
{
	while (queue->bytes > queue->limit && queue->first != queue->last)
		drop(queue, take_after(queue, NULL), DROP_NO_ROOM);
}

char *upload_queue_totals(const struct upload_queue *queue)
{
	static const char *const causes[DROP_CAUSES] = { "were refused", "found the queue full",
							 "grew too old",
							 "were still queued at the end",
							 "were refused in part" };
	struct buf text = { 0 };
	uint64_t dropped = 0;

	for (enum drop_cause cause = 0; cause < DROP_CAUSES; cause++)
		dropped += queue->dropped[cause];
	buf_printf(&text, "Profiles delivered: %s. Dropped: %s",
		   format_count(queue->delivered).text, format_count(dropped).text);
	for (enum drop_cause cause = 0; cause < DROP_CAUSES; cause++) {
		if (queue->dropped[cause])
			buf_printf(&text, "; %s %s", format_count(queue->dropped[cause]).text,
				   causes[cause]);
	}
	buf_u8(&text, '.');
	return buf_string(&text);
}

/*
 * Returns the warning to print for `failure`, or NULL for none. The same failure is repeated only
 * once a minute, or when the first profile is dropped. Frees `failure`; the caller frees the text.
 */
static char *failure_warning(struct upload_queue *queue, struct error *failure)
{
	auto_free char *why = error_text(failure);
	auto_free char *totals = upload_queue_totals(queue);
	uint64_t drops = queue->dropped[DROP_REFUSED] + queue->dropped[DROP_NO_ROOM] +
			 queue->dropped[DROP_TOO_OLD];
	uint64_t since = clock_now() - queue->warned_at;
	char *text = NULL;

	if (!queue->last_failure || since > WARNING_INTERVAL || (drops && !queue->reported_drops) ||
	    (strcmp(why, queue->last_failure) != 0 && since > SECOND)) {
		text = xasprintf("Cannot deliver to %s: %s%s%s. %s", queue->exporter->destination,
				 why, failure->remedy ? "; " : "", failure->remedy ?: "", totals);
		replace_string(&queue->last_failure, why);
		queue->warned_at = clock_now();
		queue->reported_drops = drops;
	}
	error_free(failure);
	return text;
}

static void hold_back(struct upload_queue *queue, const char *series, uint64_t retry_after)
{
	struct hold *hold = map_intern_text(&queue->holds, series, sizeof(*hold));
	uint64_t now = clock_now();

	hold->backoff = queue->give_up_at ? FIRST_BACKOFF :
					    MIN(MAX(2 * hold->backoff, FIRST_BACKOFF), MAX_BACKOFF);
	hold->asked_until = now + MIN(retry_after, MAX_RETRY_AFTER);
	/* Add jitter, so that agents that lost their server do not all retry at once. */
	hold->until = MAX(now + hold->backoff, hold->asked_until) + now % (hold->backoff / 4);
}

/* Returns true if it was held. */
static bool release(struct upload_queue *queue, const char *series)
{
	struct hold *hold = map_find(&queue->holds, series, strlen(series));

	if (hold)
		map_remove(&queue->holds, hold);
	return hold;
}

static uint64_t held_until(const struct upload_queue *queue, const char *series)
{
	const struct hold *hold = map_find(&queue->holds, series, strlen(series));

	return hold ? hold->until : 0;
}

static void put_back(struct upload_queue *queue, struct upload *upload)
{
	upload->next = queue->first;
	queue->first = upload;
	queue->last = queue->last ?: upload;
	queue->bytes += queued_size(upload);
	drop_excess(queue);
}

/* The caller holds the lock, which this releases while it sends or prints. */
static void deliver(struct upload_queue *queue, struct upload *upload)
{
	if (queue->exporter->kind == EXPORTER_PYROSCOPE &&
	    upload->start_utc + MAX_AGE < clock_read(CLOCK_REALTIME)) {
		drop(queue, upload, DROP_TOO_OLD);
		return;
	}
	pthread_mutex_unlock(&queue->lock);
	struct outcome outcome = exporter_deliver(queue->exporter, upload, &queue->give_up_at);
	log_debug(DEBUG_UPLOAD, "the %s profile %lu, of %zu bytes, is %s%s", upload->kind,
		  upload->serial, upload->profile.len,
		  outcome.failure ? "not delivered: " : "delivered",
		  outcome.failure ? outcome.failure->what : "");
	pthread_mutex_lock(&queue->lock);
	bool failed = outcome.failure,
	     recovered = !failed && (release(queue, "") + release(queue, upload->series));
	if (!failed) {
		queue->delivered++;
		queue->delivered_at = clock_read(CLOCK_REALTIME);
		upload_free(upload);
	} else if (outcome.is_final) {
		release(queue, upload->series);
		drop(queue, upload, outcome.is_partial ? DROP_IN_PART : DROP_REFUSED);
	} else {
		hold_back(queue, outcome.is_of_series ? upload->series : "", outcome.retry_after);
		put_back(queue, upload);
	}
	auto_free char *warning = failed ? failure_warning(queue, outcome.failure) : NULL;
	pthread_mutex_unlock(&queue->lock);
	if (warning)
		queue->warn(warning);
	if (recovered)
		queue->info("Profiles are being delivered again.");
	pthread_mutex_lock(&queue->lock);
}

/* Delivers the oldest upload that is not held back. If there is none, it returns when one will be
 * free, and else 0. */
static uint64_t deliver_next(struct upload_queue *queue, uint64_t now)
{
	uint64_t soonest = UINT64_MAX;

	for (struct upload *before = NULL, *upload = queue->first; upload;
	     before = upload, upload = upload->next) {
		soonest =
			MIN(soonest, MAX(held_until(queue, ""), held_until(queue, upload->series)));
		if (soonest <= now) {
			deliver(queue, take_after(queue, before));
			return 0;
		}
	}
	return soonest;
}

static void wait_until(struct upload_queue *queue, uint64_t time)
{
	pthread_cond_timedwait(&queue->changed, &queue->lock,
			       &(struct timespec){ time / SECOND, time % SECOND });
}

static void *run(void *context)
{
	struct upload_queue *queue = context;
	bool is_ending = false;

	pthread_mutex_lock(&queue->lock);
	for (uint64_t now;
	     now = clock_now(), !queue->give_up_at || (queue->first && now < queue->give_up_at);) {
		/* At the end, only a delay that the server has asked for is kept. */
		map_each(struct hold, hold, &queue->holds)
			hold->until =
				queue->give_up_at && !is_ending ? hold->asked_until : hold->until;
		is_ending = queue->give_up_at;
		uint64_t next = deliver_next(queue, now);
		if (next == UINT64_MAX) {
			map_clear(&queue->holds);
			pthread_cond_wait(&queue->changed, &queue->lock);
		} else if (next) {
			wait_until(queue, is_ending ? MIN(next, queue->give_up_at) : next);
		}
	}
	while (queue->first)
		drop(queue, take_after(queue, NULL), DROP_AT_EXIT);
	pthread_mutex_unlock(&queue->lock);
	return NULL;
}

struct error *upload_queue_start(struct upload_queue *queue)
{
	pthread_condattr_t attributes;

	pthread_mutex_init(&queue->lock, NULL);
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&queue->changed, &attributes);
	pthread_condattr_destroy(&attributes);
	int errnum = pthread_create(&queue->thread, NULL, run, queue);
	return errnum ? error_errno(errnum, "cannot start a thread") : NULL;
}

void upload_queue_add(struct upload_queue *queue, struct upload *upload)
{
	auto_free char *labels = labels_text(&upload->labels);

	/* In OTLP, a server's request to slow down is for all that goes to one endpoint. */
	upload->series = queue->exporter->kind == EXPORTER_OTLP ?
				 xstrdup(upload->has_spans ? "spans" : "profiles") :
				 xasprintf("%s %s", upload->kind, labels);
	pthread_mutex_lock(&queue->lock);
	upload->next = NULL;
	*(queue->last ? &queue->last->next : &queue->first) = upload;
	queue->last = upload;
	queue->bytes += queued_size(upload);
	drop_excess(queue);
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->changed);
}

void upload_queue_finish(struct upload_queue *queue, uint64_t patience)
{
	pthread_mutex_lock(&queue->lock);
	queue->give_up_at = clock_now() + patience;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->changed);
	pthread_join(queue->thread, NULL);
	free(queue->last_failure);
	map_clear(&queue->holds);
}
