#include "base/alloc.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define FIRST_TEXT_SIZE 120
#define HUGE_PAGE (2 * MIB)

__attribute__((weak)) _Noreturn void out_of_memory(void)
{
	fputs("[ERROR] out of memory\n", stderr);
	_exit(1);
}

static void *checked(void *memory)
{
	if (!memory)
		out_of_memory();
	return memory;
}

void *xmalloc(size_t size)
{
	return checked(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xcalloc_table(size_t count, size_t size)
{
	size_t bytes = count * size, alignment = bytes >= HUGE_PAGE ? HUGE_PAGE : CACHE_LINE;
	void *table = checked(memalign(alignment, bytes));

	if (alignment == HUGE_PAGE)
		madvise(table, bytes, MADV_HUGEPAGE);
	return memset(table, 0, bytes);
}

void *xrealloc(void *old, size_t size)
{
	return checked(realloc(old, size ? size : 1));
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xstrndup(const char *text, size_t len)
{
	return checked(strndup(text, len));
}

char *xasprintf(const char *format, ...)
{
	char *text;
	va_list args;

	va_start(args, format);
	int len = vasprintf(&text, format, args);
	va_end(args);
	return checked(len < 0 ? NULL : text);
}

void replace_string(char **slot, const char *text)
{
	char *copy = xstrdup(text);
	free(*slot);
	*slot = copy;
}

void *vec_enlarge(void *at, size_t *cap, size_t needed, size_t item_size)
{
	size_t count = MAX(MAX(needed, *cap * 2), item_size == 1 ? FIRST_TEXT_SIZE : 4);

	at = checked(reallocarray(at, count, item_size));
	memset((char *)at + *cap * item_size, 0, (count - *cap) * item_size);
	*cap = count;
	return at;
}

size_t count_at_most(const void *at, size_t len, size_t item_size, unsigned long key)
{
	size_t low = 0, high = len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (*(const uint64_t *)((const char *)at + middle * item_size) <= key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int compare_leading_u64(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}
