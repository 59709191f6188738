#include "chunks/concat.h"

#include "load/load.h"
#include "nettrace/writer.h"
#include "trace/builtin_events.h"

struct concat {
	struct sink sink;
	struct sink *writer;
	struct tables tables;
	bool begun;
	size_t to_skip; /* the backdrop, which the earlier parts have told already */
	struct stack_quality quality;
};

static struct error *on_begin(struct sink *sink, const struct trace_info *info)
{
	struct concat *s = container_of(sink, struct concat, sink);
	bool first = !s->begun;

	s->begun = true;
	return first ? s->writer->begin(s->writer, info) : NULL;
}

static struct error *on_record(struct sink *sink, const struct record *record)
{
	struct concat *s = container_of(sink, struct concat, sink);

	if (s->to_skip) {
		s->to_skip--;
		return NULL;
	}
	if (record->schema->builtin == BUILTIN_STACK_QUALITY ||
	    record->schema->builtin == BUILTIN_END)
		return NULL;
	stack_quality_add(&s->quality, &s->tables.frames, record->stack);
	return s->writer->record(s->writer, record);
}

static struct error *join(struct concat *s, const chunk_list *chunks, const char *note)
{
	auto_vec struct buf payload = { 0 };
	uint64_t end = 0;

	vec_each(chunk, chunks) {
		auto_free char *path = xasprintf("/proc/self/fd/%d", chunk->fd);
		bool cut;
		s->to_skip = s->begun ? chunk->opening_records : 0;
		end = chunk->end;
		TRY(load_trace(&(struct load_params){ path, &s->tables, &(directory_list){ 0 },
						      &s->sink, NULL },
			       &cut));
	}
	struct record record =
		builtin_record(BUILTIN_NOTICE, end, 0, 0, &payload, VALUES(TEXT(note)));
	TRY(s->writer->record(s->writer, &record));
	record = stack_quality_record(&s->quality, end, &payload);
	TRY(s->writer->record(s->writer, &record));
	record = builtin_record(BUILTIN_END, end, 0, 0, &payload,
				VALUES(TEXT("the flight recorder wrote it")));
	TRY(s->writer->record(s->writer, &record));
	return s->writer->flush(s->writer);
}

struct error *concat_chunks(const chunk_list *chunks, const char *note, struct output *output)
{
	struct concat s = { { .begin = on_begin, .record = on_record },
			    .writer = nettrace_writer_new(output, false) };

	tables_init(&s.tables);
	struct error *err = join(&s, chunks, note);
	nettrace_writer_free(s.writer);
	tables_deinit(&s.tables);
	return err;
}
