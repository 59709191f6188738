#include "record/request_throttle.h"

#include "base/clock.h"
#include "base/text.h"

#define AWAITS_PERIOD (500 * MILLISECOND)
/* Only a request that fits in a window is seen whole. */
#define WINDOW (2 * SECOND)
#define SHORTEST_PAUSE (500 * MILLISECOND)
#define LONGEST_PAUSE (30 * SECOND)
/* Await sites return once they would have taken under half of the limit for this long. */
#define CALM_TIME (6 * SECOND)

uint64_t request_throttle_deadline(const struct request_throttle *t)
{
	if (!t->limit)
		return UINT64_MAX;
	return t->coverage == COVERAGE_NONE ?
		       t->resumes_at :
		       t->since + (t->coverage == COVERAGE_AWAITS ? AWAITS_PERIOD : WINDOW);
}

static enum request_coverage after_window(struct request_throttle *t, uint64_t now)
{
	if (t->rate > t->limit) {
		/* The pause brings the average rate down to the limit. */
		double pause = (double)(now - t->since) * ((double)t->rate / (double)t->limit - 1);
		t->resumes_at = now + (uint64_t)MIN(MAX(pause, SHORTEST_PAUSE), LONGEST_PAUSE);
		t->calm_since = 0;
		return COVERAGE_NONE;
	}
	bool is_calm = 2 * (double)t->rate * t->await_factor < (double)t->limit;
	t->calm_since = is_calm ? t->calm_since ?: t->since : 0;
	return is_calm && now - t->calm_since >= CALM_TIME ? t->wanted : COVERAGE_REQUESTS;
}

bool request_throttle_update(struct request_throttle *t, uint64_t now)
{
	enum request_coverage before = t->coverage;
	uint64_t basic = t->events[COVERAGE_REQUESTS], all = basic + t->events[COVERAGE_AWAITS];

	if (now < request_throttle_deadline(t))
		return false;
	t->rate = (uint64_t)((double)(before == COVERAGE_AWAITS ? all : basic) * SECOND /
			     (double)(now - t->since));
	if (before == COVERAGE_NONE) {
		t->coverage = COVERAGE_REQUESTS;
	} else if (before == COVERAGE_REQUESTS) {
		t->coverage = after_window(t, now);
	} else if (t->rate > t->limit) {
		t->coverage = COVERAGE_REQUESTS;
		t->await_factor = (double)all / (double)MAX(basic, 1);
		t->calm_since = 0;
	}
	t->since = now;
	memset(t->events, 0, sizeof(t->events));
	return t->coverage != before;
}

char *request_throttle_notice(const struct request_throttle *t, uint32_t pid)
{
	return xasprintf(
		"The requests of process %u wrote %s events a second, over the limit of %s, "
		"so %s. --max-request-events sets the limit.",
		pid, format_count(t->rate).text, format_count(t->limit).text,
		t->coverage ? "await sites were left out" :
			      "they were recorded only in windows of 2 s");
}
