#include "export/perf_tracepoints.h"

#include "base/text.h"
#include "trace/values.h"

#define COMMON_SIZE 8
#define SLOT_SIZE 8
#define MAX_FIELDS 200
/* With this much payload and the deepest stack, a sample still fits in perf's 64 KiB. */
#define MAX_RAW 30000

/* Tracepoints have no floating-point or nested fields, so all but integers are written as text. */
static bool is_integer(const struct field *field)
{
	return (field->type >= FIELD_I8 && field->type <= FIELD_U64) ||
	       field->type == FIELD_POINTER;
}

static bool is_signed(const struct field *field)
{
	return field->type <= FIELD_U64 && is_integer(field) && (field->type - FIELD_I8) % 2 == 0;
}

/* An EventSource has no description for some parameters, so its payload is written in hex. */
static bool is_undescribed(const struct schema *schema)
{
	return !schema->field_count && schema_is_from_event_source(schema);
}

static char *make_format(const struct schema *schema, uint32_t id)
{
	auto_free char *event =
		*schema->name ? text_identifier(schema->name) : xasprintf("EventID_%u", schema->id);
	auto_vec struct buf template = { 0 };
	auto_vec struct buf arguments = { 0 };
	struct buf text = { 0 };
	size_t offset = COMMON_SIZE;

	buf_printf(&text, "name: %s\nID: %u\nformat:\n", event, id);
	buf_text(&text,
		 "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
		 "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
		 "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
		 "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n");
	schema_each_field(field, schema) {
		auto_free char *name = text_identifier(field->name);
		bool integer = is_integer(field);
		buf_printf(&text, "\tfield:%s %s;\toffset:%zu;\tsize:%d;\tsigned:%d;\n",
			   !integer	    ? "__data_loc char[]" :
			   is_signed(field) ? "s64" :
					      "u64",
			   name, offset, integer ? 8 : 4, is_signed(field));
		buf_printf(&template, "%s%s=%s", template.len ? " " : "", name,
			   !integer	    ? "%s" :
			   is_signed(field) ? "%lld" :
					      "%llu");
		buf_printf(&arguments, integer ? ", REC->%s" : ", __get_str(%s)", name);
		if ((offset += SLOT_SIZE) > MAX_FIELDS * SLOT_SIZE)
			break;
	}
	if (is_undescribed(schema)) {
		buf_printf(&text,
			   "\tfield:__data_loc char[] " LEFTOVER_FIELD
			   ";\toffset:%zu;\tsize:4;\tsigned:0;\n",
			   offset);
		buf_text(&template, "%s");
		buf_text(&arguments, ", __get_str(" LEFTOVER_FIELD ")");
	}
	buf_printf(&text, "\nprint fmt: \"%s\"%s\n", buf_string(&template), buf_string(&arguments));
	return buf_string(&text);
}

struct perf_tracepoint perf_tracepoint_describe(const struct schema *schema, uint32_t id)
{
	const char *old_id = schema->format ? strstr(schema->format, "\nID: ") : NULL;

	if (!old_id)
		return (struct perf_tracepoint){ text_identifier(schema->provider),
						 make_format(schema, id) };
	return (struct perf_tracepoint){ text_identifier(schema->provider),
					 xasprintf("%.*s\nID: %u%s", (int)(old_id - schema->format),
						   schema->format, id,
						   strchrnul(old_id + 1, '\n')) };
}

static void keep_number(void *number, const struct value *value)
{
	*(uint64_t *)number = value->number;
}

static uint64_t put_text(const char *text, struct buf *raw)
{
	size_t start = raw->len;
	auto_free char *safe = text_printable(text);
	size_t room = MAX_RAW - MIN(start, MAX_RAW);

	buf_bytes(raw, safe, MIN(strlen(safe), room));
	buf_text(raw, strlen(safe) > room ? "..." : "");
	buf_u8(raw, 0);
	return (raw->len - start) << 16 | start;
}

static uint64_t put_field_as_text(const struct field *field, struct field_reader *reader,
				  struct buf *raw)
{
	auto_vec struct buf text = { 0 };

	value_put_text(field, reader, &text);
	return put_text(buf_string(&text), raw);
}

void perf_tracepoint_encode(const struct record *record, uint32_t id, struct buf *raw)
{
	struct field_reader reader = field_reader_of(record);
	size_t fixed = COMMON_SIZE, offset = COMMON_SIZE;

	raw->len = 0;
	if (record->schema->format && record->size >= COMMON_SIZE) {
		buf_bytes(raw, record->payload, MIN(record->size, MAX_RAW));
		buf_patch(raw, 0, id, 2);
		return;
	}
	schema_each_field(field, record->schema)
		fixed += fixed > MAX_FIELDS * SLOT_SIZE ? 0 : SLOT_SIZE;
	buf_extend(raw, fixed + (is_undescribed(record->schema) ? SLOT_SIZE : 0));
	buf_patch(raw, 0, (uint64_t)record->tid << 32 | id, COMMON_SIZE);
	if (is_undescribed(record->schema)) {
		auto_free char *hex = text_hex(record->payload, record->size);
		buf_patch(raw, offset, put_text(hex, raw), SLOT_SIZE);
	}
	schema_each_field(field, record->schema) {
		uint64_t slot = 0;
		if (is_integer(field))
			value_visit(field, &reader, keep_number, &slot);
		else
			slot = put_field_as_text(field, &reader, raw);
		buf_patch(raw, offset, slot, SLOT_SIZE);
		if ((offset += SLOT_SIZE) == fixed)
			break;
	}
}

static void put_file(struct buf *out, const char *name, const char *text)
{
	buf_bytes(out, name, *name ? strlen(name) + 1 : 0);
	buf_u64(out, strlen(text));
	buf_text(out, text);
}

void perf_tracing_data(const perf_tracepoint_list *tracepoints, struct buf *out)
{
	static const char magic[] = "\027\010\104tracing0.6";

	buf_bytes(out, magic, sizeof(magic));
	buf_bytes(out, (const uint8_t[]){ 0, sizeof(long) }, 2); /* little-endian */
	buf_u32(out, 4096);
	/* These two describe ftrace's own buffers. perf insists on them, and does not use them. */
	put_file(out, "header_page",
		 "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
		 "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
		 "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:0;\n");
	put_file(out, "header_event", "\n");
	buf_u32(out, 0);
	buf_u32(out, tracepoints->len); /* Each tracepoint is written as a system of its own. */
	vec_each(tracepoint, tracepoints) {
		buf_bytes(out, tracepoint->system, strlen(tracepoint->system) + 1);
		buf_u32(out, 1);
		put_file(out, "", tracepoint->format);
	}
	buf_u32(out, 0); /* no kernel symbols, printk formats or command lines */
	buf_u32(out, 0);
	buf_u64(out, 0);
}
