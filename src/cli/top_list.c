#include <poll.h>

#include "base/clock.h"
#include "cli/top.h"
#include "live/process_table.h"

static bool is_readable_by(int fd, uint64_t deadline)
{
	return poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, clock_timeout(deadline)) > 0;
}

static bool print_table(const struct top_options *options, const struct process_table *table)
{
	__attribute__((cleanup(lines_free))) line_list lines = { 0 };

	if (options->form == TOP_JSON)
		process_table_json(table, &(struct json){ .out = stdout });
	else
		process_table_lines(table, 0, 0, &lines);
	return top_print_lines(&lines);
}

/* Moves the selection by `step` rows, and draws the table so that the selected row is in view. */
static void draw(const struct screen *screen, const struct process_table *table, pid_t *selected,
		 int step)
{
	__attribute__((cleanup(lines_free))) line_list lines = { 0 };
	long row = 0, room = MAX((long)screen->height - 2, 1);

	vec_each(other, &table->rows)
		row = other->pid == *selected ? other - table->rows.at : row;
	row = MAX(MIN(row + step, (long)table->rows.len - 1), 0);
	*selected = table->rows.len ? table->rows.at[row].pid : 0;
	process_table_lines(table, MAX(row + 1 - room, 0), *selected, &lines);
	screen_draw(screen, &lines, "Up, Down: choose   Enter: watch   q: quit");
}

/* Takes keys until `deadline`. Returns false once the user has chosen, or wants to quit. */
static bool take_keys(struct screen *screen, const struct process_table *table, int signal_fd,
		      uint64_t deadline, pid_t *selected, pid_t *chosen)
{
	for (int key = SCREEN_NO_KEY; key != SCREEN_QUIT && !is_readable_by(signal_fd, 0);
	     key = screen_wait(screen, signal_fd, deadline)) {
		*chosen = key == SCREEN_ENTER ? *selected : 0;
		draw(screen, table, selected, (key == SCREEN_DOWN) - (key == SCREEN_UP));
		if (*chosen || clock_now() >= deadline)
			return !*chosen;
	}
	return false;
}

struct error *top_list(const struct top_options *options, pid_t *chosen)
{
	__attribute__((cleanup(process_table_deinit))) struct process_table table = { 0 };
	__attribute__((cleanup(screen_close))) struct screen screen = { 0 };
	uint64_t end = options->duration ? clock_now() + options->duration : UINT64_MAX;
	pid_t selected = 0;

	if (options->form == TOP_SCREEN)
		TRY(screen_open(&screen));
	for (bool goes_on = true; goes_on && clock_now() < end;) {
		uint64_t next = MIN(clock_now() + options->interval, end);
		process_table_update(&table);
		goes_on = screen.terminal ? take_keys(&screen, &table, options->signal_fd, next,
						      &selected, chosen) :
					    print_table(options, &table) &&
						    !is_readable_by(options->signal_fd, next);
	}
	return NULL;
}
