#include "chunks/concat.h"

#include "load/load.h"
#include "nettrace/writer.h"
#include "trace/builtin_events.h"

struct concat {
	struct sink sink;
	struct sink *writer;
	struct tables tables;
	bool begun;
	/* The records left of a checkpoint, which only repeats the earlier chunks. */
	size_t to_skip;
	struct stack_quality quality;
};

static struct error *on_begin(struct sink *sink, const struct trace_info *info)
{
	struct concat *concat = container_of(sink, struct concat, sink);
	bool first = !concat->begun;

	concat->begun = true;
	return first ? concat->writer->begin(concat->writer, info) : NULL;
}

static struct error *on_record(struct sink *sink, const struct record *record)
{
	struct concat *concat = container_of(sink, struct concat, sink);

	if (concat->to_skip) {
		concat->to_skip--;
		return NULL;
	}
	if (record->schema->builtin == BUILTIN_STACK_QUALITY ||
	    record->schema->builtin == BUILTIN_END)
		return NULL;
	stack_quality_add(&concat->quality, &concat->tables.frames, record->stack);
	return concat->writer->record(concat->writer, record);
}

static struct error *join(struct concat *concat, const chunk_list *chunks, const char *note)
{
	auto_vec struct buf payload = { 0 };
	uint64_t end = 0;

	vec_each(chunk, chunks) {
		auto_free char *path = xasprintf("/proc/self/fd/%d", chunk->fd);
		bool cut;
		concat->to_skip = concat->begun ? chunk->checkpoint_records : 0;
		end = chunk->end;
		TRY(load_trace(&(struct load_params){ .path = path,
						      .tables = &concat->tables,
						      .symbol_directories = &(directory_list){ 0 },
						      .keeps_offsets = true,
						      .sink = &concat->sink },
			       &cut));
	}
	struct record record =
		builtin_record(BUILTIN_NOTICE, end, 0, 0, &payload, VALUES(TEXT(note)));
	TRY(concat->writer->record(concat->writer, &record));
	record = stack_quality_record(&concat->quality, end, &payload);
	TRY(concat->writer->record(concat->writer, &record));
	record = builtin_record(BUILTIN_END, end, 0, 0, &payload,
				VALUES(TEXT("the flight recorder wrote it")));
	TRY(concat->writer->record(concat->writer, &record));
	return concat->writer->flush(concat->writer);
}

struct error *concat_chunks(const chunk_list *chunks, const char *note, struct output *output)
{
	struct concat concat = { .sink = { .begin = on_begin, .record = on_record },
				 .writer = nettrace_writer_new(output, false) };

	tables_init(&concat.tables);
	struct error *err = join(&concat, chunks, note);
	nettrace_writer_free(concat.writer);
	tables_deinit(&concat.tables);
	return err;
}
