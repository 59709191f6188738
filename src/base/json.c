#include "base/json.h"

#include <math.h>

#include "base/text.h"

static bool needs_escape(uint32_t character)
{
	return character < 0x20 || (character >= 0x7f && character < 0xa0) || character == '<' ||
	       character == 0x2028 || character == 0x2029 || character == REPLACEMENT_CHARACTER;
}

static void put_string(FILE *out, const char *text)
{
	putc('"', out);
	while (*text) {
		const char *start = text;
		uint32_t character = text_next(&text);
		if (character == '"' || character == '\\')
			fprintf(out, "\\%c", character);
		else if (needs_escape(character))
			fprintf(out, "\\u%04x", character);
		else
			fwrite(start, 1, text - start, out);
	}
	putc('"', out);
}

static FILE *begin_value(struct json *json, const char *key)
{
	if (json->needs_comma)
		putc(',', json->out);
	json->needs_comma = true;
	if (key) {
		put_string(json->out, key);
		putc(':', json->out);
	}
	return json->out;
}

void json_begin_object(struct json *json, const char *key)
{
	putc('{', begin_value(json, key));
	json->needs_comma = false;
}

void json_end_object(struct json *json)
{
	putc('}', json->out);
	json->needs_comma = true;
}

void json_begin_array(struct json *json, const char *key)
{
	putc('[', begin_value(json, key));
	json->needs_comma = false;
}

void json_end_array(struct json *json)
{
	putc(']', json->out);
	json->needs_comma = true;
}

void json_string(struct json *json, const char *key, const char *value)
{
	if (value)
		put_string(begin_value(json, key), value);
	else
		fputs("null", begin_value(json, key));
}

void json_uint(struct json *json, const char *key, uint64_t value)
{
	fprintf(begin_value(json, key), "%lu", value);
}

void json_int(struct json *json, const char *key, int64_t value)
{
	fprintf(begin_value(json, key), "%ld", value);
}

void json_real(struct json *json, const char *key, double value)
{
	if (isfinite(value))
		fprintf(begin_value(json, key), "%.17g", value);
	else
		json_string(json, key, NULL);
}

void json_bool(struct json *json, const char *key, bool value)
{
	fputs(value ? "true" : "false", begin_value(json, key));
}

void json_number(struct json *json, const char *key, double value)
{
	if (isfinite(value))
		fprintf(begin_value(json, key), "%.3f", value);
	else
		json_string(json, key, NULL);
}

void json_milliseconds(struct json *json, const char *key, uint64_t ns)
{
	json_number(json, key, (double)ns / 1e6);
}
