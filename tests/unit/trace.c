#include <stdio.h>

#include "load/load.h"
#include "nettrace/intern.h"
#include "nettrace/writer.h"
#include "trace/builtin_events.h"
#include "trace/merge.h"
#include "unit.h"

TEST(the_merge_sorts_and_keeps_the_order_of_equal_times)
{
	static struct merge_node nodes[20000];
	struct merge merge = { 0 };
	const struct merge_node *previous = NULL;
	uint64_t seed = 1;
	size_t popped = 0;

	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++) {
		nodes[i].time = 100 + i / 10 + next_random(&seed) % 50;
		merge_push(&merge, &nodes[i]);
		uint64_t limit = i + 1 < ARRAY_SIZE(nodes) ? 99 + i / 10 : UINT64_MAX;
		for (const struct merge_node *node; (node = merge_pop(&merge, limit));
		     previous = node, popped++)
			assert_true(!previous || previous->time < node->time ||
				    (previous->time == node->time && previous < node));
	}
	assert_int_equal(popped, ARRAY_SIZE(nodes));
	merge_deinit(&merge);
}

/* Spells out each record, so that what was written can be compared with what is read. */
struct transcript {
	struct sink sink;
	struct buf text;
};

static struct error *transcribe(struct sink *sink, const struct record *r)
{
	struct buf *out = &container_of(sink, struct transcript, sink)->text;

	buf_printf(out, "%lu %lu %u %u %u %s %u %u:", r->time, r->true_time, r->pid, r->tid, r->cpu,
		   r->schema->name, r->schema->field_count, r->size);
	buf_bytes(out, r->payload, r->size);
	if (r->activity)
		buf_bytes(out, r->activity, sizeof(*r->activity));
	for (uint32_t i = 0; i < r->stack.depth; i++) {
		const struct location *frame = r->stack.frames[i];
		buf_printf(out, " %u%s%s%x%s", frame->function->module->kind,
			   frame->function->module->path, frame->function->module->build_id,
			   frame->function->offset, frame->function->name ?: "?");
	}
	return NULL;
}

static const struct schema *random_schema(struct tables *tables, uint64_t *seed)
{
	uint32_t kind = next_random(seed) % 4;
	/* Two share each id, as EventSource.Write() events of two processes may. */
	struct schema_draft draft = { .schema = {
					      .provider = "P",
					      .name = (const char *[]){ "a", "b", "c", "d" }[kind],
					      .id = kind / 2 } };

	schema_draft_field(&draft, "s", FIELD_STRUCT, 1);
	schema_draft_field(&draft, "list", FIELD_FIXED_ARRAY, kind);
	schema_draft_field(&draft, "", FIELD_U8, 0);
	return schemas_intern(&tables->schemas, &draft);
}

static const struct location *random_frame(struct frames *table, uint64_t *seed)
{
	uint32_t n = next_random(seed) % 300;
	auto_free char *name = xasprintf("f%u", n);

	if (n % 3 == 0)
		return frames_intern(table, frames_assembly(table, "App"), 0, name);
	return frames_intern(table, frames_module(table, MODULE_NATIVE, "/lib/x.so", "abcd"),
			     n * 16, n % 3 == 1 ? name : NULL);
}

static void write_random_trace(const char *path, size_t count, size_t flush_every,
			       struct transcript *written)
{
	auto_vec struct buf payload = { 0 };
	const struct location *frames[40];
	struct tables tables;
	struct output output;
	uint64_t seed = count, time = 1000;

