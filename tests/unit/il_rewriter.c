#include "instrument/il_rewriter.h"
#include "instrument/method_pattern.h"
#include "instrument/shared_memory.h"
#include "symbols/il_opcodes.h"
#include "unit.h"

#define BYTES(...) \
	cursor_over((const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))
#define TINY(...) BYTES(sizeof((const uint8_t[]){ __VA_ARGS__ }) << 2 | 2, __VA_ARGS__)
#define LOCALS_TOKEN 0x11000009

enum { LDARG_0 = 0x02, LDC_1 = 0x17, POP = 0x26, BRTRUE_S = 0x2d };

struct rewriting {
	struct il_rewritten il;
	struct il_method parsed; /* the new body */
};

static void rewriting_deinit(struct rewriting *r)
{
	il_rewritten_deinit(&r->il);
	vec_free(&r->parsed.clauses);
}

#define auto_rewriting __attribute__((cleanup(rewriting_deinit))) struct rewriting

static const char *rewrite(struct cursor body, bool has_result, struct rewriting *ret)
{
	struct il_probes probes = { { 0x1000, 1 }, { 0x2000, 2 }, { 0x3000, 3 }, 8 };
	struct il_locals locals = { LOCALS_TOKEN, 5, has_result };
	struct il_method method;
	const char *refusal = il_method_parse(body, &method) ?:
				      il_add_probes(&method, &locals, &probes, &ret->il);

	vec_free(&method.clauses);
	return refusal ?:
			 il_method_parse(cursor_over(ret->il.body.at, ret->il.body.len),
					 &ret->parsed);
}

static uint32_t moved(const struct rewriting *r, uint32_t old_offset)
{
	vec_each(entry, &r->il.map) {
		if (entry->old_offset == old_offset)
			return old_offset ? entry->new_offset :
					    vec_last(&r->parsed.clauses)->try_start + 1;
	}
	fail();
	return 0;
}

/* Returns where the instruction at `offset` goes, by its distance number `index`. */
static uint32_t target_of(const struct rewriting *r, uint32_t offset, uint16_t opcode, size_t index)
{
	struct cursor c = cursor_at(r->parsed.code, offset);
	struct il_instruction instruction = il_read_instruction(&c);

	assert_int_equal(instruction.opcode, opcode);
	return c.pos + cursor_peek(instruction.operand, 4 * index, 4);
}

TEST(a_tiny_method_gets_a_fat_header_and_a_fault_handler)
{
	auto_rewriting r = { 0 };

	assert_null(rewrite(TINY(LDC_1, IL_RET), true, &r));
	assert_int_equal(r.parsed.locals_token, LOCALS_TOKEN);
	assert_int_equal(r.parsed.clauses.len, 1);

	struct il_clause own = *vec_slot(&r.parsed.clauses, 0);

	assert_int_equal(own.kind, 4);
	assert_int_equal(own.try_start + own.try_size, own.handler_start);
	assert_int_equal(cursor_peek(r.parsed.code, own.handler_start + 1, 8), 8 | PROBE_THREW);
	/* The `ret` has become "stloc 7; leave", and the method ends with "ldloc 7; ret". */
	assert_int_equal(cursor_peek(r.parsed.code, moved(&r, 1), 4), 0x00070efe);
	assert_int_equal(target_of(&r, moved(&r, 1) + 4, IL_LEAVE, 0),
			 own.handler_start + own.handler_size);
	assert_int_equal(cursor_peek(r.parsed.code, r.parsed.code.len - 5, 5), 0x2a00070cfe);
}

TEST(short_branches_reach_past_returns_that_have_grown)
{
	auto_vec struct buf body = { 0 };
	auto_rewriting r = { 0 };

	buf_bytes(
		&body,
		(uint8_t[]){ 0x13, 0x30, 20, 0, 105, 0, 0, 0, 0, 0, 0, 0, LDARG_0, BRTRUE_S, 100 },
		15);
	memset(buf_extend(&body, 100), IL_RET, 100);
	buf_bytes(&body, (uint8_t[]){ IL_BR_S, (uint8_t)-105 }, 2);
	assert_null(rewrite(cursor_over(body.at, body.len), false, &r));
	assert_true(r.parsed.zeroes_locals);
	assert_int_equal(r.parsed.max_stack, 20);
	assert_true(moved(&r, 103) - moved(&r, 1) > INT8_MAX);
	assert_int_equal(target_of(&r, moved(&r, 1), il_long_form(BRTRUE_S), 0), moved(&r, 103));
	/* A loop to the old start must not enter again. */
	assert_int_equal(target_of(&r, moved(&r, 103), IL_BR, 0), moved(&r, 0));
}

TEST(a_switch_keeps_its_targets)
{
	auto_rewriting r = { 0 };

	assert_null(rewrite(TINY(LDARG_0, IL_SWITCH, 2, 0, 0, 0, 1, 0, 0, 0, 0xf2, 0xff, 0xff, 0xff,
				 IL_RET, IL_RET),
			    false, &r));
	assert_int_equal(target_of(&r, moved(&r, 1), IL_SWITCH, 1), moved(&r, 15));
	assert_int_equal(target_of(&r, moved(&r, 1), IL_SWITCH, 2), moved(&r, 0));
	rewriting_deinit(&r);
	assert_null(rewrite(TINY(LDARG_0, IL_SWITCH, 0, 0, 0, 0, IL_RET), false, &r));
}

