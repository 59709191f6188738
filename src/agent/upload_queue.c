#include "agent/upload_queue.h"

#include "base/clock.h"
#include "base/text.h"

#define FIRST_PAUSE (500 * MILLISECOND)
#define LONGEST_PAUSE (30 * SECOND)
#define LONGEST_ORDERED_PAUSE (300 * SECOND)
#define LAST_CHANCE (5 * SECOND)
#define WARNING_INTERVAL (60 * SECOND)
/* Pyroscope takes nothing that is over an hour old. */
#define OLDEST (3500 * SECOND)
#define PARCEL_OVERHEAD KIB

static size_t weight_of(const struct parcel *parcel)
{
	return parcel->profile.len + PARCEL_OVERHEAD;
}

static struct parcel *take_first(struct outbox *o)
{
	struct parcel *parcel = o->first;

	o->first = parcel->next;
	o->last = o->first ? o->last : NULL;
	o->bytes -= weight_of(parcel);
	return parcel;
}

static void drop(struct outbox *o, struct parcel *parcel, enum drop_cause cause)
{
	o->dropped[cause]++;
	parcel_free(parcel);
}

static void make_room(struct outbox *o)
{
	while (o->bytes > o->limit && o->first != o->last)
		drop(o, take_first(o), DROP_NO_ROOM);
}

char *outbox_totals(const struct outbox *o)
{
	static const char *const causes[DROP_CAUSES] = { "were refused", "found the queue full",
							 "grew too old",
							 "were still queued at the end" };
	struct buf text = { 0 };
	uint64_t dropped = 0;

	for (enum drop_cause cause = 0; cause < DROP_CAUSES; cause++)
		dropped += o->dropped[cause];
	buf_printf(&text, "Profiles delivered: %s. Dropped: %s", format_count(o->delivered).text,
		   format_count(dropped).text);
	for (enum drop_cause cause = 0; cause < DROP_CAUSES; cause++) {
		if (o->dropped[cause])
			buf_printf(&text, "; %s %s", format_count(o->dropped[cause]).text,
				   causes[cause]);
	}
	buf_u8(&text, '.');
	return buf_string(&text);
}

/*
 * The same trouble is repeated once a minute, or when it first costs a profile. Takes over
 * `failure`.
 */
static char *complaint_about(struct outbox *o, struct error *failure)
{
	auto_free char *why = error_text(failure);
	auto_free char *totals = outbox_totals(o);
	uint64_t drops =
		o->dropped[DROP_REFUSED] + o->dropped[DROP_NO_ROOM] + o->dropped[DROP_TOO_OLD];
	uint64_t since = clock_now() - o->warned_at;
	char *text = NULL;

	if (!o->last_complaint || since > WARNING_INTERVAL || (drops && !o->reported_drops) ||
	    (strcmp(why, o->last_complaint) != 0 && since > SECOND)) {
		text = xasprintf("Cannot deliver to %s: %s%s%s. %s", o->backend->place, why,
				 failure->remedy ? "; " : "", failure->remedy ?: "", totals);
		replace_string(&o->last_complaint, why);
		o->warned_at = clock_now();
		o->reported_drops = drops;
	}
	error_free(failure);
	return text;
}

/* Returns the pause before the next try. The lock is held, except while it waits or prints. */
static uint64_t deliver_first(struct outbox *o, uint64_t pause)
{
	struct parcel *parcel = take_first(o);

	if (o->backend->kind == BACKEND_PYROSCOPE &&
	    parcel->start_utc + OLDEST < clock_read(CLOCK_REALTIME)) {
		drop(o, parcel, DROP_TOO_OLD);
		return 0;
	}
	pthread_mutex_unlock(&o->lock);
	struct outcome outcome = backend_deliver(o->backend, parcel, &o->give_up_at);
	pthread_mutex_lock(&o->lock);
	bool failed = outcome.failure, recovered = !failed && pause;
	if (!failed) {
		o->delivered++;
		parcel_free(parcel);
	} else if (outcome.is_final) {
		drop(o, parcel, DROP_REFUSED);
	} else {
		parcel->next = o->first;
		o->first = parcel;
		o->last = o->last ?: parcel;
		o->bytes += weight_of(parcel);
		make_room(o);
	}
	auto_free char *complaint = failed ? complaint_about(o, outcome.failure) : NULL;
	pthread_mutex_unlock(&o->lock);
	if (complaint)
		o->warn(complaint);
	if (recovered)
		o->tell("Profiles are being delivered again.");
	pthread_mutex_lock(&o->lock);
	if (!failed || outcome.is_final)
		return 0;
	return MAX(MIN(MAX(2 * pause, FIRST_PAUSE), LONGEST_PAUSE),
		   MIN(outcome.retry_after, LONGEST_ORDERED_PAUSE));
}

static void wait_until(struct outbox *o, uint64_t time)
{
	pthread_cond_timedwait(&o->changed, &o->lock,
			       &(struct timespec){ time / SECOND, time % SECOND });
}

static void *run(void *context)
{
	struct outbox *o = context;
	uint64_t pause = 0, next_try = 0;
	bool is_ending = false;

	pthread_mutex_lock(&o->lock);
	for (uint64_t now;
	     now = clock_now(), !o->give_up_at || (o->first && now < o->give_up_at);) {
		if (o->give_up_at && !is_ending)
			next_try = 0;
		is_ending = o->give_up_at;
		if (!o->first) {
			pthread_cond_wait(&o->changed, &o->lock);
		} else if (now < next_try) {
			wait_until(o, is_ending ? MIN(next_try, o->give_up_at) : next_try);
		} else {
			pause = deliver_first(o, is_ending ? MIN(pause, FIRST_PAUSE) : pause);
			/* Agents that lost their server together should not all return together. */
			next_try = clock_now() + pause + now % (pause / 4 + 1);
		}
	}
	while (o->first)
		drop(o, take_first(o), DROP_AT_EXIT);
	pthread_mutex_unlock(&o->lock);
	return NULL;
}

struct error *outbox_start(struct outbox *o)
{
	pthread_condattr_t attributes;

	pthread_mutex_init(&o->lock, NULL);
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&o->changed, &attributes);
	pthread_condattr_destroy(&attributes);
	int errnum = pthread_create(&o->thread, NULL, run, o);
	return errnum ? error_errno(errnum, "cannot start a thread") : NULL;
}

void outbox_add(struct outbox *o, struct parcel *parcel)
{
	pthread_mutex_lock(&o->lock);
	parcel->next = NULL;
	*(o->last ? &o->last->next : &o->first) = parcel;
	o->last = parcel;
	o->bytes += weight_of(parcel);
	make_room(o);
	pthread_mutex_unlock(&o->lock);
	pthread_cond_signal(&o->changed);
}

void outbox_finish(struct outbox *o)
{
	pthread_mutex_lock(&o->lock);
	o->give_up_at = clock_now() + LAST_CHANCE;
	pthread_mutex_unlock(&o->lock);
	pthread_cond_signal(&o->changed);
	pthread_join(o->thread, NULL);
	free(o->last_complaint);
}
