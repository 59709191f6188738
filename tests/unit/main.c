#include <string.h>

#include "unit.h"

static VEC(struct CMUnitTest) tests;

void register_test(const char *name, CMUnitTestFunction function)
{
	vec_push(&tests, (struct CMUnitTest){ .name = name, .test_func = function });
}

void assert_error(struct error *err, const char *part)
{
	auto_free char *text = error_text(err);

	error_free(err);
	if (!strstr(text, part))
		fail_msg("expected an error with '%s', got '%s'", part, text);
}

void assert_ok(struct error *err)
{
	assert_text(error_text(err), "");
}

void assert_text(char *actual, const char *expected)
{
	assert_string_equal(actual ?: "(null)", expected);
	free(actual);
}

uint32_t next_random(uint64_t *seed)
{
	*seed = *seed * 6364136223846793005 + 1442695040888963407;
	return *seed >> 33;
}

/* An argument selects tests by a pattern of their names. */
int main(int argc, char **argv)
{
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return _cmocka_run_group_tests("unit", tests.at, tests.len, NULL, NULL) != 0;
}