TEST(exception_clauses_move_and_stay_inside_ours)
{
	auto_rewriting r = { 0 };

	/* A try at 0, a filter at 2 and its handler at 6, and around those a finally at the very
	 * end. */
	assert_null(rewrite(BYTES(0x0b, 0x30, 1, 0, 10, 0, 0, 0, 0, 0, 0, 0, IL_LEAVE_S, 0xfe, POP,
				  LDC_1, 0xfe, 0x11, POP, IL_LEAVE_S, 0xf7, IL_ENDFINALLY, 0, 0, 1,
				  28, 0, 0, 1, 0, 0, 0, 2, 6, 0, 3, 2, 0, 0, 0, 2, 0, 0, 0, 9, 9, 0,
				  1, 0, 0, 0, 0),
			    false, &r));
	assert_int_equal(r.parsed.clauses.len, 3);

	const struct il_clause *filter = vec_slot(&r.parsed.clauses, 0), *finally = filter + 1,
			       *own = filter + 2;

	assert_int_equal(filter->try_start, moved(&r, 0));
	assert_int_equal(filter->try_start + filter->try_size, moved(&r, 2));
	assert_int_equal(filter->type_or_filter, moved(&r, 2));
	assert_int_equal(filter->handler_start, moved(&r, 6));
	assert_int_equal(filter->handler_start + filter->handler_size, moved(&r, 9));
	assert_int_equal(finally->handler_start + finally->handler_size, own->handler_start);
}

static void assert_refused(struct cursor body, const char *part)
{
	auto_rewriting r = { 0 };

	assert_non_null(strstr(rewrite(body, false, &r) ?: "", part));
}

TEST(what_cannot_be_rewritten_safely_is_refused)
{
	assert_refused(TINY(0xfe, 0x14, IL_CALL, 1, 0, 0, 6, IL_RET), "tail call");
	assert_refused(TINY(IL_JMP, 1, 0, 0, 6), "tail call");
	assert_refused(TINY(0x24, IL_RET), "does not know");
	assert_refused(TINY(IL_NOP), "past its end");
	assert_refused(TINY(IL_BR_S, 0xff), "malformed");
	assert_refused(TINY(IL_BR_S, 0), "malformed");
	assert_refused(TINY(IL_CALL, 1), "malformed");
	assert_refused(BYTES(0x0e, IL_RET), "malformed");
	assert_refused(BYTES(0x0b, 0x30, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0, IL_RET, 0, 0, 0, 2, 4, 0, 0),
		       "unknown kind");
}

static void assert_locals(struct cursor method, struct cursor old, struct cursor expected,
			  bool has_result)
{
	auto_vec struct buf out = { 0 };
	struct il_locals locals;

	assert_null(il_extend_locals(method, old, &out, &locals));
	assert_int_equal(out.len, expected.len);
	assert_memory_equal(out.at, expected.data, expected.len);
	assert_int_equal(locals.has_result, has_result);
	assert_int_equal(locals.first_new, cursor_peek(old, 1, 1));
}

TEST(the_result_gets_a_local_of_its_own_type)
{
	struct cursor none = cursor_over(NULL, 0);
	auto_vec struct buf out = { 0 };

	/* An init accessor returns void with a modifier. */
	assert_locals(BYTES(0x20, 1, 0x1f, 0x05, 0x01, 0x08), none, BYTES(7, 2, 0x0a, 0x0a), false);
	/* ValueTuple<!!0, int[]>, after a pinned local and a stray byte */
	assert_locals(
		BYTES(0x10, 1, 1, 0x15, 0x11, 0x09, 2, 0x1e, 0, 0x1d, 0x08, 0x0e),
		BYTES(7, 1, 0x45, 0x10, 0x03, 0),
		BYTES(7, 4, 0x45, 0x10, 0x03, 0x0a, 0x0a, 0x15, 0x11, 0x09, 2, 0x1e, 0, 0x1d, 0x08),
		true);
	/* ref readonly !0 */
	assert_locals(BYTES(0, 0, 0x1f, 0x05, 0x10, 0x13, 0), none,
		      BYTES(7, 3, 0x0a, 0x0a, 0x10, 0x13, 0), true);
	assert_non_null(
		il_extend_locals(BYTES(0, 0, 0x15, 0x11), none, &out, &(struct il_locals){ 0 }));
	assert_non_null(il_extend_locals(BYTES(5, 0, 0x01), none, &out, &(struct il_locals){ 0 }));
}

TEST(patterns_take_names_as_people_and_reports_write_them)
{
	static const struct {
		const char *pattern;
		bool matches;
	} cases[] = { { "Add", true },
		      { "Cart.Line.Add", true },
		      { "Shop.Cart+Line::Add", true },
		      { "Shop!Shop.Cart<List<int>>.Line.Add(int, string)", true },
		      { "Cart`1.*", true },
		      { "Sh*!*", true },
		      { "*.A[a-e]?", true },
		      { "art.Line.Add", false },
		      { "Cart.Add", false },
		      { "Other!Add", false },
		      { "add", false },
		      { "Cart", false } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		method_pattern_list patterns = { 0 };

		method_patterns_add(&patterns, cases[i].pattern);
		assert_int_equal(method_patterns_match(&patterns, "Shop", "Shop.Cart`1+Line.Add"),
				 cases[i].matches);
		method_patterns_deinit(&patterns);
	}
}

TEST(each_duration_falls_into_a_narrow_bucket)
{
	for (uint64_t ns = 0; ns < 1UL << 46; ns += ns / 50 + 1) {
		uint32_t bucket = latency_bucket(ns);

		assert_in_range(ns, latency_bucket_start(bucket),
				latency_bucket_start(bucket + 1) - 1);
		assert_true(latency_bucket_start(bucket + 1) - latency_bucket_start(bucket) <=
			    MAX(ns / 32, 1));
	}
	assert_int_equal(latency_bucket(UINT64_MAX), LATENCY_BUCKETS - 1);
}
