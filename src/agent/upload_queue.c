#include "agent/upload_queue.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#define FIRST_BACKOFF (500 * MILLISECOND)
#define MAX_BACKOFF (30 * SECOND)
#define MAX_RETRY_AFTER (300 * SECOND)
#define SHUTDOWN_TIMEOUT (5 * SECOND)
#define WARNING_INTERVAL (60 * SECOND)
/* Pyroscope rejects a profile that is over an hour old. */
#define MAX_AGE (3500 * SECOND)
#define UPLOAD_OVERHEAD KIB

static size_t queued_size(const struct upload *upload)
{
	return upload->profile.len + UPLOAD_OVERHEAD;
}

static struct upload *take_first(struct upload_queue *queue)
{
	struct upload *upload = queue->first;

	queue->first = upload->next;
	queue->last = queue->first ? queue->last : NULL;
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
		drop(queue, take_first(queue), DROP_NO_ROOM);
}

char *upload_queue_totals(const struct upload_queue *queue)
{
	static const char *const causes[DROP_CAUSES] = { "were refused", "found the queue full",
							 "grew too old",
							 "were still queued at the end" };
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

/*
 * Tries to deliver the oldest upload, and returns the delay before the next try. `backoff` is the
 * previous delay. The caller holds the lock, which this releases while it sends or prints.
 */
static uint64_t deliver_first(struct upload_queue *queue, uint64_t backoff)
{
	struct upload *upload = take_first(queue);

	if (queue->exporter->kind == EXPORTER_PYROSCOPE &&
	    upload->start_utc + MAX_AGE < clock_read(CLOCK_REALTIME)) {
		drop(queue, upload, DROP_TOO_OLD);
		return 0;
	}
	pthread_mutex_unlock(&queue->lock);
	struct outcome outcome = exporter_deliver(queue->exporter, upload, &queue->give_up_at);
	log_debug(DEBUG_UPLOAD, "the %s profile %lu, of %zu bytes, is %s%s", upload->kind,
		  upload->serial, upload->profile.len,
		  outcome.failure ? "not delivered: " : "delivered",
		  outcome.failure ? outcome.failure->what : "");
	pthread_mutex_lock(&queue->lock);
	bool failed = outcome.failure, recovered = !failed && backoff;
	if (!failed) {
		queue->delivered++;
		upload_free(upload);
	} else if (outcome.is_final) {
		drop(queue, upload, DROP_REFUSED);
	} else {
		upload->next = queue->first;
		queue->first = upload;
		queue->last = queue->last ?: upload;
		queue->bytes += queued_size(upload);
		drop_excess(queue);
	}
	auto_free char *warning = failed ? failure_warning(queue, outcome.failure) : NULL;
	pthread_mutex_unlock(&queue->lock);
	if (warning)
		queue->warn(warning);
	if (recovered)
		queue->info("Profiles are being delivered again.");
	pthread_mutex_lock(&queue->lock);
	if (!failed || outcome.is_final)
		return 0;
	return MAX(MIN(MAX(2 * backoff, FIRST_BACKOFF), MAX_BACKOFF),
		   MIN(outcome.retry_after, MAX_RETRY_AFTER));
}

static void wait_until(struct upload_queue *queue, uint64_t time)
{
	pthread_cond_timedwait(&queue->changed, &queue->lock,
			       &(struct timespec){ time / SECOND, time % SECOND });
}

static void *run(void *context)
{
	struct upload_queue *queue = context;
	uint64_t backoff = 0, next_try = 0;
	bool is_ending = false;

	pthread_mutex_lock(&queue->lock);
	for (uint64_t now;
	     now = clock_now(), !queue->give_up_at || (queue->first && now < queue->give_up_at);) {
		if (queue->give_up_at && !is_ending)
			next_try = 0;
		is_ending = queue->give_up_at;
		if (!queue->first) {
			pthread_cond_wait(&queue->changed, &queue->lock);
		} else if (now < next_try) {
			wait_until(queue, is_ending ? MIN(next_try, queue->give_up_at) : next_try);
		} else {
			backoff = deliver_first(queue,
						is_ending ? MIN(backoff, FIRST_BACKOFF) : backoff);
			/*
			 * Add jitter, so that agents that lost their server do not all retry at
			 * once.
			 */
			next_try = clock_now() + backoff + now % (backoff / 4 + 1);
		}
	}
	while (queue->first)
		drop(queue, take_first(queue), DROP_AT_EXIT);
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
	pthread_mutex_lock(&queue->lock);
	upload->next = NULL;
	*(queue->last ? &queue->last->next : &queue->first) = upload;
	queue->last = upload;
	queue->bytes += queued_size(upload);
	drop_excess(queue);
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->changed);
}

void upload_queue_finish(struct upload_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->give_up_at = clock_now() + SHUTDOWN_TIMEOUT;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->changed);
	pthread_join(queue->thread, NULL);
	free(queue->last_failure);
}
