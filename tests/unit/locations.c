/* Stacks hold locations, reports add up by function, and pprof gets both. */
#include <zlib.h>

#include "analysis/call_tree.h"
#include "analysis/top.h"
#include "export/pprof.h"
#include "symbols/il_body.h"
#include "unit.h"

struct two_stacks {
	struct frames table;
	const struct location *first[2], *second[3];
};

/* Main calls Score from two lines. At the second, Score is busy in Round, which was inlined. */
static const struct location *at(struct two_stacks *s, struct location place)
{
	return frames_location(&s->table, &place);
}

static void make_stacks(struct two_stacks *s)
{
	frames_init(&s->table);
	const struct module *app = frames_assembly(&s->table, "App");
	const struct function *main = frames_intern(&s->table, app, 0, "Main")->function;
	const struct function *score = frames_intern(&s->table, app, 0, "Score")->function;
	const struct function *round = frames_intern(&s->table, app, 0, "Round")->function;

	const struct document *file =
		frames_document(&s->table, &(struct document){ .path = "a.cs", .hash = "" });

	s->first[0] = at(s, (struct location){ score, file, .line = 21 });
	s->first[1] = at(s, (struct location){ main, file, .line = 10 });
	s->second[0] = at(s, (struct location){ round, file, .line = 30, .inlined = true });
	s->second[1] = at(s, (struct location){ score, file, .line = 22 });
	s->second[2] = at(s, (struct location){ main, file, .line = 11 });
}

TEST(locations_are_interned_and_reports_add_them_up_by_function)
{
	struct two_stacks s;
	struct call_tree tree = { 0 };
	struct top top = { 0 };

	make_stacks(&s);
	const struct function *main = s.first[1]->function;
	assert_ptr_equal(frames_location(&s.table, s.first[1]), s.first[1]);
	assert_ptr_not_equal(s.first[1], s.second[2]);
	assert_ptr_equal(frames_location(&s.table, &(struct location){ .function = main }),
			 &main->anywhere);
	assert_string_equal(s.first[1]->document->path, "a.cs");

	call_tree_add(&tree, (struct stack){ s.first, 2 }, 5);
	call_tree_add(&tree, (struct stack){ s.second, 3 }, 2);
	assert_int_equal(tree.nodes.len, 4); /* the root, Main, Score and Round */
	top_add(&top, (struct stack){ s.first, 2 }, 0, 5);
	top_add(&top, (struct stack){ s.second, 3 }, 0, 2);
	top_sort(&top, true);
	assert_int_equal(top.rows.len, 3);
	assert_string_equal(top.rows.at[0].function->name, "Score");
	assert_int_equal(top.rows.at[0].exclusive, 5);
	assert_int_equal(top.rows.at[0].inclusive, 7);
	top_deinit(&top);
	call_tree_deinit(&tree);
	frames_deinit(&s.table);
}

TEST(pprof_gets_lines_and_one_location_for_an_inlined_call)
{
	/* Location 3 has the lines Round:30 and Score:22, which are functions 3 and 1. */
	static const uint8_t inlined[] = { 0x08, 3,  0x10, 1, 0x22, 4, 0x08, 3,
					   0x10, 30, 0x22, 4, 0x08, 1, 0x10, 22 };
	const struct pprof_type type = { "cpu", "nanoseconds" };
	uint8_t plain[1000];
	struct two_stacks s;
	struct pprof pprof;

	make_stacks(&s);
	pprof_begin(&pprof, &(struct pprof_header){ .weight = type, .period_type = type });
	pprof_add(&pprof, (struct stack){ s.first, 2 }, 1, 5, NULL, NULL);
	pprof_add(&pprof, (struct stack){ s.second, 3 }, 1, 2, NULL, NULL);
	assert_int_equal(map_count(&pprof.functions), 3);
	assert_int_equal(map_count(&pprof.locations), 4);
	pprof_end(&pprof, 1, 1);

	z_stream stream = { .next_in = pprof.file.at,
			    .avail_in = pprof.file.len,
			    .next_out = plain,
			    .avail_out = sizeof(plain) };
	assert_int_equal(inflateInit2(&stream, MAX_WBITS + 16), Z_OK);
	assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
	assert_non_null(memmem(plain, stream.total_out, inlined, sizeof(inlined)));
	assert_non_null(memmem(plain, stream.total_out, "a.cs", 4));
	inflateEnd(&stream);
	vec_free(&pprof.file);
	frames_deinit(&s.table);
}

static int32_t offset_of(const struct il_range *ranges, uint32_t count, uint32_t native,
			 bool is_call)
{
	/* 0: a = 1;  2: a += F();  10: a ^= 5;  14: a = 2;  16: kept = new T[a];  27: return */
	static const uint8_t il[] = { 0x17, 0x0a, 0x06, 0x28, 1,    0,	  0,	6,    0x58, 0x0a,
				      0x06, 0x1b, 0x61, 0x0a, 0x18, 0x0a, 0x06, 0x8d, 1,    0,
				      0,    1,	  0x80, 1,    0,    0,	  4,	0x2a };
	struct il_map *map = il_map_new(count);

	memcpy(map->ranges, ranges, count * sizeof(*ranges));
	il_map_finish(map);

	int32_t offset = il_offset_of_range(map, il_map_find(map, native), is_call,
					    cursor_over(il, sizeof(il)));

	il_map_free(map);
	return offset;
}

TEST(a_call_belongs_to_the_statement_that_can_make_one)
{
	const struct il_range merged[] = {
		{ 0, .il = 0 }, { 10, .il = 10 }, { 20, .il = 14 }, { 30, .il = 27 }
	};
	const struct il_range moved[] = {
		{ 0, .il = 0 }, { 10, .il = IL_UNMAPPED }, { 20, .il = 10 }, { 30, .il = 2 }
	};

	assert_int_equal(offset_of(merged, 4, 15, true), 3);
	assert_int_equal(offset_of(merged, 4, 15, false), 10);
	assert_int_equal(offset_of(merged, 4, 25, true), 17);
	assert_int_equal(offset_of(merged, 4, 25, false), 14);
	assert_int_equal(offset_of(moved, 4, 15, false), 3);
}
