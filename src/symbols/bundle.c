#include "symbols/bundle.h"

#include <sys/mman.h>

#include "base/file.h"
#include "base/inflate.h"
#include "base/text.h"

/* The host has the offset of the manifest just before a marker, which lies within this much. */
#define HOST_BYTES (16 * MIB)
#define MAX_MANIFEST_BYTES (4 * MIB)
#define MAX_FILE_BYTES (256 * MIB)
#define FIRST_COMPRESSING_VERSION 6

/* The SHA-256 of ".net core bundle". */
static const uint8_t marker[] = { 0x8b, 0x12, 0x02, 0xb9, 0x6a, 0x61, 0x20, 0x38, 0x72, 0x7b, 0x93,
				  0x02, 0x14, 0xd7, 0xa0, 0x32, 0x13, 0xf5, 0xb9, 0xe6, 0xef, 0xae,
				  0x33, 0x18, 0xee, 0x3b, 0x2d, 0xce, 0x24, 0xb3, 0x6a, 0xae };

/* Returns up to `len` bytes from `offset` on, which it keeps in `bytes`. */
static struct cursor read_part(int fd, uint64_t offset, size_t len, struct buf *bytes)
{
	bytes->len = 0;
	ssize_t got = pread(fd, buf_extend(bytes, len), len, (off_t)MIN(offset, INT64_MAX));

	return cursor_over(bytes->at, MAX(got, 0));
}

static int copy_entry(int fd, uint64_t offset, uint64_t size, uint64_t compressed_size)
{
	auto_vec struct buf stored = { 0 };
	auto_vec struct buf inflated = { 0 };

	if (size > MAX_FILE_BYTES || compressed_size > MAX_FILE_BYTES)
		return -1;
	struct cursor c = read_part(fd, offset, compressed_size ?: size, &stored);
	if (compressed_size)
		c = inflate_exactly(c, size, &inflated) ? cursor_over(inflated.at, size) :
							  cursor_over(NULL, 0);
	auto_close int copy = memfd_create("assembly", MFD_CLOEXEC);
	return c.len == size && write(copy, c.data, size) == (ssize_t)size ? take_fd(&copy) : -1;
}

int bundle_extract(int fd, const char *name)
{
	auto_vec struct buf bytes = { 0 };
	struct cursor c = read_part(fd, 0, HOST_BYTES, &bytes);
	const uint8_t *found = memmem(c.data, c.len, marker, sizeof(marker));
	uint64_t manifest =
		found ? cursor_peek(c, found - c.data - sizeof(manifest), sizeof(manifest)) : 0;

	if (!manifest)
		return -1;
	c = read_part(fd, manifest, MAX_MANIFEST_BYTES, &bytes);
	uint32_t version = cursor_u32(&c);
	cursor_u32(&c); /* the minor version */
	uint32_t count = cursor_u32(&c);
	cursor_take(&c, cursor_varint(&c)); /* the bundle's id */
	cursor_take(&c, 40);		    /* where two JSON files are, and flags */
	for (; count && !c.failed; count--) {
		uint64_t offset = cursor_u64(&c), size = cursor_u64(&c),
			 compressed_size =
				 version >= FIRST_COMPRESSING_VERSION ? cursor_u64(&c) : 0;
		cursor_u8(&c); /* its kind */
		struct cursor path = cursor_split(&c, cursor_varint(&c));
		if (path.len == strlen(name) && memcmp(path.data, name, path.len) == 0)
			return copy_entry(fd, offset, size, compressed_size);
	}
	return -1;
}
