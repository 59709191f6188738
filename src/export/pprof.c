#include "export/pprof.h"

#include <zlib.h>

#include "base/protobuf.h"
#include "base/text.h"

#define LEVEL 3
#define GZIP 16
#define CHUNK (64 * KIB)

/* The field numbers of the message Profile. */
enum {
	SAMPLE_TYPE = 1,
	SAMPLE,
	MAPPING,
	LOCATION,
	FUNCTION,
	STRING,
	TIME = 9,
	DURATION,
	PERIOD_TYPE,
	PERIOD,
	COMMENT,
};

static uint64_t string_id(struct pprof *p, const char *text)
{
	bool added;
	uint64_t *id = map_intern(&p->strings, text, strlen(text), sizeof(*id), &added);

	if (added) {
		auto_free char *safe = text_printable(text);
		*id = map_count(&p->strings) - 1;
		pb_bytes(&p->bytes, STRING, safe, strlen(safe));
	}
	return *id;
}

static void put_type(struct pprof *p, unsigned field, struct pprof_type type)
{
	pb_number(&p->part, 1, string_id(p, type.name));
	pb_number(&p->part, 2, string_id(p, type.unit));
	pb_part(&p->bytes, field, &p->part);
}

void pprof_begin(struct pprof *p, const struct pprof_header *header)
{
	*p = (struct pprof){ .stream = xcalloc(1, sizeof(*p->stream)),
			     .has_counts = header->count.name };
	if (deflateInit2(p->stream, LEVEL, Z_DEFLATED, MAX_WBITS + GZIP, 8, Z_DEFAULT_STRATEGY) !=
	    Z_OK)
		abort(); /* zlib is out of memory. */
	string_id(p, "");
	if (p->has_counts)
		put_type(p, SAMPLE_TYPE, header->count);
	put_type(p, SAMPLE_TYPE, header->weight);
	put_type(p, PERIOD_TYPE, header->period_type);
	pb_number(&p->bytes, PERIOD, header->period);
	if (header->comment)
		pb_number(&p->bytes, COMMENT, string_id(p, header->comment));
	pb_number(&p->message, 1, 1);
	pb_number(&p->message, 7, true); /* has_functions, so that no tool looks for a binary */
	pb_part(&p->bytes, MAPPING, &p->message);
}

/*
 * Returns the id of the location's function, and writes the function on first use. Parca needs ids
 * to run from 1, in order. We write no system name, so that pprof leaves the name as it is.
 */
static uint64_t function_id(struct pprof *p, const struct location *location)
{
	const char *file = location->document ? location->document->path : "";
	const uint64_t key[] = { location->function->index, string_id(p, file) };
	uint64_t *id = map_intern(&p->functions, key, sizeof(key), sizeof(*id), NULL);

	if (*id)
		return *id;
	auto_free char *label = function_label(location->function);
	auto_vec struct buf function = { 0 };
	*id = map_count(&p->functions);
	pb_number(&function, 1, *id);
	pb_number(&function, 2, string_id(p, label));
	if (*file)
		pb_number(&function, 4, key[1]);
	pb_part(&p->bytes, FUNCTION, &function);
	return *id;
}

/*
 * Returns the id of a pprof location, and writes it on first use. In pprof, a call and the `count`
 * - 1 callees that were inlined into it are one location.
 */
static uint64_t location_id(struct pprof *p, const struct location *const *frames, size_t count)
{
	uint64_t *id =
		map_intern(&p->locations, frames, count * sizeof(*frames), sizeof(*id), NULL);

	if (*id)
		return *id;
	auto_vec struct buf line = { 0 };
	*id = map_count(&p->locations);
	pb_number(&p->message, 1, *id);
	pb_number(&p->message, 2, 1);
	for (size_t i = 0; i < count; i++) {
		pb_number(&line, 1, function_id(p, frames[i]));
		if (frames[i]->line)
			pb_number(&line, 2, frames[i]->line);
		pb_part(&p->message, 4, &line);
	}
	pb_part(&p->bytes, LOCATION, &p->message);
	return *id;
}

static void compress_bytes(struct pprof *p, int mode)
{
	p->stream->next_in = p->bytes.at;
	p->stream->avail_in = p->bytes.len;
	do {
		p->stream->next_out = buf_extend(&p->file, CHUNK);
		p->stream->avail_out = CHUNK;
		deflate(p->stream, mode);
		p->file.len -= p->stream->avail_out;
	} while (!p->stream->avail_out);
	p->bytes.len = 0;
}

size_t pprof_size(const struct pprof *p)
{
	return p->stream->total_in + p->bytes.len;
}

static void put_label(struct pprof *p, const char *name, const char *value)
{
	if (!value)
		return;
	pb_number(&p->part, 1, string_id(p, name));
	pb_number(&p->part, 2, string_id(p, value));
	pb_part(&p->message, 3, &p->part);
}

void pprof_add(struct pprof *p, struct stack stack, uint64_t count, uint64_t weight,
	       const char *thread, const char *route)
{
	for (uint32_t i = 0, first = 0; i < stack.depth; i++) {
		if (stack.frames[i]->inlined && i + 1 < stack.depth)
			continue;
		buf_varint(&p->part, location_id(p, stack.frames + first, i + 1 - first));
		first = i + 1;
	}
	pb_part(&p->message, 1, &p->part);
	if (p->has_counts)
		pb_number(&p->message, 2, count);
	pb_number(&p->message, 2, weight);
	put_label(p, "thread", thread);
	put_label(p, "route", route);
	pb_part(&p->bytes, SAMPLE, &p->message);
	p->samples++;
	if (p->bytes.len >= CHUNK)
		compress_bytes(p, Z_NO_FLUSH);
}

void pprof_end(struct pprof *p, uint64_t start_utc, uint64_t duration)
{
	pb_number(&p->bytes, TIME, start_utc);
	pb_number(&p->bytes, DURATION, duration);
	compress_bytes(p, Z_FINISH);
	deflateEnd(p->stream);
	free(p->stream);
	p->stream = NULL;
	vec_free(&p->bytes);
	vec_free(&p->part);
	vec_free(&p->message);
	map_clear(&p->strings);
	map_clear(&p->functions);
	map_clear(&p->locations);
}

struct pprof_type pprof_type_of(enum view view)
{
	static const char *const units[] = {
		[UNIT_TIME] = "nanoseconds", [UNIT_BYTES] = "bytes", [UNIT_COUNT] = "count"
	};
	static const char *const types[] = { "cpu",	    "wall",  "off_cpu",	     "alloc_space",
					     "exceptions",  "delay", "request_wall", "inuse_space",
					     "inuse_space", "events" };

	return (struct pprof_type){ types[view], units[view_info(view)->unit] };
}
