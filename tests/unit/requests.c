#include "base/clock.h"
#include "clr/activity_id.h"
#include "clr/redact.h"
#include "record/request_throttle.h"
#include "unit.h"

static char *redacted(void (*redact)(struct buf *out, const char *text), const char *text)
{
	struct buf out = { 0 };

	redact(&out, text);
	return buf_string(&out);
}

TEST(sql_loses_its_literals_and_keeps_its_names)
{
	static const char *const cases[][2] = {
		{ "a = 'x' AND b2 = 12.5e-3 OR c = 0xff", "a = ? AND b2 = ? OR c = ?" },
		{ "'it''s' || N'ünï' || E'a\\'b' || x'00'", "? || ? || ? || ?" },
		{ "\"it's 1\" = $1 AND `b 2` = @p0", "\"it's 1\" = $1 AND `b 2` = @p0" },
		{ "$$a$$ + $t$ b $$ c $t$ + 1", "? + ? + ?" },
		{ "a -- it's\n= 1 /* x /* y */ z */;", "a \n= ?  ;" },
		{ "a = 'never closed", "a = ?" },
		{ "a = $t$never closed", "a = ?" },
		/* The string ends at the backslash in standard SQL, and goes on in MySQL. */
		{ "a = 'c:\\' AND b = 'secret'", "a = ?" },
		{ "a = 'c:\\d' AND b = 'secret'", "a = ? AND b = ?" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_text(redacted(redact_sql, cases[i][0]), cases[i][1]);
}

TEST(urls_messages_and_connection_strings_lose_their_values)
{
	assert_text(redacted(redact_url, "/a/b?key=1#x"), "/a/b");
	assert_text(redacted(redact_message, "22P02: bad integer: \"a\"b\" here"),
		    "22P02: bad integer: ? here");
	assert_text(redacted(redact_message, "value 'cut short"), "value ?");
	assert_text(redacted(redact_message, "57014: canceled"), "57014: canceled");
	assert_text(redacted(redact_password, "name=Host=a;PASSWORD=b;c"), "name=Host=a;");
}

TEST(the_length_of_an_activity_path)
{
	static const struct {
		struct activity_path path;
		unsigned length;
	} cases[] = {
		{ { { 0 } }, 0 },
		{ { { 0x14 } }, 2 },
		{ { { 0x14, 0x20 } }, 3 },
		{ { { 0x1c, 0x20, 0x10 } }, 5 },       /* 1/32/1 */
		{ { { 0x1d, 0x00, 0x01 } }, 6 },       /* 1/256 */
		{ { { 0x14, 0xc0, 0x0b, 0x10 } }, 7 }, /* 1/4/11/1 */
		{ { { 0x14, 0xc0 } }, 4 },	       /* 1/4/11, as .NET 10 writes it */
		{ { { 0x11, 0x11, 0x11, 0x11, 0x11, 0x11, 0x11, 0x11, 0x11, 0x11, 0x11, 0xff } },
		  ACTIVITY_NIBBLES },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(activity_path_length(cases[i].path), cases[i].length);
}

/* Lets one period pass at these rates, and returns how long it was. */
static uint64_t pass_period(struct request_throttle *t, uint64_t requests, uint64_t awaits)
{
	uint64_t now = request_throttle_deadline(t), length = now - t->since;

	t->events[COVERAGE_REQUESTS] = requests * length / SECOND;
	t->events[COVERAGE_AWAITS] = awaits * length / SECOND;
	assert_false(request_throttle_update(t, now - 1));
	request_throttle_update(t, now);
	return length;
}

TEST(the_throttle_drops_await_sites_then_makes_windows_and_recovers)
{
	struct request_throttle t = { .limit = 1000,
				      .wanted = COVERAGE_AWAITS,
				      .coverage = COVERAGE_AWAITS,
				      .since = SECOND };

	pass_period(&t, 200, 600);
	assert_int_equal(t.coverage, COVERAGE_AWAITS);
	pass_period(&t, 400, 1200);
	assert_int_equal(t.coverage, COVERAGE_REQUESTS);
	uint64_t window = pass_period(&t, 3000, 0);
	assert_int_equal(t.coverage, COVERAGE_NONE);
	assert_int_equal(pass_period(&t, 0, 0), 2 * window);
	for (int i = 0; i < 10; i++) {
		assert_int_equal(t.coverage, COVERAGE_REQUESTS);
		pass_period(&t, 200, 0);
	}
	for (int i = 0; i < 3; i++)
		pass_period(&t, 100, 0);
	assert_int_equal(t.coverage, COVERAGE_AWAITS);
}
