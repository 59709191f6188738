/* text.h - encodings, lists and numbers in text. Strings are UTF-8 unless a name says otherwise. */
#pragma once

#include "base/buf.h"
#include "base/cursor.h"

#define REPLACEMENT_CHARACTER 0xfffdU

/* Decodes the character at `*text` and steps past it. A bad byte gives REPLACEMENT_CHARACTER. */
uint32_t text_next(const char **text);
void text_put(struct buf *out, uint32_t character);
/* Appends UTF-16 `units` as UTF-8. */
void text_from_wide(struct buf *out, struct cursor units);
/*
 * Appends a file's bytes, which it may change, as UTF-8. UTF-16 without a byte order mark is
 * recognised by the zero byte in its first character, which is taken to be ASCII.
 */
void text_decode_file(struct buf *bytes, struct buf *text);
/* Reads a zero-terminated UTF-16 string. The caller frees the result. */
char *text_read_wide(struct cursor *c);
/* These three compare UTF-16 with ASCII. wide_skip() steps past `prefix` if `wide` starts so. */
bool wide_equals(struct cursor wide, const char *ascii);
bool wide_ends(struct cursor wide, const char *suffix);
bool wide_skip(struct cursor *wide, const char *prefix);
/* Appends `text` as UTF-16 with a zero unit at the end. */
void text_to_wide(struct buf *out, const char *text);
/* Returns a copy that is safe on a terminal: valid UTF-8, with control characters escaped. */
char *text_printable(const char *text);
/* Returns a copy that has only letters, digits and underscores, and does not start with a digit. */
char *text_identifier(const char *name);
char *text_hex(const uint8_t *bytes, size_t len);

/* Cuts white space off both ends, in place. */
char *text_trim(char *text);
/* Like text_trim(), but also cuts off a pair of quotes: single or double, straight or curly. */
char *text_unquote(char *text);
/* Like strsep(), but trims the items and skips empty ones. */
char *text_next_item(char **list, const char *separators);
/* Returns a copy of the line at `*text`, and steps past it and its LF, CRLF or CR. */
char *text_next_line(const char **text);
bool text_ends(const char *text, const char *suffix);
const char *text_basename(const char *path);
/* The same for a path that may come from Windows. */
const char *text_any_basename(const char *path);
/* Accepts digits of `base` only, with "0x" optional in base 16. */
bool text_to_u64(const char *text, int base, uint64_t *ret);

/*
 * Parses a size such as 500kB, 1.5GiB or 100M. A one-letter unit (B, k, K, M or G) is
 * case-sensitive, because "5m" is a duration.
 */
bool text_to_size(const char *text, uint64_t *ret);
void text_put_base64(struct buf *out, const uint8_t *bytes, size_t len);

/* Short text returned by value, to be used as `format_count(n).text` inside one expression. */
struct label {
	char text[48];
};

struct label format_count(uint64_t count); /* 12,345 */
/* Returns "1 pause" or "12,345 pauses", for a noun whose plural takes an s. */
struct label format_counted(uint64_t count, const char *noun);
struct label format_size(uint64_t bytes); /* 1.2 MB */
struct label format_time(uint64_t ns);	  /* 3.25 ms */

static inline double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* This compares the first byte inline, as parsers try many prefixes and most differ there. */
static inline bool text_starts(const char *text, const char *prefix)
{
	return !*prefix || (*text == *prefix && strncmp(text, prefix, strlen(prefix)) == 0);
}
