#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

static bool is_surrogate(uint32_t character)
{
	return character >= 0xd800 && character < 0xe000;
}

uint32_t text_next(const char **text)
{
	static const uint32_t smallest[] = { 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)(*text)++;

	if (bytes[0] < 0x80)
		return bytes[0];
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return REPLACEMENT_CHARACTER;
	int more = 1 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	uint32_t character = bytes[0] & (0x3f >> more);
	for (int i = 1; i <= more; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return REPLACEMENT_CHARACTER;
		character = character << 6 | (bytes[i] & 0x3f);
	}
	if (character < smallest[more] || character > 0x10ffff || is_surrogate(character))
		return REPLACEMENT_CHARACTER;
	*text += more;
	return character;
}

void text_put(struct buf *out, uint32_t character)
{
	static const uint8_t lead[] = { 0, 0xc0, 0xe0, 0xf0 };
	int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

	buf_u8(out, lead[more] | character >> (6 * more));
	while (more--)
		buf_u8(out, 0x80 | (character >> (6 * more) & 0x3f));
}

void text_from_wide(struct buf *out, struct cursor units)
{
	size_t count = cursor_left(&units) / 2, plain = 0;
	const uint8_t *from = units.data + units.pos;

	/* Most text is all ASCII. One more byte leaves room for a NUL. */
	uint8_t *to = vec_reserve(out, out->len + count + 1);
	for (to += out->len; plain < count && from[2 * plain] < 0x80 && !from[2 * plain + 1];
	     plain++)
		to[plain] = from[2 * plain];
	out->len += plain;
	cursor_take(&units, 2 * plain);
	while (cursor_left(&units) >= 2) {
		uint32_t character = cursor_u16(&units);
		if ((character & 0xfc00) == 0xd800 &&
		    (cursor_peek(units, units.pos, 2) & 0xfc00) == 0xdc00)
			character = 0x10000 + ((character & 0x3ff) << 10) +
				    (cursor_u16(&units) & 0x3ff);
		text_put(out, is_surrogate(character) ? REPLACEMENT_CHARACTER : character);
	}
}

void text_decode_file(struct buf *bytes, struct buf *text)
{
	struct cursor c = cursor_over(bytes->at, bytes->len);
	uint16_t first = cursor_peek(c, 0, 2);
	bool big_endian = first == 0xfffe || (first && !(first & 0xff));

	for (size_t i = 0; big_endian && i + 1 < bytes->len; i += 2)
		buf_patch(bytes, i, __builtin_bswap16(cursor_peek(c, i, 2)), 2);
	if (big_endian || first == 0xfeff || (first && first < 0x100))
		text_from_wide(text, c);
	else
		buf_bytes(text, bytes->at, bytes->len);
	if (text_starts(buf_string(text), "\xef\xbb\xbf"))
		buf_consume(text, 3);
}

char *text_read_wide(struct cursor *c)
{
	struct buf text = { 0 };

	text_from_wide(&text, cursor_wide(c));
	return buf_string(&text);
}

bool wide_skip(struct cursor *wide, const char *prefix)
{
	struct cursor c = *wide;

	for (; *prefix; prefix++) {
		if (cursor_u16(&c) != *prefix)
			return false;
	}
	*wide = cursor_split(&c, cursor_left(&c));
	return true;
}

bool wide_equals(struct cursor wide, const char *ascii)
{
	return wide.len == 2 * strlen(ascii) && wide_skip(&wide, ascii);
}

bool wide_ends(struct cursor wide, const char *suffix)
{
	struct cursor end = cursor_at(wide, wide.len - 2 * strlen(suffix));

	return wide_skip(&end, suffix);
}

void text_to_wide(struct buf *out, const char *text)
{
	while (*text) {
		uint32_t character = text_next(&text);
		if (character >= 0x10000) {
			buf_u16(out, 0xd800 | (character - 0x10000) >> 10);
			character = 0xdc00 | (character & 0x3ff);
		}
		buf_u16(out, character);
	}
	buf_u16(out, 0);
}

