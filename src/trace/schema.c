#include "trace/schema.h"

/* What a schema, and each of its fields, takes beside its text and its struct. */
#define SCHEMA_OVERHEAD 256
#define FIELD_OVERHEAD 48

static const struct schema overflow = {
	.index = BUILTIN_COUNT,
	.provider = "Dntrace",
	.name = "TooManyEventTypes",
	.id = UINT16_MAX,
};

void schema_draft_deinit(struct schema_draft *draft)
{
	vec_each(text, &draft->strings)
		free(*text);
	vec_free(&draft->strings);
	vec_free(&draft->fields);
}

const char *schema_draft_own(struct schema_draft *draft, char *text)
{
	vec_push(&draft->strings, text);
	return text;
}

size_t schema_draft_field(struct schema_draft *draft, const char *name, enum field_type type,
			  uint16_t count)
{
	vec_push(&draft->fields,
		 (struct field){ schema_draft_own(draft, xstrdup(name)), type, count });
	return draft->fields.len - 1;
}

const struct schema *schemas_intern(struct schemas *table, struct schema_draft *draft)
{
	struct schema *s = &draft->schema;
	auto_vec struct buf key = { 0 };

	s->provider = schema_draft_own(draft, xstrdup(s->provider));
	s->name = schema_draft_own(draft, xstrdup(s->name));
	if (s->format)
		s->format = schema_draft_own(draft, xstrdup(s->format));
	buf_printf(&key, "%s%c%s%c%u %lx %u %u %d %d %s%c", s->provider, 0, s->name, 0, s->id,
		   s->keywords, s->level, s->version, s->opcode, s->is_native, s->format ?: "", 0);
	vec_each(field, &draft->fields)
		buf_printf(&key, "%u %u %s%c", field->type, field->count, field->name, 0);

	struct schema_draft *kept = map_find(&table->interned, key.at, key.len);
	if (kept || table->bytes >= MAX_SCHEMA_BYTES) {
		schema_draft_deinit(draft);
		return kept ? &kept->schema : &overflow;
	}
	table->bytes += sizeof(*kept) + SCHEMA_OVERHEAD + 2 * key.len +
			draft->fields.len * (sizeof(struct field) + FIELD_OVERHEAD);
	kept = map_intern(&table->interned, key.at, key.len, sizeof(*kept), NULL);
	*kept = *draft;
	*draft = (struct schema_draft){ 0 };
	kept->schema.index = overflow.index + map_count(&table->interned);
	kept->schema.fields = kept->fields.at;
	kept->schema.field_count = kept->fields.len;
	return &kept->schema;
}

void schemas_deinit(struct schemas *table)
{
	map_each(struct schema_draft, draft, &table->interned)
		schema_draft_deinit(draft);
	map_clear(&table->interned);
}

const struct field *field_next(const struct field *field)
{
	for (size_t pending = 1; pending; pending--, field++)
		pending +=
			field->type == FIELD_STRUCT ? field->count : field_has_element(field->type);
	return field;
}

size_t field_size(enum field_type type)
{
	static const uint8_t sizes[] = {
		[FIELD_I8] = 1,	      [FIELD_U8] = 1,	  [FIELD_CHAR8] = 1,   [FIELD_BOOL8] = 1,
		[FIELD_I16] = 2,      [FIELD_U16] = 2,	  [FIELD_CHAR16] = 2,  [FIELD_I32] = 4,
		[FIELD_U32] = 4,      [FIELD_BOOL32] = 4, [FIELD_FLOAT] = 4,   [FIELD_REL_LOC] = 4,
		[FIELD_DATA_LOC] = 4, [FIELD_I64] = 8,	  [FIELD_U64] = 8,     [FIELD_DOUBLE] = 8,
		[FIELD_TIME] = 8,     [FIELD_GUID] = 16,  [FIELD_DECIMAL] = 8, [FIELD_POINTER] = 8,
	};
	return type < ARRAY_SIZE(sizes) ? sizes[type] : 0;
}

bool schema_same_layout(const struct schema *a, const struct schema *b)
{
	if (a->field_count != b->field_count || strcmp(a->name, b->name) != 0)
		return false;
	for (uint32_t i = 0; i < a->field_count; i++) {
		const struct field *x = &a->fields[i], *y = &b->fields[i];
		if (x->type != y->type || x->count != y->count || strcmp(x->name, y->name) != 0)
			return false;
	}
	return true;
}
