#include "agent/upload_queue.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#define FIRST_PAUSE (500 * MILLISECOND)
#define LONGEST_PAUSE (30 * SECOND)
#define LONGEST_ORDERED_PAUSE (300 * SECOND)
#define LAST_CHANCE (5 * SECOND)
#define WARNING_INTERVAL (60 * SECOND)
/* Pyroscope takes nothing that is over an hour old. */
#define OLDEST (3500 * SECOND)
#define UPLOAD_OVERHEAD KIB

static size_t weight_of(const struct upload *upload)
{
	return upload->profile.len + UPLOAD_OVERHEAD;
}

static struct upload *take_first(struct upload_queue *queue)
{
	struct upload *upload = queue->first;

	queue->first = upload->next;
	queue->last = queue->first ? queue->last : NULL;
	queue->bytes -= weight_of(upload);
	return upload;
}

static void drop(struct upload_queue *queue, struct upload *upload, enum drop_cause cause)
{
	queue->dropped[cause]++;
	upload_free(upload);
}

static void make_room(struct upload_queue *queue)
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
 * The same trouble is repeated once a minute, or when it first costs a profile. Takes over
 * `failure`.
 */
static char *complaint_about(struct upload_queue *queue, struct error *failure)
{
	auto_free char *why = error_text(failure);
	auto_free char *totals = upload_queue_totals(queue);
	uint64_t drops = queue->dropped[DROP_REFUSED] + queue->dropped[DROP_NO_ROOM] +
			 queue->dropped[DROP_TOO_OLD];
	uint64_t since = clock_now() - queue->warned_at;
	char *text = NULL;

	if (!queue->last_complaint || since > WARNING_INTERVAL ||
	    (drops && !queue->reported_drops) ||
	    (strcmp(why, queue->last_complaint) != 0 && since > SECOND)) {
		text = xasprintf("Cannot deliver to %s: %s%s%s. %s", queue->exporter->place, why,
				 failure->remedy ? "; " : "", failure->remedy ?: "", totals);
		replace_string(&queue->last_complaint, why);
		queue->warned_at = clock_now();
		queue->reported_drops = drops;
	}
	error_free(failure);
	return text;
}

/* Returns the pause before the next try. The lock is held, except while it waits or prints. */
static uint64_t deliver_first(struct upload_queue *queue, uint64_t pause)
{
	struct upload *upload = take_first(queue);

	if (queue->exporter->kind == EXPORTER_PYROSCOPE &&
	    upload->start_utc + OLDEST < clock_read(CLOCK_REALTIME)) {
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
	bool failed = outcome.failure, recovered = !failed && pause;
	if (!failed) {
		queue->delivered++;
		upload_free(upload);
	} else if (outcome.is_final) {
		drop(queue, upload, DROP_REFUSED);
	} else {
		upload->next = queue->first;
		queue->first = upload;
		queue->last = queue->last ?: upload;
		queue->bytes += weight_of(upload);
		make_room(queue);
	}
	auto_free char *complaint = failed ? complaint_about(queue, outcome.failure) : NULL;
	pthread_mutex_unlock(&queue->lock);
	if (complaint)
		queue->warn(complaint);
	if (recovered)
		queue->tell("Profiles are being delivered again.");
	pthread_mutex_lock(&queue->lock);
	if (!failed || outcome.is_final)
		return 0;
	return MAX(MIN(MAX(2 * pause, FIRST_PAUSE), LONGEST_PAUSE),
		   MIN(outcome.retry_after, LONGEST_ORDERED_PAUSE));
}

static void wait_until(struct upload_queue *queue, uint64_t time)
{
	pthread_cond_timedwait(&queue->changed, &queue->lock,
			       &(struct timespec){ time / SECOND, time % SECOND });
}

static void *run(void *context)
{
	struct upload_queue *queue = context;
	uint64_t pause = 0, next_try = 0;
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
			pause = deliver_first(queue, is_ending ? MIN(pause, FIRST_PAUSE) : pause);
			/* Agents that lost their server together should not all return together. */
			next_try = clock_now() + pause + now % (pause / 4 + 1);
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
	queue->bytes += weight_of(upload);
	make_room(queue);
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->changed);
}

void upload_queue_finish(struct upload_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->give_up_at = clock_now() + LAST_CHANCE;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->changed);
	pthread_join(queue->thread, NULL);
	free(queue->last_complaint);
}
