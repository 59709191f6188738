/* unit.h - cmocka, with tests that register themselves. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

void register_test(const char *name, CMUnitTestFunction function);
/* Frees the error, after checking that there is one and that its text has `part`. */
void assert_error(struct error *err, const char *part);
void assert_ok(struct error *err);
/* Frees `actual`. */
void assert_text(char *actual, const char *expected);
/* A repeatable sequence, for property tests. */
uint32_t next_random(uint64_t *seed);

#define TEST(name)                                                     \
	static void name(void **state);                                \
	__attribute__((constructor)) static void register_##name(void) \
	{                                                              \
		register_test(#name, name);                            \
	}                                                              \
	static void name(void **state)
