#include "symbols/read_cache.h"

#include "base/map.h"

#define BLOCK_SIZE 1024
#define BLOCK_BITS 11

struct cached_block {
	uint64_t start;
	int fd;
	uint32_t len; /* 0 if unused */
	uint8_t bytes[BLOCK_SIZE];
};

bool read_cache_read(struct read_cache *cache, int fd, void *out, size_t len, uint64_t offset)
{
	size_t within = offset % BLOCK_SIZE;
	uint64_t start = offset - within;

	if (!cache || len > BLOCK_SIZE - within)
		return file_read_at(fd, out, len, offset);
	if (!cache->blocks)
		cache->blocks = xcalloc(1U << BLOCK_BITS, sizeof(*cache->blocks));
	struct cached_block *block = &cache->blocks[hash_to_bits(start + fd, BLOCK_BITS)];
	if (!block->len || block->fd != fd || block->start != start) {
		ssize_t n = pread(fd, block->bytes, BLOCK_SIZE, (off_t)start);
		block->start = start;
		block->fd = fd;
		block->len = MAX(n, 0);
	}
	if (within + len > block->len)
		return file_read_at(fd, out, len, offset);
	memcpy(out, block->bytes + within, len);
	return true;
}

void read_cache_clear(struct read_cache *cache)
{
	free(cache->blocks);
	cache->blocks = NULL;
}
