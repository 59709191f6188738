#include "live/lines.h"

#include "base/text.h"

void lines_add(line_list *lines, enum line_style style, const char *format, ...)
{
	auto_vec struct buf text = { 0 };
	va_list args;

	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	vec_push(lines, (struct screen_line){ text_printable(buf_string(&text)), style });
}

void lines_add_wrapped(line_list *lines, enum line_style style, const char *text, size_t width,
		       size_t most)
{
	for (size_t count = 0; *text && count < most; count++) {
		size_t len = strlen(text);
		const char *space = len + 2 > width && count + 1 < most && width > 2 ?
					    memrchr(text, ' ', width - 2) :
					    NULL;
		len = space ? (size_t)(space - text) : len;
		lines_add(lines, style, "%s%.*s", count ? "  " : "", (int)len, text);
		text += len + (space != NULL);
	}
}

void lines_free(line_list *lines)
{
	vec_each(line, lines)
		free(line->text);
	vec_free(lines);
}
