#include <fcntl.h>
#include <stdio.h>

#include "base/arena.h"
#include "base/clock.h"
#include "base/config.h"
#include "base/file.h"
#include "base/json.h"
#include "base/map.h"
#include "base/text.h"
#include "unit.h"

TEST(a_short_read_fails_and_later_reads_yield_zero)
{
	struct cursor c = cursor_over((const uint8_t[]){ 7, 0, 0, 0, 9 }, 5);

	assert_int_equal(cursor_u32(&c), 7);
	assert_int_equal(cursor_u16(&c), 0);
	assert_true(c.failed);
	assert_int_equal(cursor_u8(&c), 0);
	assert_int_equal(c.pos, 4);
}

TEST(text_survives_utf16_and_bad_units_are_replaced)
{
	auto_vec struct buf wide = { 0 };

	text_to_wide(&wide, "aü世🙂");
	assert_int_equal(wide.len, 12);
	struct cursor c = cursor_over(wide.at, wide.len);
	assert_text(text_read_wide(&c), "aü世🙂");
	c = cursor_over((const uint16_t[]){ 0xd83d, 'x', 0 }, 6);
	assert_text(text_read_wide(&c), "\ufffdx");
}

TEST(terminal_controls_and_cut_characters_stay_text)
{
	assert_text(text_printable("a\033[2J\n\xc2\x9b\xe4\xb8"),
		    "a\\x1b[2J\\x0a\\x9b\ufffd\ufffd");
}

TEST(json_numbers_are_rounded_to_three_decimals)
{
	static const double values[] = { 0, 0.0004, 0.0506, 9.9996, 86400e6 + 0.007, 1e15, -1.25 };
	char *text;
	size_t size;
	struct json json = { .out = open_memstream(&text, &size) };

	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		json_number(&json, NULL, values[i]);
	json_uint(&json, NULL, UINT64_MAX);
	fclose(json.out);
	assert_text(text, "0.000,0.000,0.051,10.000,86400000000.007,1000000000000000.000,-1.250,"
			  "18446744073709551615");
}

TEST(json_strings_cannot_leave_a_script_element)
{
	char *text = NULL;
	size_t size = 0;
	struct json json = { .out = open_memstream(&text, &size) };

	json_begin_object(&json, NULL);
	json_text(&json, "k", "</script>\"\\\033\xff");
	json_begin_array(&json, "n");
	json_uint(&json, NULL, 1);
	json_milliseconds(&json, NULL, 2500000);
	json_end_array(&json);
	json_end_object(&json);
	fclose(json.out);
	assert_text(text, "{\"k\":\"\\u003c/script>\\\"\\\\\\u001b\\ufffd\",\"n\":[1,2.500]}");
}

TEST(durations_take_units_and_dotnets_forms)
{
	static const struct {
		const char *text;
		uint64_t milliseconds;
	} good[] = {
		{ "30s", 30000 },
		{ "1.5m", 90000 },
		{ "1h30m", 5400000 },
		{ "250ms", 250 },
		{ "0", 0 },
		{ "00:00:30", 30000 },
		{ "00:00:00:05", 5000 },
		{ "1.00:00:00", 86400000 },
		{ "00:30", 1800000 },
		{ "00:00:01.25", 1250 },
	};
	static const char *const bad[] = { "",	       "s",	    "-3s", "3x", "1e3s",
					   "00:00:90", "1:2:3:4:5", "3s ", ":" };
	uint64_t ns = 1;

	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_ok(duration_parse(good[i].text, &ns));
		assert_int_equal(ns, good[i].milliseconds * MILLISECOND);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_error(duration_parse(bad[i], &ns), "not a duration");
	assert_error(duration_parse("30", &ns), "has no unit");
	assert_error(duration_parse("99999999999999999999d", &ns), "limit");
}

static struct error *list_entry(void *out, const char *section, const char *key, const char *value)
{
	buf_printf(out, "%s/%s=%s|", section, key, value);
	return NULL;
}

static char *entries_of(const void *bytes, size_t len)
{
	char path[] = "/tmp/dntrace-test-XXXXXX";
	auto_close int fd = mkstemp(path);
	auto_free char *text = NULL;
	struct buf entries = { 0 };

	assert_int_equal(write(fd, bytes, len), len);
	assert_ok(config_read(path, &text));
	unlink(path);
	assert_ok(config_parse("file", text, list_entry, &entries));
	return buf_string(&entries);
}

