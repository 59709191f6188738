/* Stacks hold locations, reports add up by function, and pprof gets both. */
#include <zlib.h>

#include "analysis/call_tree.h"
#include "analysis/top.h"
#include "export/pprof.h"
#include "unit.h"

struct two_stacks {
	struct frames table;
	const struct location *first[2], *second[3];
};

/* Main calls Score from two lines. At the second, Score is busy in Round, which was inlined. */
static void make_stacks(struct two_stacks *s)
{
	frames_init(&s->table);
	const struct module *app = frames_assembly(&s->table, "App");
	const struct function *main = frames_intern(&s->table, app, 0, "Main")->function;
	const struct function *score = frames_intern(&s->table, app, 0, "Score")->function;
	const struct function *round = frames_intern(&s->table, app, 0, "Round")->function;

	s->first[0] =
		frames_location(&s->table, &(struct location){ score, 8, 21, .file = "a.cs" });
	s->first[1] = frames_location(&s->table, &(struct location){ main, 4, 10, .file = "a.cs" });
	s->second[0] = frames_location(&s->table, &(struct location){ round, 0, 30, "a.cs", true });
	s->second[1] =
		frames_location(&s->table, &(struct location){ score, 9, 22, .file = "a.cs" });
	s->second[2] =
		frames_location(&s->table, &(struct location){ main, 6, 11, .file = "a.cs" });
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
	assert_string_equal(s.first[1]->file, "a.cs");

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
