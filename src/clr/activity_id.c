#include "clr/activity_id.h"

/* 0 ends a path, and 1 to 10 stand for themselves. The codes from 0xC announce 1 to 4 bytes. */
#define FIRST_LONG_CODE 0xc

unsigned activity_path_length(struct activity_path path)
{
	unsigned at = 0;

	while (at < ACTIVITY_NIBBLES) {
		uint8_t byte = path.bytes[at / 2], code = at % 2 ? byte & 0xf : byte >> 4;
		unsigned next_byte = at / 2 + 1;
		if (!code)
			return at;
		if (code < FIRST_LONG_CODE) {
			at++;
			continue;
		}
		/* .NET 10 and 11 leave out the one byte that this code announces. */
		if (byte == FIRST_LONG_CODE << 4 &&
		    (next_byte == sizeof(path.bytes) || !path.bytes[next_byte]))
			return 2 * next_byte;
		at = 2 * (next_byte + code - FIRST_LONG_CODE + 1);
	}
	return ACTIVITY_NIBBLES;
}

struct activity_path activity_path_prefix(struct activity_path path, unsigned length)
{
	if (length % 2)
		path.bytes[length / 2] &= 0xf0;
	memset(path.bytes + (length + 1) / 2, 0, sizeof(path.bytes) - (length + 1) / 2);
	return path;
}
