/*
 * compose FILE: writes a trace from a description on standard input, which has a line for each
 * record:
 *
 *   MILLISECONDS PID TID EVENT [FIELD=VALUE]... [@MODULE!FUNCTION]...
 *
 * EVENT is one of dntrace's own or of the runtime's, by name. Fields that are not given are zero,
 * and a "~" in a value stands for a space. The stack comes leaf first. A native
 * function such as 0x1f0 has that offset and no name.
 *
 * An EVENT such as Provider/Name is an EventSource's. Its fields are described as they are given,
 * as NAME:TYPE=VALUE with the types text, u16, i32 and guid. A guid is in hex, and so is the word
 * #ACTIVITY, which gives any record an activity id.
 */
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "clr/schemas.h"
#include "nettrace/writer.h"
#include "trace/builtin_events.h"

#define START (1000 * SECOND)
#define START_UTC (1767225600 * SECOND)

typedef VEC(char *) word_list;

static const struct schema *find_schema(struct schemas *schemas, const char *name)
{
	for (enum builtin_event builtin = 1; builtin < BUILTIN_COUNT; builtin++) {
		if (strcmp(builtin_schema(builtin)->name, name) == 0)
			return builtin_schema(builtin);
	}
	for (uint32_t id = 1; id <= CLR_ALLOCATION_SAMPLED; id++) {
		auto_draft struct schema_draft draft = { .schema = { .provider = CLR_PROVIDER,
								     .name = "",
								     .id = id,
								     .opcode = NO_OPCODE } };
		clr_describe_schema(&draft);
		if (strcmp(draft.schema.name, name) == 0)
			return schemas_intern(schemas, &draft);
	}
	return NULL;
}

/* Returns how many of the words it has used. */
static size_t put_field(struct buf *payload, const struct field *field, const word_list *words)
{
	size_t len = strlen(field->name), used = 0;
	const char *value = "";

	vec_each(word, words) {
		if (strncmp(*word, field->name, len) != 0 || (*word)[len] != '=')
			continue;
		value = *word + len + 1;
		used++;
	}
	uint64_t number[2] = { strtoul(value, NULL, 0) };
	if (field->type == FIELD_WIDE_STRING)
		text_to_wide(payload, value);
	else
		buf_bytes(payload, number, field_size(field->type));
	return used;
}

static void read_guid(const char *hex, uint8_t guid[16])
{
	for (size_t i = 0; i < 16; i++, hex += strnlen(hex, 2))
		guid[i] = strtoul((char[]){ hex[0], *hex ? hex[1] : '\0', '\0' }, NULL, 16);
}

static const struct schema *describe_event(struct schemas *schemas, const word_list *words,
					   struct buf *payload)
{
	char *name = words->at[3];
	auto_draft struct schema_draft draft = { .schema = { .provider = strsep(&name, "/"),
							     .opcode = NO_OPCODE } };

	draft.schema.name = name;
	for (size_t i = 4; i < words->len; i++) {
		char *value = words->at[i];
		const char *field = strsep(&value, ":"), *type = value ? strsep(&value, "=") : NULL;
		if (!value)
			return NULL;
		enum field_type kind = strcmp(type, "text") == 0 ? FIELD_WIDE_STRING :
				       strcmp(type, "guid") == 0 ? FIELD_GUID :
				       strcmp(type, "u16") == 0	 ? FIELD_U16 :
								   FIELD_I32;
		schema_draft_field(&draft, field, kind, 0);
		if (kind == FIELD_WIDE_STRING)
			text_to_wide(payload, value);
		else if (kind == FIELD_GUID)
			read_guid(value, buf_extend(payload, field_size(kind)));
		else
			buf_bytes(payload, &(uint64_t){ strtoul(value, NULL, 0) },
				  field_size(kind));
	}
	return schemas_intern(schemas, &draft);
}

static const struct location *frame_named(struct frames *table, char *text)
{
	const char *module = strsep(&text, "!");

	if (!text)
		return frames_marker(table, module);
	if (strcmp(module, "vmlinux") != 0 && !text_starts(module, "lib"))
		return frames_intern(table, frames_assembly(table, module), 0, text);
	enum module_kind kind = *module == 'v'	      ? MODULE_KERNEL :
				strstr(module, "clr") ? MODULE_RUNTIME :
							MODULE_NATIVE;
	uint32_t offset = text_starts(text, "0x") ? strtoul(text, NULL, 16) : 0;
	return frames_intern(table, frames_module(table, kind, module, ""), offset,
			     offset ? NULL : text);
}

static struct error *write_line(struct sink *writer, struct tables *tables, char *line)
{
	auto_vec word_list words = { 0 };
	auto_vec location_list stack = { 0 };
	auto_vec struct buf payload = { 0 };
	struct activity activity = { 0 };
	bool has_activity = false;
	size_t used = 4;

	for (char *word; (word = text_next_item(&line, " "));) {
		for (char *tilde; (tilde = strchr(word, '~'));)
			*tilde = ' ';
		has_activity |= *word == '#';
		if (*word == '@')
			vec_push(&stack, frame_named(&tables->frames, word + 1));
		else if (*word == '#')
			read_guid(word + 1, activity.id);
		else
			vec_push(&words, word);
	}
	if (!words.len)
		return NULL;
	bool is_described = words.len >= used && strchr(words.at[3], '/');
	const struct schema *schema =
		words.len < used ? NULL :
		is_described	 ? describe_event(&tables->schemas, &words, &payload) :
				   find_schema(&tables->schemas, words.at[3]);
	if (!schema)
		return error_new("the record at %s has no event that is known", words.at[0]);
	for (uint32_t i = 0; !is_described && i < schema->field_count; i++)
		used += put_field(&payload, &schema->fields[i], &words);
	if (!is_described && used != words.len)
		return error_new("the record at %s has a field that %s lacks", words.at[0],
				 schema->name);
	return writer->record(
		writer,
		&(struct record){ .time = START +
					  (uint64_t)(strtod(words.at[0], NULL) * MILLISECOND + 0.5),
				  .pid = strtoul(words.at[1], NULL, 10),
				  .tid = strtoul(words.at[2], NULL, 10),
				  .cpu = CPU_UNKNOWN,
				  .schema = schema,
				  .payload = payload.at,
				  .size = payload.len,
				  .stack = stack_of(&stack),
				  .activity = has_activity ? &activity : NULL });
}

static struct error *write_lines(struct sink *writer, struct tables *tables)
{
	auto_free char *line = NULL;
	size_t size = 0;

	TRY(writer->begin(
		writer, &(struct trace_info){ .start = START, .start_utc = START_UTC, .cpus = 2 }));
	while (getline(&line, &size, stdin) > 0)
		TRY(write_line(writer, tables, line));
	return writer->flush(writer);
}

int main(int argc, char **argv)
{
	struct tables tables;
	struct output output;
	struct error *err =
		argc == 2 ? output_open(&output, argv[1], true) : error_new("usage: compose FILE");

	if (!err) {
		struct sink *writer = nettrace_writer_new(&output, false);
		tables_init(&tables);
		err = write_lines(writer, &tables);
		nettrace_writer_free(writer);
		tables_deinit(&tables);
		err = error_first(err, output_close(&output));
	}
	auto_free char *text = error_text(err);
	fputs(text, stderr);
	error_free(err);
	return *text != '\0';
}
