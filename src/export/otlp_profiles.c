#include "base/text.h"
#include "export/otlp.h"
#include "export/otlp_common.h"

/* The field numbers of ProfilesDictionary. Entry 0 of each table has to be the empty value. */
enum table { MAPPINGS = 1, LOCATIONS, FUNCTIONS, LINKS, STRINGS, ATTRIBUTES, STACKS };

static void begin_dictionary(struct otlp_profiles *p)
{
	static const uint8_t no_id[16];
	auto_vec struct buf link = { 0 };

	pb_bytes(&link, 1, no_id, 16);
	pb_bytes(&link, 2, no_id, 8);
	for (enum table table = MAPPINGS; table <= STACKS; table++)
		pb_bytes(&p->dictionary, table, link.at, table == LINKS ? link.len : 0);
}

/* Returns the index of the encoded `entry` in its table, and empties `entry`. */
static uint64_t intern(struct otlp_profiles *p, struct map *known, enum table table,
		       struct buf *entry)
{
	if (!p->dictionary.len)
		begin_dictionary(p);
	uint64_t *index =
		entry->len ? map_intern(known, entry->at, entry->len, sizeof(*index), NULL) : NULL;
	if (index && !*index) {
		*index = map_count(known);
		pb_part(&p->dictionary, table, entry);
	}
	entry->len = 0;
	return index ? *index : 0;
}

static uint64_t string_index(struct otlp_profiles *p, const char *text)
{
	auto_vec struct buf valid = { 0 };

	while (*text)
		text_put(&valid, text_next(&text));
	return intern(p, &p->strings, STRINGS, &valid);
}

static uint64_t function_index(struct otlp_profiles *p, const struct location *frame)
{
	auto_free char *label = function_label(frame->function);
	auto_vec struct buf function = { 0 };

	pb_number(&function, 1, string_index(p, label));
	if (frame->document)
		pb_number(&function, 3, string_index(p, frame->document->path));
	return intern(p, &p->functions, FUNCTIONS, &function);
}

static uint64_t attribute_index(struct otlp_profiles *p, const char *key, const char *value)
{
	auto_vec struct buf attribute = { 0 };
	auto_vec struct buf any_value = { 0 };

	pb_number(&attribute, 1, string_index(p, key));
	otlp_put_text(&any_value, 1, value);
	pb_part(&attribute, 2, &any_value);
	return intern(p, &p->attributes, ATTRIBUTES, &attribute);
}

/* A call and the `count` - 1 callees that were inlined into it are one location. */
static uint64_t location_index(struct otlp_profiles *p, const struct location *const *frames,
			       size_t count)
{
	uint64_t *index =
		map_intern(&p->by_frames, frames, count * sizeof(*frames), sizeof(*index), NULL);
	enum module_kind kind = frames[0]->function->kind;
	auto_vec struct buf location = { 0 };
	auto_vec struct buf line = { 0 };

	if (*index)
		return *index;
	for (size_t i = 0; i < count; i++) {
		pb_number(&line, 1, function_index(p, frames[i]));
		if (frames[i]->line)
			pb_number(&line, 2, frames[i]->line);
		pb_part(&location, 3, &line);
	}
	pb_number(&location, 4,
		  attribute_index(p, "profile.frame.type",
				  kind == MODULE_KERNEL				  ? "kernel" :
				  kind == MODULE_NATIVE || kind == MODULE_RUNTIME ? "native" :
										    "dotnet"));
	return *index = intern(p, &p->locations, LOCATIONS, &location);
}

void otlp_add_sample(struct otlp_profiles *p, struct stack stack, uint64_t weight,
		     const char *thread, const char *route)
{
	auto_vec struct buf indices = { 0 };
	auto_vec struct buf message = { 0 };

	for (uint32_t i = 0, first = 0; i < stack.depth; i++) {
		if (stack.frames[i]->inlined && i + 1 < stack.depth)
			continue;
		buf_varint(&indices, location_index(p, stack.frames + first, i + 1 - first));
		first = i + 1;
	}
	pb_part(&message, 1, &indices);
	uint64_t stack_index = intern(p, &p->stacks, STACKS, &message);
	pb_number(&message, 1, stack_index);
	if (thread)
		pb_number(&message, 2, attribute_index(p, "thread.name", thread));
	if (route)
		pb_number(&message, 2, attribute_index(p, "route", route));
	pb_number(&message, 4, weight);
	pb_part(&p->samples, 2, &message);
	p->sample_count++;
}

static void put_type(struct otlp_profiles *p, struct buf *profile, unsigned field,
		     struct pprof_type type)
{
	auto_vec struct buf message = { 0 };

	pb_number(&message, 1, string_index(p, type.name));
	pb_number(&message, 2, string_index(p, type.unit));
	pb_part(profile, field, &message);
}

void otlp_end_profile(struct otlp_profiles *p, const label_list *labels,
		      const struct pprof_header *header, uint64_t start_utc, uint64_t duration)
{
	struct buf *profile = &p->samples;
	auto_vec struct buf profiles = { 0 };

	put_type(p, profile, 1, header->weight);
	pb_fixed64(profile, 3, start_utc);
	pb_number(profile, 4, duration);
	put_type(p, profile, 5, header->period_type);
	pb_number(profile, 6, header->period);
	if (header->comment)
		pb_number(profile, 11, attribute_index(p, "dntrace.comment", header->comment));
	pb_part(&profiles, 2, profile);
	otlp_put_resource(&p->request, labels, &profiles);
}

struct buf otlp_profiles_finish(struct otlp_profiles *p)
{
	struct map *maps[] = { &p->strings,   &p->functions, &p->locations,
			       &p->by_frames, &p->stacks,    &p->attributes };
	struct buf request = p->request;

	pb_part(&request, 2, &p->dictionary);
	vec_free(&p->dictionary);
	vec_free(&p->samples);
	for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
		map_clear(maps[i]);
	*p = (struct otlp_profiles){ 0 };
	return request;
}
