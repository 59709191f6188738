#include "clr/schemas.h"
#include "diagnostics/user_event.h"
#include "kernel/tracepoints.h"
#include "unit.h"

TEST(a_tracepoints_fields_are_typed_and_its_holes_declared)
{
	static const char format[] =
		"name: demo\nID: 77\nformat:\n"
		"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
		"\tfield:pid_t pid;\toffset:4;\tsize:4;\tsigned:1;\n"
		"\tfield:char comm[16];\toffset:8;\tsize:16;\tsigned:0;\n"
		"\tfield:__u8 saddr[4];\toffset:24;\tsize:4;\tsigned:0;\n"
		"\tfield:__data_loc char[] name;\toffset:28;\tsize:4;\tsigned:0;\n"
		"\tfield:unsigned long args[2];\toffset:32;\tsize:16;\tsigned:0;\n"
		"\tfield:void * where;\toffset:48;\tsize:8;\tsigned:0;\n\n"
		"print fmt: \"%d\", no_such_helper(REC->pid\n";
	auto_draft struct schema_draft draft = { 0 };
	struct buf text = { 0 };

	assert_ok(tracepoint_parse("sys", xstrdup(format), &draft));
	assert_int_equal(draft.schema.id, 77);
	vec_each(field, &draft.fields)
		buf_printf(&text, "%s:%u:%u ", field->name, field->type, field->count);
	assert_text(buf_string(&text),
		    "common_type:8:0 _padding2:22:2 :6:0 pid:9:0 comm:22:16 :23:0 saddr:22:4 :6:0 "
		    "name:25:0 :23:0 args:22:2 :12:0 where:12:0 ");
}

TEST(a_runtime_event_whose_metadata_was_lost_is_still_decoded)
{
	/* GCEnd (2): no extension, and a payload of Count 7 and Depth 1. */
	uint8_t raw[] = { 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 0, 4, 0, 0,
			  0, 0, 0, 8, 0, 7, 0, 0, 0, 1, 0, 0, 0, 0xee };
	struct record record = { .payload = raw, .size = sizeof(raw) };
	struct user_event_decoder decoder = { 0 };
	struct schemas schemas = { 0 };

	assert_true(user_event_decode(&decoder, &schemas, CLR_PROVIDER, &record));
	assert_string_equal(record.schema->name, "GCEnd");
	assert_int_equal(record.schema->version, 1);
	assert_int_equal(record.size, 8);
	assert_int_equal(record_number(&record, "Count"), 7);
	assert_int_equal(record_number(&record, "Depth"), 1);
	assert_int_equal(record_number(&record, "ClrInstanceID"), 0);

	raw[17] = 10; /* longer than the record */
	record = (struct record){ .payload = raw, .size = sizeof(raw) };
	assert_false(user_event_decode(&decoder, &schemas, CLR_PROVIDER, &record));
	user_event_decoder_deinit(&decoder);
	schemas_deinit(&schemas);
}
