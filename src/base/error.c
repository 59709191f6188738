#include "base/error.h"

#include <string.h>

#include "base/buf.h"

#define FORMAT_ARGUMENTS(format)                  \
	({                                        \
		struct buf text = { 0 };          \
		va_list args;                     \
		va_start(args, format);           \
		buf_vprintf(&text, format, args); \
		va_end(args);                     \
		buf_string(&text);                \
	})

static struct error *create(char *what, int errnum, enum status status)
{
	struct error *err = xcalloc(1, sizeof(*err));

	err->what = what;
	err->errnum = errnum;
	err->status = status;
	return err;
}

struct error *error_new(const char *format, ...)
{
	return create(FORMAT_ARGUMENTS(format), 0, STATUS_FAILED);
}

struct error *error_errno(int errnum, const char *format, ...)
{
	return create(FORMAT_ARGUMENTS(format), errnum, STATUS_FAILED);
}

struct error *error_with(enum status status, const char *format, ...)
{
	return create(FORMAT_ARGUMENTS(format), 0, status);
}

struct error *error_wrap(struct error *cause, const char *format, ...)
{
	struct error *err = create(FORMAT_ARGUMENTS(format), 0, cause->status);

	err->cause = cause;
	err->remedy = cause->remedy;
	cause->remedy = NULL;
	return err;
}

struct error *error_remedy(struct error *err, const char *format, ...)
{
	free(err->remedy);
	err->remedy = FORMAT_ARGUMENTS(format);
	return err;
}

struct error *error_status(struct error *err, enum status status)
{
	err->status = status;
	return err;
}

int error_errnum(const struct error *err)
{
	while (err->cause)
		err = err->cause;
	return err->errnum;
}

char *error_text(const struct error *err)
{
	struct buf text = { 0 };

	for (; err; err = err->cause) {
		buf_printf(&text, "%s%s", text.len ? ": " : "", err->what);
		if (err->errnum)
			buf_printf(&text, ": %s", strerror(err->errnum));
	}
	return buf_string(&text);
}

void error_free(struct error *err)
{
	while (err) {
		struct error *cause = err->cause;
		free(err->what);
		free(err->remedy);
		free(err);
		err = cause;
	}
}

struct error *error_first(struct error *first, struct error *second)
{
	if (!first)
		return second;
	error_free(second);
	return first;
}
