#include "record/await_windows.h"

#include "base/clock.h"

/* A runtime sends its events about every 100 ms, so a shorter time tells no rate. */
#define MEASURING_TIME (250 * MILLISECOND)
/* Up to this many events of await sites a second, stacks are taken all the time. */
#define QUIET_RATE 3000
/* A window is as long as this many events take. */
#define WINDOW_EVENTS 5000
#define SHORTEST_WINDOW (20 * MILLISECOND)
#define PAUSE (4 * SECOND)

struct await_windows await_windows_begin(uint64_t now, bool is_open)
{
	return (struct await_windows){ .next = now + MEASURING_TIME,
				       .is_open = is_open,
				       .since = now };
}

void await_windows_update(struct await_windows *w, uint64_t now)
{
	if (now < w->next)
		return;
	double rate = (double)w->events * SECOND / (double)(now - w->since);
	bool ends_window = w->is_open && w->closed_until > now;

	w->next = now + MEASURING_TIME;
	if (ends_window) {
		w->is_open = false;
	} else if (rate <= QUIET_RATE) {
		w->is_open = true;
		w->closed_until = 0;
	} else {
		w->is_open = !w->is_open && now >= w->closed_until;
		if (w->is_open)
			w->next = now +
				  MAX((uint64_t)(WINDOW_EVENTS / rate * SECOND), SHORTEST_WINDOW);
		if (now >= w->closed_until)
			w->closed_until = w->next + PAUSE;
	}
	w->since = now;
	w->events = 0;
}
