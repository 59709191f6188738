/* screen.h - the terminal, taken over through ncurses. One thread at a time may use it. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "live/lines.h"

/* screen_wait() returns these, and the characters of other keys. */
enum screen_key { SCREEN_NO_KEY, SCREEN_QUIT = 256, SCREEN_UP, SCREEN_DOWN, SCREEN_ENTER };

struct screen {
	void *terminal; /* NULL while it is not open */
	int resize_fd;
	size_t width, height;
};

/* Whether standard input and output are a terminal that can draw, and we are in its foreground. */
bool screen_is_available(void);

/* Blocks the signal of a resize. Call it before starting any thread. */
void screen_prepare(void);

struct error *screen_open(struct screen *screen);

/* Shows as many of the lines as fit, and `footer` below them. */
void screen_draw(const struct screen *screen, const line_list *lines, const char *footer);

/* Waits for a key, for a new size, for `fd` to become readable, or until `deadline`. */
int screen_wait(struct screen *screen, int fd, uint64_t deadline);

/* Restores the terminal. It does nothing if the screen is not open. */
void screen_close(struct screen *screen);
