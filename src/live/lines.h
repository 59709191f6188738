/* lines.h - the text of one screen, which a terminal shows in place and a pipe gets as it is. */
#pragma once

#include "base/buf.h"

enum line_style { STYLE_PLAIN, STYLE_HEADING, STYLE_WARNING, STYLE_SELECTED };

struct screen_line {
	char *text; /* valid UTF-8 without control characters */
	enum line_style style;
};

typedef VEC(struct screen_line) line_list;

void lines_add(line_list *lines, enum line_style style, const char *format, ...) printf_like(3);

/* Adds `text` in up to `most` lines of about `width` bytes. The last takes all that is left. */
void lines_add_wrapped(line_list *lines, enum line_style style, const char *text, size_t width,
		       size_t most);

void lines_free(line_list *lines);
