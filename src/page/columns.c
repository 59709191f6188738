#include "page/columns.h"

#include <zlib.h>

#include "base/text.h"

#define LEVEL 3

void columns_end(struct columns *c, const char *key, bool as_steps)
{
	int64_t least = INT64_MAX, most = INT64_MIN, previous = 0;

	vec_each(value, &c->values) {
		least = MIN(least, *value);
		most = MAX(most, *value);
	}
	json_begin_object(c->json, key);
	json_uint(c->json, "count", c->values.len);
	json_bool(c->json, "wide", least < INT32_MIN || most > INT32_MAX);
	if (least >= most) {
		json_int(c->json, "all", c->values.len ? least : 0);
	} else {
		json_uint(c->json, "at", c->block.len);
		json_bool(c->json, "steps", as_steps);
		vec_each(value, &c->values) {
			uint64_t step = (uint64_t)*value - (as_steps ? (uint64_t)previous : 0);
			buf_varint(&c->block, step << 1 ^ -(step >> 63));
			previous = *value;
		}
	}
	json_end_object(c->json);
	c->values.len = 0;
}

void columns_finish(struct columns *c, FILE *out)
{
	uLongf len = compressBound(c->block.len);
	auto_free uint8_t *deflated = xmalloc(len);
	auto_vec struct buf text = { 0 };

	if (compress2(deflated, &len, (const Bytef *)buf_string(&c->block), c->block.len, LEVEL) !=
	    Z_OK)
		abort(); /* zlib is out of memory. */
	vec_free(&c->block);
	vec_free(&c->values);
	text_put_base64(&text, deflated, len);
	fwrite(text.at, 1, text.len, out);
}
