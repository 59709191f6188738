#include "base/clock.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#define MAX_SECONDS (10 * 366 * 86400.0)

/*
 * Reads digits, and a fractional part if `fraction` allows one. strtod() alone would also accept
 * signs, exponents and "nan".
 */
static bool read_number(const char **text, bool fraction, double *ret)
{
	size_t len = strspn(*text, "0123456789");

	if (!len)
		return false;
	if (fraction && (*text)[len] == '.' && isdigit((unsigned char)(*text)[len + 1]))
		len += 1 + strspn(*text + len + 1, "0123456789");
	auto_free char *digits = xstrndup(*text, len);
	*ret = strtod(digits, NULL);
	*text += len;
	return true;
}

static bool parse_with_units(const char *text, double *seconds)
{
	static const struct {
		const char *name;
		double seconds;
	} units[] = { { "us", 1e-6 }, { "ms", 1e-3 }, { "s", 1 },
		      { "m", 60 },    { "h", 3600 },  { "d", 86400 } };

	do {
		double value;
		size_t unit = 0;
		if (!read_number(&text, true, &value))
			return false;
		while (strncmp(text, units[unit].name, strlen(units[unit].name)) != 0) {
			if (++unit == ARRAY_SIZE(units))
				return false;
		}
		*seconds += value * units[unit].seconds;
		text += strlen(units[unit].name);
	} while (*text);
	return true;
}

static bool parse_timespan(const char *text, double *seconds)
{
	double days = 0, hours, minutes, rest = 0;
	int colons = 0;

	for (const char *at = text; *at; at++)
		colons += *at == ':';
	if (colons == 3 || text[strspn(text, "0123456789")] == '.') {
		if (!read_number(&text, false, &days) || *text++ != (colons == 3 ? ':' : '.'))
			return false;
	}
	if (!read_number(&text, false, &hours) || *text++ != ':' ||
	    !read_number(&text, false, &minutes))
		return false;
	if (*text && (*text++ != ':' || !read_number(&text, true, &rest)))
		return false;
	*seconds = ((days * 24 + hours) * 60 + minutes) * 60 + rest;
	return !*text && minutes < 60 && rest < 60;
}

struct error *duration_parse(const char *text, uint64_t *ret)
{
	double seconds = 0;
	const char *end = text;

	if (read_number(&end, true, &seconds) && !*end) {
		if (seconds > 0)
			return error_remedy(error_new("the duration '%s' has no unit", text),
					    "write %ss for seconds or %sm for minutes", text, text);
	} else {
		seconds = 0;
		if (!(strchr(text, ':') ? parse_timespan : parse_with_units)(text, &seconds))
			return error_remedy(error_new("'%s' is not a duration", text),
					    "write it as 500ms, 30s, 5m, 1h30m or hh:mm:ss");
	}
	if (seconds > MAX_SECONDS)
		return error_new("the duration '%s' is over the limit of ten years", text);
	*ret = (uint64_t)(seconds * SECOND + 0.5);
	return NULL;
}
