/* One process, live. A thread of its own shows the figures, so that a slow terminal holds up
 * nothing. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "chunks/flight_recorder.h"
#include "cli/cli.h"
#include "cli/destination.h"
#include "cli/recording.h"
#include "cli/top.h"
#include "live/monitor.h"
#include "record/recorder.h"

#define SAVED_TIME (30 * SECOND)
#define MESSAGE_TIME (8 * SECOND)
#define MAX_MESSAGES 100
#define TABLE_WIDTH 120
#define TABLE_HEIGHT 30

struct watch {
	const struct top_options *options;
	struct sink sink; /* It passes the records to the monitor and to the flight recorder. */
	struct monitor monitor;
	struct sink *recent;
	struct screen screen;
	pthread_t thread;
	bool has_thread;
	struct error *failure;
	int changed_fd, quit_fd;
	atomic_bool is_over;

	pthread_mutex_t lock; /* It guards the rest. */
	VEC(struct figures *) unshown;
	line_list messages; /* those that came while the screen was open */
	uint64_t message_at;
};

/* The recorder's callbacks for messages have no context. */
static struct watch *watching;

static void add_message(enum line_style style, const char *text)
{
	struct watch *w = watching;

	pthread_mutex_lock(&w->lock);
	bool is_kept = w->has_thread && w->options->form == TOP_SCREEN;
	if (is_kept && w->messages.len >= MAX_MESSAGES)
		free(w->messages.at[--w->messages.len].text);
	if (is_kept)
		lines_add(&w->messages, style, "%s", text);
	w->message_at = clock_now();
	pthread_mutex_unlock(&w->lock);
	eventfd_write(w->changed_fd, 1);
	if (!is_kept)
		(style == STYLE_WARNING ? print_notice : print_info)(text);
}

static void on_info(const char *text)
{
	add_message(STYLE_PLAIN, text);
}

static void on_notice(const char *text)
{
	add_message(STYLE_WARNING, text);
}

static void publish(void *context, struct figures *figures)
{
	struct watch *w = context;

	pthread_mutex_lock(&w->lock);
	if (w->unshown.len >= MAX_MESSAGES)
		figures_free(w->unshown.at[--w->unshown.len]);
	vec_push(&w->unshown, figures);
	pthread_mutex_unlock(&w->lock);
	eventfd_write(w->changed_fd, 1);
}

/* Returns the oldest figures that have not been shown, or NULL. */
static struct figures *take_figures(struct watch *w)
{
	struct figures *figures = NULL;

	pthread_mutex_lock(&w->lock);
	if (w->unshown.len) {
		figures = w->unshown.at[0];
		memmove(w->unshown.at, w->unshown.at + 1,
			--w->unshown.len * sizeof(struct figures *));
	}
	pthread_mutex_unlock(&w->lock);
	return figures;
}

static void draw(struct watch *w, const struct figures *figures)
{
	__attribute__((cleanup(lines_free))) line_list lines = { 0 };

	pthread_mutex_lock(&w->lock);
	auto_free char *footer =
		xstrdup(w->messages.len && clock_now() < w->message_at + MESSAGE_TIME ?
				vec_last(&w->messages)->text :
				"s: save the last 30 s as a trace   q: quit");
	pthread_mutex_unlock(&w->lock);
	if (figures)
		figures_lines(figures, w->screen.width, w->screen.height - 1, &lines);
	else
		lines_add(&lines, STYLE_HEADING, "Measuring process %u...", w->monitor.pid);
	screen_draw(&w->screen, &lines, footer);
}

static void *run_screen(void *context)
{
	struct watch *w = context;
	struct figures *shown = NULL;

	for (int key = SCREEN_NO_KEY; key != SCREEN_QUIT && !w->is_over;
	     key = screen_wait(&w->screen, w->changed_fd, UINT64_MAX)) {
		if (key == 's' || key == 'S') {
			flight_recorder_request(w->recent, "a key asked for it");
			on_info("Saving the last 30 s...");
		}
		eventfd_read(w->changed_fd, &(eventfd_t){ 0 });
		for (struct figures *next; (next = take_figures(w)); shown = next)
			figures_free(shown);
		draw(w, shown);
	}
	figures_free(shown);
	screen_close(&w->screen);
	eventfd_write(w->quit_fd, 1);
	return NULL;
}

static void *run_printer(void *context)
{
	struct watch *w = context;

	for (bool is_last = false; !is_last;) {
		poll(&(struct pollfd){ w->changed_fd, POLLIN, 0 }, 1, -1);
		eventfd_read(w->changed_fd, &(eventfd_t){ 0 });
		is_last = w->is_over;
		for (struct figures *figures; (figures = take_figures(w)); figures_free(figures)) {
			__attribute__((cleanup(lines_free))) line_list lines = { 0 };
			if (w->options->form == TOP_JSON)
				figures_json(figures, &(struct json){ .out = stdout });
			else
				figures_lines(figures, TABLE_WIDTH, TABLE_HEIGHT, &lines);
			is_last |= !top_print_lines(&lines);
		}
	}
	eventfd_write(w->quit_fd, 1);
	return NULL;
}

static void on_started(void *context)
{
	struct watch *w = context;
	bool has_screen = w->options->form == TOP_SCREEN;

	w->failure = has_screen ? screen_open(&w->screen) : NULL;
	pthread_mutex_lock(&w->lock);
	int errnum = w->failure ? 0 :
				  pthread_create(&w->thread, NULL,
						 has_screen ? run_screen : run_printer, w);
	w->failure = errnum ? error_errno(errnum, "cannot start a thread") : w->failure;
	w->has_thread = !w->failure;
	pthread_mutex_unlock(&w->lock);
}

