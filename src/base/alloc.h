/*
 * alloc.h - allocation that cannot fail, growable arrays, and cleanup tied to scope.
 *
 * Running out of memory ends the program, so cap every size that comes from input first.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef ARRAY_SIZE /* libtracefs has one too */
#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#endif
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* Gives a negative number, zero or a positive number, as a qsort() comparison does. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define printf_like(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define never_null __attribute__((returns_nonnull))

/* Ends the program. The profiler library, which lives in a target, has a version of its own. */
_Noreturn void out_of_memory(void);

never_null void *xmalloc(size_t size);
never_null void *xcalloc(size_t count, size_t size);
/*
 * Like xcalloc(), but aligned to a cache line, or to a huge page if it is that large. It is meant
 * for tables that are read at random. Release it with free().
 */
never_null void *xcalloc_table(size_t count, size_t size);
never_null void *xrealloc(void *old, size_t size);
never_null char *xstrdup(const char *text);
never_null char *xstrndup(const char *text, size_t len);
never_null char *xasprintf(const char *format, ...) printf_like(1);
/* Frees `*slot` and stores a copy of `text` there. */
void replace_string(char **slot, const char *text);

#define auto_free __attribute__((cleanup(free_pointee)))
static inline void free_pointee(void *pointer)
{
	free(*(void **)pointer);
}

#define auto_close __attribute__((cleanup(close_if_open)))
static inline void close_if_open(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

/* Moves a descriptor out of an auto_close variable. */
static inline int take_fd(int *fd)
{
	int taken = *fd;
	*fd = -1;
	return taken;
}

/* A typed array that starts out zeroed. Growing it moves the elements. */
#define VEC(type)                \
	struct {                 \
		type *at;        \
		size_t len, cap; \
	}
#define vec_reserve(vec, n) ((vec)->at = vec_grow((vec)->at, &(vec)->cap, (n), sizeof(*(vec)->at)))
#define vec_push(vec, ...)                             \
	do {                                           \
		vec_reserve(vec, (vec)->len + 1);      \
		(vec)->at[(vec)->len] = (__VA_ARGS__); \
		(vec)->len++;                          \
	} while (0)
/* Makes the array at least `n` long. Elements that it never had before are zero. */
#define vec_extend(vec, n) \
	(vec_reserve(vec, (size_t)(n)), (vec)->len = MAX((vec)->len, (size_t)(n)))
/* Returns a pointer to the element at `index`, and first extends the array if it is too short. */
#define vec_slot(vec, index) (vec_extend(vec, (size_t)(index) + 1), &(vec)->at[index])
#define vec_last(vec) (&(vec)->at[(vec)->len - 1])
#define vec_each(item, vec) \
	for (__auto_type item = (vec)->at; (item) && (item) < (vec)->at + (vec)->len; (item)++)
#define vec_sort(vec, compare) \
	((vec)->len ? qsort((vec)->at, (vec)->len, sizeof(*(vec)->at), (compare)) : (void)0)
#define vec_free(vec) (free((vec)->at), (vec)->at = NULL, (vec)->len = (vec)->cap = 0)
/* Frees the array of a VEC or a `struct buf` when it goes out of scope. */
#define auto_vec auto_free

never_null void *vec_enlarge(void *at, size_t *cap, size_t needed, size_t item_size);
static inline never_null void *vec_grow(void *at, size_t *cap, size_t needed, size_t item_size)
{
	return at && needed <= *cap ? at : vec_enlarge(at, cap, needed, item_size);
}

/*
 * Returns the number of elements whose key is at most `key`. The key is a uint64_t, the first
 * member of each element, and the array is sorted by it. In an array of ranges, the last element
 * counted is the one that may contain `key`.
 */
size_t count_at_most(const void *at, size_t len, size_t item_size, unsigned long key);
#define vec_count_at_most(vec, key) count_at_most((vec)->at, (vec)->len, sizeof(*(vec)->at), (key))
/* Compares two elements by their leading uint64_t, for qsort(). */
int compare_leading_u64(const void *a, const void *b);

#define CACHE_LINE 64
/* Starts loading the bytes into the CPU's cache. The memory need not be mapped. */
static inline void prefetch_bytes(const void *at, size_t len)
{
	for (size_t done = 0; done < len; done += CACHE_LINE)
		__builtin_prefetch((const char *)at + done);
}

/* Copies `len` bytes to `*storage`, advances `*storage` past them, and returns the copy. */
static inline void *move_bytes(uint8_t **storage, const void *bytes, size_t len)
{
	if (len)
		memcpy(*storage, bytes, len);
	*storage += len;
	return *storage - len;
}
