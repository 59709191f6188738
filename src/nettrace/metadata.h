/* metadata.h - schemas in the encodings of NetTrace. Readers return false for malformed input. */
#pragma once

#include "base/cursor.h"
#include "trace/schema.h"

/* A varint length and UTF-8 bytes, as version 6 has them. The caller frees the result. */
char *nettrace_read_string(struct cursor *c);
void nettrace_put_string(struct buf *out, const char *text);

/* Versions 4 and 5, from the provider's name on. user_events records carry the same bytes. */
bool metadata_read_v4(struct cursor *c, struct schema_draft *draft);
/* Version 6, from the provider's name on. */
bool metadata_read_v6(struct cursor *c, struct schema_draft *draft);
/* Appends a whole version 6 row, giving the event the id `event_id`. */
void metadata_write_v6(struct buf *out, uint32_t metadata_id, const struct schema *schema,
		       uint32_t event_id);
