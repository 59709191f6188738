#include "diagnostics/user_event.h"

#include "clr/schemas.h"
#include "nettrace/metadata.h"

#define COMMON_FIELDS_SIZE 8
#define LAYOUT_VERSION 1

enum { ITEM_METADATA = 1, ITEM_ACTIVITY, ITEM_RELATED_ACTIVITY };

static struct cursor read_relative(struct cursor *c)
{
	uint16_t offset = cursor_u16(c), len = cursor_u16(c);
	struct cursor rest = cursor_at(*c, c->pos + offset);

	return cursor_split(&rest, len);
}

/* Returns a schema for an event type whose first record, and so its metadata, was lost. */
static const struct schema *placeholder(struct schemas *schemas, const char *provider, uint16_t id)
{
	struct schema_draft draft = {
		.schema = { .provider = provider, .name = "", .id = id, .opcode = NO_OPCODE }
	};

	clr_describe_schema(&draft);
	return schemas_intern(schemas, &draft);
}

bool user_event_decode(struct user_event_decoder *decoder, struct schemas *schemas,
		       const char *provider, struct record *record)
{
	struct cursor c = cursor_at(record_payload(record), COMMON_FIELDS_SIZE);
	uint8_t version = cursor_u8(&c);
	uint16_t id = cursor_u16(&c);
	struct cursor extension = read_relative(&c);
	struct cursor payload = read_relative(&c);

	if (version != LAYOUT_VERSION || extension.failed || payload.failed)
		return false;
	const uint64_t key[] = { (uintptr_t)provider, id };
	const struct schema **schema =
		map_intern(&decoder->schemas, key, sizeof(key), sizeof(*schema), NULL);
	decoder->activity = (struct activity){ 0 };
	while (cursor_left(&extension)) {
		uint8_t label = cursor_u8(&extension);
		struct cursor item = cursor_split(
			&extension, label == ITEM_METADATA ? cursor_u32(&extension) : 16);
		if (item.failed || label < ITEM_METADATA || label > ITEM_RELATED_ACTIVITY)
			break;
		if (label == ITEM_METADATA) {
			auto_draft struct schema_draft draft = { 0 };
			if (metadata_read_v4(&item, &draft))
				*schema = schemas_intern(schemas, &draft);
		} else {
			memcpy(label == ITEM_ACTIVITY ? decoder->activity.id :
							decoder->activity.related,
			       item.data, item.len);
			record->activity = &decoder->activity;
		}
	}
	if (!*schema)
		*schema = placeholder(schemas, provider, id);
	record->schema = *schema;
	record->payload = payload.data;
	record->size = payload.len;
	return true;
}

void user_event_decoder_deinit(struct user_event_decoder *decoder)
{
	map_clear(&decoder->schemas);
}