TEST(config_files_mean_the_same_however_they_are_saved)
{
	static const char *const forms[] = {
		"a = x:1;y\n[s]\nb = ü\n",
		"\ufeffa=x:1;y\r\n[S]\r\nB=ü",
		"a = x:1;y\r[ s ]\rb = \"ü\"\r",
		"# note\n  A = x:1;y  # why\n\n; note\n[s]\n\tb:\u00a0ü\n",
	};
	auto_vec struct buf wide = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		assert_text(entries_of(forms[i], strlen(forms[i])), "/a=x:1;y|s/b=ü|");
	text_to_wide(&wide, forms[1]);
	assert_text(entries_of(wide.at, wide.len - 2), "/a=x:1;y|s/b=ü|");
	assert_text(entries_of(wide.at + 2, wide.len - 4), "/a=x:1;y|s/b=ü|");
	wide.len = 0;
	assert_error(config_parse("file", "a = 1\n\nnonsense\n", list_entry, &wide),
		     "file:3: expected");
}

TEST(a_targets_links_and_fifos_lead_nowhere)
{
	char directory[] = "/tmp/dntrace-test-XXXXXX";
	auto_close int root = open(mkdtemp(directory), O_PATH);
	struct stat st;

	assert_int_equal(symlinkat("/etc/passwd", root, "link"), 0);
	assert_int_equal(mkfifoat(root, "fifo", 0600), 0);
	assert_int_equal(mknodat(root, "file", S_IFREG | 0600, 0), 0);
	assert_int_equal(file_open_regular(file_locate_in_root(root, "/link"), &st), -1);
	assert_int_equal(file_open_regular(file_locate_in_root(root, "/../../etc/passwd"), &st),
			 -1);
	assert_int_equal(file_open_regular(file_locate_in_root(root, "/fifo"), &st), -1);
	auto_close int fd = file_open_regular(file_locate_in_root(root, "/file"), &st);
	assert_true(fd >= 0);
	unlinkat(root, "link", 0);
	unlinkat(root, "fifo", 0);
	unlinkat(root, "file", 0);
	rmdir(directory);
}

TEST(a_map_agrees_with_an_array_through_random_changes)
{
	enum { KEYS = 600 };
	auto_map struct map map = { 0 };
	uint32_t model[KEYS] = { 0 };
	uint64_t seed = 7;

	for (uint32_t step = 1; step < 200000; step++) {
		uint32_t key = next_random(&seed) % KEYS;
		uint32_t *value = map_find_id(&map, key);
		assert_int_equal(value ? *value : 0, model[key]);
		/* It fills and empties by turns. */
		bool removes = next_random(&seed) % 10 < (step / 20000 % 2 ? 9U : 2U);
		if (removes && value)
			map_remove(&map, value);
		else if (!removes && !value)
			*(uint32_t *)map_intern_id(&map, key, sizeof(step)) = step;
		model[key] = removes ? 0 : model[key] ?: step;
	}
	uint32_t last = 0, count = 0;
	map_each(const uint32_t, value, &map) {
		assert_true(*value > last && model[map_key_id(value)] == *value);
		last = *value;
		count++;
	}
	assert_int_equal(count, map_count(&map));
}

TEST(an_arena_keeps_what_is_in_use_and_gives_back_the_rest)
{
	enum { LIVE = 100 };
	struct {
		uint8_t *at;
		size_t len;
	} pieces[LIVE] = { 0 };
	struct arena arena = { 0 };
	uint64_t seed = 11;

	for (size_t step = 0; step < 20000 + LIVE; step++) {
		size_t i = step % LIVE, intact = 0;
		for (size_t at = 0; at < pieces[i].len; at++)
			intact += pieces[i].at[at] == i;
		assert_int_equal(intact, pieces[i].len);
		if (pieces[i].at)
			arena_free(&arena, pieces[i].at);
		if (step >= 20000)
			continue;
		pieces[i].len = step % 500 ? next_random(&seed) % KIB : 100 * KIB;
		pieces[i].at = memset(arena_alloc(&arena, pieces[i].len), (int)i, pieces[i].len);
		assert_true((uintptr_t)pieces[i].at % 8 == 0 && arena.bytes < 400 * KIB);
	}
	arena_deinit(&arena);
	assert_int_equal(arena.bytes, 0);
}

TEST(sizes_are_told_from_times)
{
	uint64_t size;

	assert_true(text_to_size("1.5GiB", &size) && size == 3UL << 29);
	assert_true(text_to_size("100mb", &size) && size == 100000000);
	assert_true(text_to_size("5M", &size) && size == 5000000);
	assert_false(text_to_size("5m", &size));
	assert_false(text_to_size("5", &size));
	assert_false(text_to_size("1.2.3MB", &size));
}
