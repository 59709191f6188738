/* json.h - write JSON as it is produced. Strings come out as valid UTF-8 that is safe in HTML. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json {
	FILE *out; /* written without locking, so no other thread may use it meanwhile */
	bool needs_comma;
};

/* In all these functions, `key` is NULL inside an array and at the top level. */
void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);
/* A NULL `value` is written as null. */
void json_text(struct json *json, const char *key, const char *value);
void json_uint(struct json *json, const char *key, uint64_t value);
void json_int(struct json *json, const char *key, int64_t value);
void json_double(struct json *json, const char *key, double value);
void json_bool(struct json *json, const char *key, bool value);
/* Writes `value` rounded to three decimals. */
void json_number(struct json *json, const char *key, double value);
void json_milliseconds(struct json *json, const char *key, uint64_t ns);
