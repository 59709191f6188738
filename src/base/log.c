#include "base/log.h"

#include <errno.h>

#include "base/clock.h"
#include "base/stderr.h"
#include "base/text.h"

static const char *const names[DEBUG_SUBSYSTEMS] = {
	[DEBUG_ATTACH] = "attach",   [DEBUG_IPC] = "ipc",	[DEBUG_PERF] = "perf",
	[DEBUG_SYMBOLS] = "symbols", [DEBUG_UNWIND] = "unwind", [DEBUG_PIPELINE] = "pipeline",
	[DEBUG_UPLOAD] = "upload",
};

unsigned log_subsystems;
static uint64_t start;

struct error *log_enable(const char *list)
{
	auto_free char *copy = xstrdup(list);
	auto_vec struct buf known = { 0 };
	char *rest = copy;

	start = clock_now();
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		buf_printf(&known, "%s, ", names[i]);
	for (const char *name = text_next_item(&rest, ",") ?: ""; name;
	     name = text_next_item(&rest, ",")) {
		unsigned chosen = 0;
		for (size_t i = 0; i < ARRAY_SIZE(names); i++)
			chosen |= (strcasecmp(name, names[i]) == 0 || strcasecmp(name, "all") == 0)
				  << i;
		if (!chosen)
			return error_remedy(error_new("--debug has no subsystem '%s'", name),
					    "choose from %sand all", buf_string(&known));
		log_subsystems |= chosen;
	}
	return NULL;
}

static void write_line(enum log_subsystem subsystem, const struct error *err, const char *format,
		       va_list args)
{
	int errnum = errno;
	auto_vec struct buf text = { 0 };
	auto_free char *why = error_text(err);

	buf_vprintf(&text, format, args);
	buf_printf(&text, "%s%s", err ? ": " : "", why);
	auto_free char *safe = text_printable(buf_string(&text));
	stderr_printf("[%9.4f %s] %s\n", (double)(clock_now() - start) / SECOND, names[subsystem],
		      safe);
	errno = errnum;
}

void log_write(enum log_subsystem subsystem, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	write_line(subsystem, NULL, format, args);
	va_end(args);
}

struct error *log_failure(enum log_subsystem subsystem, struct error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (err && log_is_on(subsystem))
		write_line(subsystem, err, format, args);
	va_end(args);
	return err;
}
