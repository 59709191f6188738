#include "trace/record.h"

#include "base/text.h"

void tables_init(struct tables *tables)
{
	*tables = (struct tables){ 0 };
	frames_init(&tables->frames);
}

void tables_deinit(struct tables *tables)
{
	frames_deinit(&tables->frames);
	schemas_deinit(&tables->schemas);
}

char *tables_next_notice(struct tables *tables)
{
	if (!tables->noted_frames && tables->frames.was_full) {
		tables->noted_frames = true;
		return xasprintf("The names of functions have reached their limit of %zu MiB. Any "
				 "further function is shown as %s.",
				 tables->frames.limit / MIB,
				 tables->frames.overflow->function->name);
	}
	if (!tables->noted_schemas && tables->schemas.bytes >= MAX_SCHEMA_BYTES) {
		tables->noted_schemas = true;
		return xasprintf("The descriptions of events have reached their limit of %zu MiB. "
				 "Any further kind of event is shown as TooManyEventTypes.",
				 MAX_SCHEMA_BYTES / MIB);
	}
	return NULL;
}

size_t record_extent(const struct record *record)
{
	return record->stack.depth * sizeof(*record->stack.frames) +
	       (record->activity ? sizeof(*record->activity) : 0) + record->size;
}

void record_move(struct record *record, void *storage)
{
	uint8_t *at = storage;

	record->stack.frames = move_bytes(&at, record->stack.frames,
					  record->stack.depth * sizeof(*record->stack.frames));
	if (record->activity)
		record->activity = move_bytes(&at, record->activity, sizeof(*record->activity));
	record->payload = move_bytes(&at, record->payload, record->size);
}

void stack_quality_add(struct stack_quality *q, const struct frames *table, struct stack stack)
{
	struct stack_quality sum = *q;
	bool has_gap = false;

	if (!stack.depth)
		return;
	for (uint32_t i = 0; i < stack.depth; i++) {
		const struct location *frame = stack.frames[i];
		bool managed = frame->function->kind == MODULE_MANAGED,
		     unnamed = !frame->function->name;
		has_gap |= frame == table->gap;
		sum.frames += frame->function->kind != MODULE_MARKER;
		sum.unnamed += unnamed;
		sum.managed_frames += managed;
		sum.managed_unnamed += managed & unnamed;
	}
	sum.stacks++;
	sum.cut += stack.frames[stack.depth - 1] == table->cut;
	sum.with_gaps += has_gap;
	*q = sum;
}

void field_skip_value(const struct field *field, struct cursor *c)
{
	if (field->type == FIELD_STRUCT) {
		const struct field *member = field + 1;
		for (unsigned i = 0; i < field->count; i++, member = field_next(member))
			field_skip_value(member, c);
	} else if (field->type == FIELD_ARRAY || field->type == FIELD_FIXED_ARRAY) {
		unsigned count = field->type == FIELD_ARRAY ? cursor_u16(c) : field->count;
		/* Stop at an element that takes no room: nested arrays of those would never end. */
		for (size_t before = SIZE_MAX; count-- && c->pos != before;) {
			before = c->pos;
			field_skip_value(field + 1, c);
		}
	} else if (field->type == FIELD_WIDE_STRING) {
		cursor_wide(c);
	} else if (field->type == FIELD_VARINT || field->type == FIELD_VARUINT) {
		cursor_varint(c);
	} else {
		cursor_take(c, field_size(field->type) ?: SIZE_MAX);
	}
}

/* Returns the top-level field `name`, and positions `c` at its value. Returns NULL if none. */
static const struct field *seek_field(const struct record *record, const char *name,
				      struct cursor *c)
{
	const struct schema *schema = record->schema;

	*c = record_payload(record);
	for (size_t i = 0; i < schema->field_count;
	     i = field_next(&schema->fields[i]) - schema->fields) {
		if (strcmp(schema->fields[i].name, name) == 0)
			return &schema->fields[i];
		field_skip_value(&schema->fields[i], c);
	}
	return NULL;
}

uint64_t record_number(const struct record *record, const char *name)
{
	struct cursor c;
	const struct field *field = seek_field(record, name, &c);

	if (!field)
		return 0;
	if (field->type == FIELD_VARUINT)
		return cursor_varint(&c);
	return cursor_uint(&c, MIN(field_size(field->type), sizeof(uint64_t)));
}

size_t record_field_offset(const struct record *record, const char *name)
{
	struct cursor c;

	return seek_field(record, name, &c) && !c.failed ? c.pos : record->size;
}

char *record_text(const struct record *record, const char *name)
{
	struct cursor c;
	const struct field *field = seek_field(record, name, &c);

	return field && field->type == FIELD_WIDE_STRING ? text_read_wide(&c) : xstrdup("");
}
