#include "live/screen.h"

#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <wchar.h>

#include "base/clock.h"
#include "base/text.h"

#define CONTROL(letter) ((letter)&0x1f)

bool screen_is_available(void)
{
	return isatty(STDOUT_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp() &&
	       strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
}

static sigset_t resize_signal(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGWINCH);
	return signals;
}

void screen_prepare(void)
{
	sigset_t signals = resize_signal();

	sigprocmask(SIG_BLOCK, &signals, NULL);
	setlocale(LC_CTYPE, "");
}

static void take_size(struct screen *screen)
{
	struct winsize window = { 0 };

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_row && window.ws_col)
		resize_term(window.ws_row, window.ws_col);
	screen->width = getmaxx(stdscr);
	screen->height = getmaxy(stdscr);
	clearok(curscr, true);
}

struct error *screen_open(struct screen *screen)
{
	sigset_t signals = resize_signal();

	screen->terminal = newterm(NULL, stdout, stdin) ?: newterm("vt100", stdout, stdin);
	if (!screen->terminal)
		return error_remedy(error_with(STATUS_PLATFORM,
					       "there is no description of the terminal '%s'",
					       getenv("TERM")),
				    "install ncurses-base, or use --batch");
	screen->resize_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	/* In raw mode, no key can stop us while a runtime waits for us to read. */
	raw();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	take_size(screen);
	return NULL;
}

static void draw_line(const struct screen *screen, int row, const char *text, attr_t attributes)
{
	size_t used = 0;

	move(row, 0);
	attrset(attributes);
	while (*text) {
		wchar_t character = (wchar_t)text_next(&text);
		int columns = wcwidth(character);
		used += columns < 0 ? 1 : columns;
		if (used > screen->width)
			return;
		addnwstr(columns < 0 ? L"?" : &character, 1);
	}
	for (; attributes & A_REVERSE && used < screen->width; used++)
		addch(' ');
}

void screen_draw(const struct screen *screen, const line_list *lines, const char *footer)
{
	static const attr_t attributes[] = { [STYLE_HEADING] = A_REVERSE,
					     [STYLE_WARNING] = A_BOLD,
					     [STYLE_SELECTED] = A_REVERSE | A_BOLD };
	auto_free char *safe = text_printable(footer);

	erase();
	for (size_t row = 0; row < lines->len && row + 1 < screen->height; row++)
		draw_line(screen, (int)row, lines->at[row].text, attributes[lines->at[row].style]);
	draw_line(screen, (int)screen->height - 1, safe, A_BOLD);
	refresh();
}

int screen_wait(struct screen *screen, int fd, uint64_t deadline)
{
	struct pollfd fds[] = { { STDIN_FILENO, POLLIN, 0 },
				{ screen->resize_fd, POLLIN, 0 },
				{ fd, POLLIN, 0 } };
	struct signalfd_siginfo signal;

	poll(fds, ARRAY_SIZE(fds), clock_timeout(deadline));
	if (read(screen->resize_fd, &signal, sizeof(signal)) > 0)
		take_size(screen);
	if (fds[0].revents & (POLLHUP | POLLERR))
		return SCREEN_QUIT;
	int key = fds[0].revents ? getch() : ERR;
	switch (key) {
	case 'q':
	case 'Q':
	case CONTROL('c'):
	case CONTROL('\\'):
		return SCREEN_QUIT;
	case KEY_UP:
	case 'k':
		return SCREEN_UP;
	case KEY_DOWN:
	case 'j':
		return SCREEN_DOWN;
	case KEY_ENTER:
	case '\n':
	case '\r':
		return SCREEN_ENTER;
	default:
		return key > 0 && key < 128 ? key : SCREEN_NO_KEY;
	}
}

void screen_close(struct screen *screen)
{
	if (!screen->terminal)
		return;
	endwin();
	delscreen(screen->terminal);
	screen->terminal = NULL;
	close_if_open(&screen->resize_fd);
}
