#include "base/stderr.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>

#include "base/buf.h"

#define QUEUE_SIZE (16 * MIB)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct buf waiting; /* Each message ends with a NUL. */
static size_t unwritten;   /* The bytes in `waiting`, and those that the thread has taken. */
static size_t dropped;
static bool is_queueing, has_thread;

static void write_text(const char *text)
{
	for (size_t len = strlen(text); len;) {
		ssize_t n = write(STDERR_FILENO, text, len);
		if (n < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ STDERR_FILENO, POLLOUT, 0 }, 1, -1);
		else if (n == 0 || (n < 0 && errno != EINTR))
			return;
		text += MAX(n, 0);
		len -= MAX(n, 0);
	}
}

static void enqueue(const char *text)
{
	buf_bytes(&waiting, text, strlen(text) + 1);
	unwritten += strlen(text) + 1;
	pthread_cond_broadcast(&changed);
}

static void enqueue_drop_count(void)
{
	auto_free char *text = xasprintf(
		"[WARNING] Standard error was not being read; messages dropped: %zu.\n", dropped);

	enqueue(text);
	dropped = 0;
}

static void *run(void *context)
{
	pthread_mutex_lock(&lock);
	while (is_queueing || unwritten) {
		if (!unwritten) {
			pthread_cond_wait(&changed, &lock);
			continue;
		}
		auto_vec struct buf taken = waiting;
		waiting = (struct buf){ 0 };
		pthread_mutex_unlock(&lock);
		/* A write for each message keeps it whole among a command's output. */
		for (size_t at = 0; at < taken.len; at += strlen((char *)taken.at + at) + 1)
			write_text((char *)taken.at + at);
		pthread_mutex_lock(&lock);
		unwritten -= taken.len;
		if (dropped)
			enqueue_drop_count();
	}
	has_thread = false;
	pthread_cond_broadcast(&changed);
	pthread_mutex_unlock(&lock);
	return NULL;
}

static void await_thread(void)
{
	pthread_mutex_lock(&lock);
	while (has_thread && !is_queueing)
		pthread_cond_wait(&changed, &lock);
	pthread_mutex_unlock(&lock);
}

void stderr_printf(const char *format, ...)
{
	auto_vec struct buf text = { 0 };
	va_list args;

	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	pthread_mutex_lock(&lock);
	bool is_taken = is_queueing;
	if (is_taken && (dropped || (unwritten && unwritten + text.len > QUEUE_SIZE)))
		dropped++;
	else if (is_taken)
		enqueue(buf_string(&text));
	pthread_mutex_unlock(&lock);
	if (is_taken)
		return;
	await_thread();
	write_text(buf_string(&text));
}

struct error *stderr_start_queueing(void)
{
	pthread_t thread;

	await_thread();
	pthread_mutex_lock(&lock);
	int errnum = pthread_create(&thread, NULL, run, NULL);
	is_queueing = has_thread = !errnum;
	pthread_mutex_unlock(&lock);
	if (errnum)
		return error_errno(errnum, "cannot start a thread");
	pthread_detach(thread);
	atexit(await_thread);
	return NULL;
}

void stderr_stop_queueing(void)
{
	pthread_mutex_lock(&lock);
	is_queueing = false;
	pthread_cond_broadcast(&changed);
	pthread_mutex_unlock(&lock);
}

bool stderr_is_behind(void)
{
	pthread_mutex_lock(&lock);
	bool is_behind = unwritten;
	pthread_mutex_unlock(&lock);
	return is_behind;
}
