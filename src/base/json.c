#include "base/json.h"

#include <math.h>

#include "base/text.h"

/* Below this, a double has bits to spare for three decimals. */
#define EXACT_THOUSANDTHS 1e12

static bool needs_escape(uint32_t character)
{
	return character < 0x20 || (character >= 0x7f && character < 0xa0) || character == '<' ||
	       character == 0x2028 || character == 0x2029 || character == REPLACEMENT_CHARACTER;
}

static bool is_plain_ascii(char c)
{
	return c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '<';
}

static void put_string(FILE *out, const char *text)
{
	putc_unlocked('"', out);
	while (*text) {
		if (is_plain_ascii(*text)) {
			putc_unlocked(*text++, out);
			continue;
		}
		const char *start = text;
		uint32_t character = text_next(&text);
		if (character == '"' || character == '\\')
			fprintf(out, "\\%c", character);
		else if (needs_escape(character))
			fprintf(out, "\\u%04x", character);
		else
			fwrite(start, 1, text - start, out);
	}
	putc_unlocked('"', out);
}

/* Writes `value` in decimal, padded with zeros to at least `least` digits. */
static void put_digits(FILE *out, uint64_t value, int least)
{
	if (value >= 10 || least > 1)
		put_digits(out, value / 10, least - 1);
	putc_unlocked('0' + (int)(value % 10), out);
}

static FILE *begin_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		putc_unlocked(',', json->out);
	json->needs_comma = true;
	if (key) {
		put_string(json->out, key);
		putc_unlocked(':', json->out);
	}
	return json->out;
}

void json_begin_object(struct json *json, const char *key)
{
	putc_unlocked('{', begin_value(json, key));
	json->needs_comma = false;
}

void json_end_object(struct json *json)
{
	putc_unlocked('}', json->out);
	json->needs_comma = true;
}

void json_begin_array(struct json *json, const char *key)
{
	putc_unlocked('[', begin_value(json, key));
	json->needs_comma = false;
}

void json_end_array(struct json *json)
{
	putc_unlocked(']', json->out);
	json->needs_comma = true;
}

void json_text(struct json *json, const char *key, const char *value)
{
	if (value)
		put_string(begin_value(json, key), value);
	else
		fputs("null", begin_value(json, key));
}

void json_uint(struct json *json, const char *key, uint64_t value)
{
	put_digits(begin_value(json, key), value, 1);
}

void json_int(struct json *json, const char *key, int64_t value)
{
	fprintf(begin_value(json, key), "%ld", value);
}

void json_double(struct json *json, const char *key, double value)
{
	if (isfinite(value))
		fprintf(begin_value(json, key), "%.17g", value);
	else
		json_text(json, key, NULL);
}

void json_bool(struct json *json, const char *key, bool value)
{
	fputs(value ? "true" : "false", begin_value(json, key));
}

void json_number(struct json *json, const char *key, double value)
{
	if (value >= 0 && value < EXACT_THOUSANDTHS) {
		uint64_t thousandths = ((uint64_t)(value * 2000) + 1) / 2;
		json_uint(json, key, thousandths / 1000);
		putc_unlocked('.', json->out);
		put_digits(json->out, thousandths % 1000, 3);
	} else if (isfinite(value)) {
		fprintf(begin_value(json, key), "%.3f", value);
	} else {
		json_text(json, key, NULL);
	}
}

void json_milliseconds(struct json *json, const char *key, uint64_t ns)
{
	json_number(json, key, (double)ns / 1e6);
}