	tables_init(&tables);
	assert_ok(output_open(&output, path, true));
	struct sink *writer = nettrace_writer_new(&output, false);
	assert_ok(writer->begin(writer, &(struct trace_info){ time, .cpus = 4 }));
	for (size_t i = 0; i < count; i++) {
		static const enum builtin_event facts[] = { BUILTIN_SAMPLE, BUILTIN_SWITCH_OUT,
							    BUILTIN_SWITCH_IN, BUILTIN_SWITCH_OUT };
		struct activity activity = { { 1 + i % 7 }, { i % 2 } };
		uint32_t choice = next_random(&seed) % ARRAY_SIZE(facts);
		time += next_random(&seed) % 3;
		struct record record = builtin_record(facts[choice], time, 1 + i % 2,
						      1 + next_random(&seed) % 1000000, &payload,
						      VALUES(NUMBER(i / 1000)));
		record.cpu = i % 4;
		if (choice == 3) {
			record.schema = random_schema(&tables, &seed);
			record.activity = i % 3 ? NULL : &activity;
			record.true_time = i % 5 ? 0 : time - 7;
		}
		record.stack = (struct stack){ frames, next_random(&seed) % ARRAY_SIZE(frames) };
		for (uint32_t depth = 0; depth < record.stack.depth; depth++)
			frames[depth] = random_frame(&tables.frames, &seed);
		transcribe(&written->sink, &record);
		assert_ok(writer->record(writer, &record));
		if (i % flush_every == 0 || i + 1 == count)
			assert_ok(writer->flush(writer));
	}
	nettrace_writer_free(writer);
	assert_ok(output_close(&output));
	tables_deinit(&tables);
}

/* Checks that what is read is the start of what was written. Returns how much that is, or -1. */
static long read_back(const char *path, const struct transcript *written, bool *cut)
{
	struct transcript read = { .sink.record = transcribe };
	struct tables tables;

	tables_init(&tables);
	struct error *err = load_trace(
		&(struct load_params){ path, &tables, &(directory_list){ 0 }, .sink = &read.sink },
		cut);
	long len = err ? -1 : (long)read.text.len;
	assert_true(read.text.len <= written->text.len);
	assert_true(memcmp(buf_string(&read.text), written->text.at, read.text.len) == 0);
	error_free(err);
	vec_free(&read.text);
	tables_deinit(&tables);
	return len;
}

TEST(keys_keep_their_numbers_and_differ_by_scope_length_and_any_bit)
{
	enum { BYTES = 100 };
	struct intern_table table = { 0 };

	for (int round = 0; round < 3; round++) {
		uint32_t count = 0;
		for (size_t len = 0; len <= BYTES; len++) {
			for (size_t bit = 0; bit <= 8 * len + 1; bit++) {
				uint8_t key[BYTES + 1] = { 0 };
				key[bit / 8] = 1 << bit % 8;
				uint32_t *number = intern_slot(&table, bit > 8 * len, key, len);
				count++;
				assert_int_equal(*number, round == 1 ? count : 0);
				*number = count;
			}
		}
		if (round == 1)
			intern_reset(&table);
	}
	intern_deinit(&table);
}

TEST(what_is_written_is_read_back_across_table_resets)
{
	char path[] = "/tmp/dntrace-test-XXXXXX";
	struct transcript written = { 0 };
	bool cut = true;

	close(mkstemp(path));
	write_random_trace(path, 120000, 50000, &written);
	assert_int_equal(read_back(path, &written, &cut), written.text.len);
	assert_false(cut);
	vec_free(&written.text);
	unlink(path);
}

TEST(a_file_cut_at_any_length_gives_its_whole_blocks)
{
	char path[] = "/tmp/dntrace-test-XXXXXX";
	auto_close int fd = mkstemp(path);
	struct transcript written = { 0 };
	long previous = 0, steps = 0;

	write_random_trace(path, 8, 1, &written);
	for (off_t size = lseek(fd, 0, SEEK_END) - 1; size >= 0; size--) {
		bool cut = false;
		assert_int_equal(ftruncate(fd, size), 0);
		long len = read_back(path, &written, &cut);
		assert_true(cut || len < 0);
		assert_true(len >= 0 || size < 150); /* inside the header */
		steps += len > 0 && len != previous;
		previous = len;
	}
	assert_int_equal(steps, 8);
	vec_free(&written.text);
	unlink(path);
}
