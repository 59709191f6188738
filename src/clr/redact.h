/* redact.h - take the values that may be secrets out of SQL, URLs and connection strings. */
#pragma once

#include "base/buf.h"

/* Appends SQL with a ? for each string and number, and without its comments. */
void redact_sql(struct buf *out, const char *sql);
/* Appends a URL or a path without its query string and fragment. */
void redact_url(struct buf *out, const char *url);
/* Appends a database's message with a ? for all that it quotes. */
void redact_message(struct buf *out, const char *message);
/* Appends text that may hold a connection string, without the password and all that follows it. */
void redact_password(struct buf *out, const char *text);
