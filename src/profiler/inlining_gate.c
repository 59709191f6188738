#include "profiler/inlining_gate.h"

#include <poll.h>
#include <pthread.h>

#include "base/clock.h"

/* A compilation that began before the callbacks did has this long to ask again, or to end. */
#define UNSEEN_COMPILATION_MS 100
#define PATIENCE (10 * SECOND)
/* A compilation gives way to a closing gate for this long. One that is inside may be waiting for
 * it. */
#define COURTESY_MS 50
#define STALE_CHECK_TIME (200 * MILLISECOND)

/* The gate is closed for as long as the closing thread holds this. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_closed;
static _Atomic bool is_closing;
static uint64_t opened_at;
static unsigned inside; /* the compilations that have been allowed to inline */
static _Atomic unsigned generation;
static __thread unsigned passed_in; /* the generation in which this thread is inside, or 0 */

void inlining_gate_reset(void)
{
	pthread_mutex_lock(&lock);
	generation++;
	inside = 0;
	pthread_mutex_unlock(&lock);
}

bool inlining_gate_close(void)
{
	poll(NULL, 0, UNSEEN_COMPILATION_MS);
	is_closing = true;
	for (uint64_t deadline = clock_now() + PATIENCE; clock_now() < deadline; poll(NULL, 0, 1)) {
		pthread_mutex_lock(&lock);
		is_closed = !inside;
		if (is_closed)
			break;
		pthread_mutex_unlock(&lock);
	}
	is_closing = false;
	return is_closed;
}

void inlining_gate_open(void)
{
	if (!is_closed)
		return;
	is_closed = false;
	opened_at = clock_now();
	pthread_mutex_unlock(&lock);
}

bool inlining_gate_pass(void)
{
	if (passed_in == generation)
		return true;
	for (int waited = 0; is_closing && waited < COURTESY_MS; waited++)
		poll(NULL, 0, 1);
	pthread_mutex_lock(&lock);
	inside++;
	passed_in = generation;

	/* The runtime has made its checks just before this call, perhaps while the gate was closed.
	 */
	bool is_current = clock_now() > opened_at + STALE_CHECK_TIME;

	pthread_mutex_unlock(&lock);
	return is_current;
}

void inlining_gate_leave(void)
{
	if (passed_in != generation)
		return;
	pthread_mutex_lock(&lock);
	inside -= passed_in == generation;
	passed_in = 0;
	pthread_mutex_unlock(&lock);
}
