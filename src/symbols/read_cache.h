/*
 * read_cache.h - small reads from files, without a system call for each.
 *
 * Mapping the files would be quicker still, but we would get SIGBUS if one were truncated.
 */
#pragma once

#include "base/file.h"

/* Starts out zeroed. */
struct read_cache {
	struct cached_block *blocks;
};

/* Like file_read_at(). `cache` may be NULL. */
bool read_cache_read(struct read_cache *cache, int fd, void *out, size_t len, uint64_t offset);
/* Empties and frees the cache. Call it on closing any file that was read, and at the end. */
void read_cache_clear(struct read_cache *cache);