static bool reorders_text(uint32_t character)
{
	return (character >= 0x2028 && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}

char *text_printable(const char *text)
{
	struct buf out = { 0 };

	while (*text) {
		uint32_t character = text_next(&text);
		if (character < 0x20 || (character >= 0x7f && character < 0xa0))
			buf_printf(&out, "\\x%02x", character);
		else if (reorders_text(character))
			buf_printf(&out, "\\u%04x", character);
		else
			text_put(&out, character);
	}
	return buf_string(&out);
}

char *text_hex(const uint8_t *bytes, size_t len)
{
	struct buf out = { 0 };

	for (size_t i = 0; i < len; i++) {
		buf_u8(&out, "0123456789abcdef"[bytes[i] >> 4]);
		buf_u8(&out, "0123456789abcdef"[bytes[i] & 0xf]);
	}
	return buf_string(&out);
}

char *text_identifier(const char *name)
{
	char *text = xasprintf("%s%.200s", isalpha((unsigned char)*name) ? "" : "_", name);

	for (char *at = text; *at; at++)
		*at = isalnum((unsigned char)*at) ? *at : '_';
	return text;
}

char *text_trim(char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	size_t len = strlen(text);
	while (len && isspace((unsigned char)text[len - 1]))
		text[--len] = '\0';
	return text;
}

char *text_unquote(char *text)
{
	static const char *const pairs[][2] = {
		{ "\"", "\"" }, { "'", "'" }, { "\u201c", "\u201d" }, { "\u2018", "\u2019" }
	};

	text = text_trim(text);
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		if (!text_starts(text, pairs[i][0]))
			continue;
		char *inside = text + strlen(pairs[i][0]);
		if (!text_ends(inside, pairs[i][1]))
			break;
		inside[strlen(inside) - strlen(pairs[i][1])] = '\0';
		return text_trim(inside);
	}
	return text;
}

char *text_next_item(char **list, const char *separators)
{
	while (*list) {
		char *item = text_trim(strsep(list, separators));
		if (*item)
			return item;
	}
	return NULL;
}

char *text_next_line(const char **text)
{
	size_t len = strcspn(*text, "\r\n");
	char *line = xstrndup(*text, len);

	*text += len + ((*text)[len] != '\0') + text_starts(*text + len, "\r\n");
	return line;
}

bool text_ends(const char *text, const char *suffix)
{
	size_t len = strlen(text), suffix_len = strlen(suffix);
	return len >= suffix_len && strcmp(text + len - suffix_len, suffix) == 0;
}

const char *text_any_basename(const char *path)
{
	const char *backslash = strrchr(path, '\\');

	return text_basename(backslash ? backslash + 1 : path);
}

const char *text_basename(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

bool text_to_u64(const char *text, int base, uint64_t *ret)
{
	char *end;

	if (!isxdigit((unsigned char)*text))
		return false;
	errno = 0;
	*ret = strtoull(text, &end, base);
	return !errno && !*end;
}

struct label format_count(uint64_t count)
{
	struct label label = { 0 };
	char digits[24];
	int len = snprintf(digits, sizeof(digits), "%lu", count), out = 0;

	for (int i = 0; i < len; i++) {
		if (i && (len - i) % 3 == 0)
			label.text[out++] = ',';
		label.text[out++] = digits[i];
	}
	return label;
}

/* Formats `amount` to three significant digits. Each of `units` is 1000 times the one before. */
static struct label format_scaled(uint64_t amount, const char *const units[4])
{
	struct label label;
	double value = (double)amount;
	int unit = 0;

	for (; value >= 999.5 && unit < 3; unit++)
		value /= 1000;
	int decimals = unit ? (value < 99.95) + (value < 9.995) : 0;
	snprintf(label.text, sizeof(label.text), "%.*f %s", decimals, value, units[unit]);
	return label;
}

struct label format_counted(uint64_t count, const char *noun)
{
	struct label label;

	snprintf(label.text, sizeof(label.text), "%.26s %.19s%s", format_count(count).text, noun,
		 count == 1 ? "" : "s");
	return label;
}

struct label format_size(uint64_t bytes)
{
	return format_scaled(bytes, (const char *const[]){ "B", "kB", "MB", "GB" });
}

struct label format_time(uint64_t ns)
{
	return format_scaled(ns, (const char *const[]){ "ns", "us", "ms", "s" });
}

bool text_to_size(const char *text, uint64_t *ret)
{
	static const struct {
		const char *name;
		double bytes;
	} units[] = { { "B", 1 },	 { "kB", 1e3 },	    { "MB", 1e6 },     { "GB", 1e9 },
		      { "KiB", 0x1p10 }, { "MiB", 0x1p20 }, { "GiB", 0x1p30 }, { "k", 1e3 },
		      { "K", 1e3 },	 { "M", 1e6 },	    { "G", 1e9 } };
	const char *unit = text + strspn(text, "0123456789.");
	char *end;
	double number = strtod(text, &end);

	for (size_t i = 0; end == unit && unit > text && i < ARRAY_SIZE(units); i++) {
		if ((units[i].name[1] ? strcasecmp : strcmp)(unit, units[i].name) == 0) {
			*ret = (uint64_t)MIN(number * units[i].bytes, 0x1p62);
			return true;
		}
	}
	return false;
}

void text_put_base64(struct buf *out, const uint8_t *bytes, size_t len)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (size_t at = 0; at < len; at += 3) {
		size_t count = MIN(len - at, 3);
		uint32_t group = 0;
		for (size_t i = 0; i < count; i++)
			group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
		for (size_t i = 0; i < 4; i++)
			buf_u8(out, i <= count ? digits[group >> (18 - 6 * i) & 63] : '=');
	}
}