static const char *on_check(void *context, uint64_t elapsed)
{
	struct watch *w = context;
	struct signalfd_siginfo signal;

	if (read(w->options->signal_fd, &signal, sizeof(signal)) > 0) {
		if (signal.ssi_signo != SIGUSR1)
			return "stopped by a signal";
		flight_recorder_request(w->recent, "SIGUSR1 asked for it");
	}
	return w->failure || eventfd_read(w->quit_fd, &(eventfd_t){ 0 }) == 0 ?
		       "the user has quit" :
		       NULL;
}

/* Gives the terminal back, and prints the messages that it showed only for a moment. */
static void stop_showing(struct watch *w)
{
	w->is_over = true;
	eventfd_write(w->changed_fd, 1);
	if (w->has_thread)
		pthread_join(w->thread, NULL);
	screen_close(&w->screen);
	pthread_mutex_lock(&w->lock);
	w->has_thread = false;
	vec_each(message, &w->messages)
		(message->style == STYLE_WARNING ? print_notice : print_info)(message->text);
	lines_free(&w->messages);
	pthread_mutex_unlock(&w->lock);
}

static void abandon(const struct error *why)
{
	stop_showing(watching);
	exit_with_error(why);
}

static struct error *on_begin(struct sink *sink, const struct trace_info *info)
{
	struct watch *w = container_of(sink, struct watch, sink);

	return w->recent->begin(w->recent, info) ?:
		       w->monitor.chunker.sink.begin(&w->monitor.chunker.sink, info);
}

static struct error *on_record(struct sink *sink, const struct record *record)
{
	struct watch *w = container_of(sink, struct watch, sink);

	return w->recent->record(w->recent, record) ?:
		       w->monitor.chunker.sink.record(&w->monitor.chunker.sink, record);
}

static struct error *on_advance(struct sink *sink, uint64_t time)
{
	struct watch *w = container_of(sink, struct watch, sink);

	return w->recent->advance(w->recent, time) ?:
		       w->monitor.chunker.sink.advance(&w->monitor.chunker.sink, time);
}

static struct error *record(struct watch *w, struct recorder_params *params,
			    struct file_sequence *files)
{
	struct triggers no_triggers = { 0 };

	watching = w;
	w->changed_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	w->quit_fd = params->stop_fds[1] = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	w->recent = flight_recorder_new(
		&(struct flight_recorder_config){ .window = SAVED_TIME,
						  .triggers = &no_triggers,
						  .files = files,
						  .frames = &params->tables->frames,
						  .info = on_info,
						  .warn = on_notice });
	monitor_init(&w->monitor);
	struct error *err = recorder_run(params);
	stop_showing(w);
	if (flight_recorder_finish(w->recent).failed && !err)
		err = error_with(STATUS_TRACING, "a trace could not be written");
	if (target_has_ended(target_spec_sole_target(params->spec)))
		say("Process %u has ended.", w->monitor.pid);
	flight_recorder_free(w->recent);
	monitor_deinit(&w->monitor);
	vec_each(figures, &w->unshown)
		figures_free(*figures);
	vec_free(&w->unshown);
	close_if_open(&w->changed_fd);
	close_if_open(&w->quit_fd);
	watching = NULL;
	return error_first(w->failure, err);
}

struct error *top_watch(const struct top_options *options, pid_t pid)
{
	__attribute__((cleanup(tables_deinit))) struct tables tables;
	tables_init(&tables);
	__attribute__((cleanup(record_config_deinit))) struct record_config config;
	record_config_init(&config);
	__attribute__((cleanup(target_spec_deinit))) struct target_spec spec = { 0 };
	__attribute__((cleanup(file_sequence_deinit))) struct file_sequence files = { 0 };
	auto_vec directory_list directories = { 0 };
	const char *output = arguments_get(options->arguments, "output");
	struct watch w = {
		.options = options,
		.sink = { .begin = on_begin, .record = on_record, .advance = on_advance },
		.monitor = { .tables = &tables,
			     .pid = pid,
			     .interval = options->interval,
			     .publish = publish,
			     .context = &w },
		.lock = PTHREAD_MUTEX_INITIALIZER
	};

	TRY(directories_of(options->arguments, "symbols", &directories));
	TRY(make_record_config(options->arguments, "top", "top", &config));
	TRY(target_spec_add_process(&spec, pid));
	TRY(connect_target(&spec, options->signal_fd));
	auto_free char *path = output ? xstrdup(output) :
					destination_default_path(spec.targets.at->name, "nettrace");
	struct error *unwritable = file_sequence_init(&files, path, 0, output);
	/* To watch needs no directory to write to. Saving then fails, and says why. */
	if (output)
		TRY(unwritable);
	error_free(unwritable);
	return record(&w,
		      &(struct recorder_params){ .config = &config,
						 .spec = &spec,
						 .symbol_directories = &directories,
						 .duration = options->duration,
						 .in_background = true,
						 .tables = &tables,
						 .sink = &w.sink,
						 .stop_fds = { options->signal_fd, -1 },
						 .notice = on_notice,
						 .started = on_started,
						 .check = on_check,
						 .abandon = abandon,
						 .context = &w },
		      &files);
}
