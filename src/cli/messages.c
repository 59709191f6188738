#include <stdatomic.h>

#include "base/stderr.h"
#include "base/text.h"
#include "cli/cli.h"

static atomic_bool status_shown;

void clear_status(void)
{
	if (status_shown)
		stderr_printf("\r\033[K");
	status_shown = false;
}

static void print_line(const char *prefix, const char *suffix, const char *format, va_list args)
{
	auto_vec struct buf text = { 0 };

	buf_vprintf(&text, format, args);
	auto_free char *safe = text_printable(buf_string(&text));
	stderr_printf("%s%s%s%s", status_shown ? "\r\033[K" : "", prefix, safe, suffix);
	status_shown = !*suffix;
}

#define PRINT_LINE(prefix, suffix, format)                \
	do {                                              \
		va_list args;                             \
		va_start(args, format);                   \
		print_line(prefix, suffix, format, args); \
		va_end(args);                             \
	} while (0)

void say(const char *format, ...)
{
	PRINT_LINE("", "\n", format);
}

void warn(const char *format, ...)
{
	PRINT_LINE("[WARNING] ", "\n", format);
}

void show_status(const char *format, ...)
{
	/* Status lines do not pile up behind a terminal that is stopped. */
	if (!stderr_is_behind() && isatty(STDERR_FILENO))
		PRINT_LINE("", "", format);
}

void print_error(const struct error *err)
{
	auto_free char *text = error_text(err);

	say("[ERROR] %s", text);
	if (err->remedy)
		say("        Hint: %s", err->remedy);
}

void exit_with_error(const struct error *err)
{
	stderr_stop_queueing();
	print_error(err);
	_exit(err->status);
}
