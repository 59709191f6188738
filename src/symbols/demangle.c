#include "symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

#include "base/text.h"

#define MAX_MANGLED_BYTES 2048
#define MAX_DEMANGLED_BYTES (16 * KIB)
#define OPTIONS (DMGL_AUTO | DMGL_ANSI)

struct result {
	struct buf text;
	jmp_buf too_long;
};

/*
 * A mangled name can refer to its own parts, so that its readable form doubles with every few
 * bytes. libiberty has no way to stop early. Its callback interface allocates nothing, which makes
 * it safe to jump out of.
 */
static void append(const char *bytes, size_t len, void *context)
{
	struct result *result = context;

	if (result->text.len + len > MAX_DEMANGLED_BYTES)
		longjmp(result->too_long, 1);
	buf_bytes(&result->text, bytes, len);
}

/* Rust's older names are valid C++ names too, so try Rust first. */
static bool try_demangling(const char *name, struct result *result)
{
	if (setjmp(result->too_long))
		return false;
	if (rust_demangle_callback(name, OPTIONS, append, result))
		return true;
	result->text.len = 0;
	return cplus_demangle_v3_callback(name, OPTIONS, append, result);
}

char *demangle(const char *name)
{
	struct result result = { 0 };

	if (!text_starts(name, "_Z") || strlen(name) >= MAX_MANGLED_BYTES ||
	    !try_demangling(name, &result)) {
		result.text.len = 0;
		buf_text(&result.text, name);
	}
	return buf_string(&result.text);
}
