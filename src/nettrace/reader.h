/*
 * reader.h - parse NetTrace versions 4 to 6 from bytes as they arrive, from a file or a socket.
 *
 * Events come out in the order of the stream, with their stacks as raw addresses.
 */
#pragma once

#include "nettrace/callbacks.h"

struct nettrace_reader *nettrace_reader_new(struct schemas *schemas,
					    const struct nettrace_callbacks *callbacks,
					    void *context);
void nettrace_reader_free(struct nettrace_reader *reader);
/* Parses all the blocks that are now complete. Do not call it again after an error. */
struct error *nettrace_reader_feed(struct nettrace_reader *reader, const void *data, size_t len);
/* Returns the length of the stream up to the end of its last whole block, or of its end marker. */
uint64_t nettrace_reader_offset(const struct nettrace_reader *reader);
/* Returns true if the end marker was seen. */
bool nettrace_reader_ended(const struct nettrace_reader *reader);
