/* otlp_common.h - the messages that OTLP's signals share. */
#pragma once

#include "base/protobuf.h"
#include "export/labels.h"

/* Appends a string as valid UTF-8. */
void otlp_put_text(struct buf *message, unsigned field, const char *text);

/* These two append a KeyValue. The first leaves out a NULL or empty value. */
void otlp_put_attribute(struct buf *message, unsigned field, const char *key, const char *value);
void otlp_put_number_attribute(struct buf *message, unsigned field, const char *key,
			       uint64_t value);

/* Appends a ResourceProfiles or a ResourceSpans to a request. `items` are the fields of its one
 * scope, and are emptied. */
void otlp_put_resource(struct buf *request, const label_list *labels, struct buf *items);
