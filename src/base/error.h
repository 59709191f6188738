/*
 * error.h - errors as values. NULL is success; modules return errors and only commands print them.
 *
 * An error says what failed, why (its errno or its cause) and, where we know, what would fix it.
 */
#pragma once

#include "base/alloc.h"

/* The process's exit code, with the meanings that dotnet-trace gives them. */
enum status {
	STATUS_FAILED = 1,   /* bad option, or the work could not start */
	STATUS_TRACING = 2,  /* the target or the output failed */
	STATUS_ARGUMENT = 3, /* a value makes no sense, or names nothing that exists */
	STATUS_PLATFORM = 4, /* this machine cannot do it */
};

struct error {
	char *what; /* "" if the error has no message and only carries a status */
	int errnum; /* 0 unless a system call failed */
	char *remedy;
	enum status status;
	struct error *cause; /* owned */
};

never_null struct error *error_new(const char *format, ...) printf_like(1);
never_null struct error *error_errno(int errnum, const char *format, ...) printf_like(2);
never_null struct error *error_with(enum status status, const char *format, ...) printf_like(2);
/* Returns a new error that owns `cause`, and takes over its status and remedy. */
never_null struct error *error_wrap(struct error *cause, const char *format, ...) printf_like(2);
/* These two change `err` and return it. */
never_null struct error *error_remedy(struct error *err, const char *format, ...) printf_like(2);
never_null struct error *error_status(struct error *err, enum status status);

/* Returns the errno at the root of the chain of causes, or 0. */
int error_errnum(const struct error *err);
/* Returns "what: cause: strerror", without the remedy. The caller frees it. */
char *error_text(const struct error *err);
void error_free(struct error *err);
/* Returns `first` and frees `second`. If `first` is NULL, it returns `second`. */
struct error *error_first(struct error *first, struct error *second);

/* Returns from the calling function if `call` fails. */
#define TRY(call)                                \
	do {                                     \
		struct error *failure_ = (call); \
		if (failure_)                    \
			return failure_;         \
	} while (0)
