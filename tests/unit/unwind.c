#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>

#include "unit.h"
#include "unwind/unwind.h"
#include "unwind/walk.h"
#include "unwind/x86_decode.h"

/* push rbp; push rbx; sub rsp, 0x28, which end at offsets 1, 2 and 6. */
static const struct method_part part = {
	0x1000, 0x1100, false, { 1, 6, 3, 0, 6, 0x42, 2, 0x30, 1, 0x50 }
};

static struct rule rule_at(uint64_t offset, const char *next, size_t len)
{
	return rule_from_unwind_codes(&part, part.start + offset, cursor_over(next, len));
}

TEST(a_frame_grows_through_the_prologue)
{
	assert_int_equal(rule_at(0, "\x55", 1).offset, 8);
	assert_int_equal(rule_at(1, "\x53", 1).offset, 16);
	assert_false(rule_at(1, "\x53", 1).keeps_frame);
	struct rule body = rule_at(0x40, NULL, 0);
	assert_int_equal(body.offset, 0x40);
	assert_int_equal(body.rbp, -16);
	assert_int_equal(body.rbx, -24);
	assert_true(body.keeps_frame);
}

TEST(a_frame_shrinks_through_the_epilogue)
{
	assert_int_equal(rule_at(0x80, "\x48\x83\xc4\x28\x5b\x5d\xc3", 7).offset, 0x40);
	assert_int_equal(rule_at(0x84, "\x5b\x5d\xc3", 3).offset, 24);
	assert_int_equal(rule_at(0x86, "\xc3", 1).offset, 8);
	assert_int_equal(rule_at(0x86, "\xc3", 1).rbp, 0);
	assert_int_equal(rule_at(0x86, "\xe9\0\1\0\0", 5).offset, 8);	 /* a tail call */
	assert_int_equal(rule_at(0x86, "\x48\xff\xe0", 3).offset, 8);	 /* and another */
	assert_int_equal(rule_at(0x86, "\xe9\1\0\0\0", 5).offset, 0x40); /* a branch */
	assert_int_equal(rule_at(0x86, "\xff\xe0", 2).offset, 0x40);	 /* a switch */
}

TEST(calls_are_recognised_from_behind)
{
	assert_true(ends_with_call((const uint8_t[]){ 0, 0, 0xe8, 1, 2, 3, 4 }));
	assert_true(ends_with_call((const uint8_t[]){ 0, 0xff, 0x15, 1, 2, 3, 4 }));
	assert_true(ends_with_call((const uint8_t[]){ 0, 0, 0, 0, 0xff, 0x50, 0x18 }));
	assert_true(ends_with_call((const uint8_t[]){ 0, 0, 0, 0xff, 0x54, 0x24, 8 }));
	assert_false(ends_with_call((const uint8_t[]){ 0, 0xff, 0x25, 1, 2, 3, 4 }));
	assert_false(ends_with_call((const uint8_t[]){ 0, 0, 0, 0, 0, 0xff, 0x50 }));
}

/* The arm64 walker looks at no instructions, so any machine can run it, on our own functions. */
static char *walk_made_up_arm64_stack(uint64_t link, size_t copied)
{
	const uint64_t chain[] = { (uintptr_t)xmalloc + 1, (uintptr_t)xstrdup + 1,
				   (uintptr_t)xasprintf + 1 };
	const uint64_t records[] = { 0x7010, chain[1] | 0x3fUL << 48, 0, chain[2] };
	struct raw_stack stack = { .user = { chain, 3 },
				   .ip = chain[0],
				   .sp = 0x7000,
				   .fp = 0x7000,
				   .link = link,
				   .copy = cursor_over(records, copied) };
	auto_vec location_list out = { 0 };
	struct buf text = { 0 };
	struct frames frames;
	struct images images;
	directory_list none = { 0 };

	frames_init(&frames);
	images_init(&images, &frames, &none);
	struct address_space *space = address_space_new(&images, getpid());
	struct walk walk = {
		unwinder_new(&images, space), space, &frames, &stack, .final = true, .out = &out
	};
	bool rooted = walk_arm64(&walk);
	vec_each(frame, &out)
		buf_printf(&text, "%s ", (*frame)->function->name);
	buf_text(&text, rooted ? "root" : "cut");
	unwinder_free(walk.unwinder);
	address_space_free(space);
	images_deinit(&images);
	frames_deinit(&frames);
	return buf_string(&text);
}

TEST(on_arm64_the_link_register_adds_only_a_leafs_caller)
{
	assert_text(walk_made_up_arm64_stack((uintptr_t)xcalloc + 1, 32),
		    "xmalloc xcalloc xstrdup xasprintf root");
	assert_text(walk_made_up_arm64_stack((uintptr_t)xstrdup + 1, 32),
		    "xmalloc xstrdup xasprintf root");
	assert_text(walk_made_up_arm64_stack((uintptr_t)xmalloc + 2, 32),
		    "xmalloc xstrdup xasprintf root");
	assert_text(walk_made_up_arm64_stack(0, 16), "xmalloc xstrdup xasprintf cut");
}

#ifdef __x86_64__
/* libc has both instructions and tables, so each can be checked against the other. */
TEST(following_code_to_its_return_agrees_with_the_compilers_tables)
{
	Dl_info libc;
	unsigned compared = 0, agreed = 0, unknown = 0;

	assert_true(dladdr((void *)gnu_get_libc_version, &libc));
	auto_close int fd = open(libc.dli_fname, O_RDONLY);
	struct elf_file *elf = elf_file_open(fd);
	uint64_t address = elf_file_function_start(elf, (uintptr_t)gnu_get_libc_version -
								(uintptr_t)libc.dli_fbase);
	uint8_t bytes[LONGEST_INSTRUCTION];
	struct instruction i;
	for (; compared + unknown < 30000 && elf_file_read(elf, address, bytes, sizeof(bytes));
	     address += instruction_decode(cursor_over(bytes, sizeof(bytes)), &i) ? i.length : 1) {
		struct rule table = rule_from_cfi(elf, address);
		bool is_padding = bytes[0] == 0x66 || bytes[0] == 0x90 ||
				  (bytes[0] == 0x0f && bytes[1] == 0x1f);
		if (table.kind != RULE_STEP || table.base != DWARF_RSP || is_padding)
			continue;
		struct rule path = rule_from_path_to_return(elf, address);
		unknown += path.kind != RULE_STEP || path.base != DWARF_RSP;
		compared += path.kind == RULE_STEP && path.base == DWARF_RSP;
		agreed += path.kind == RULE_STEP && path.base == DWARF_RSP &&
			  path.offset == table.offset;
	}
	elf_file_free(elf);
	print_message("%u of %u agree; %u have no answer\n", agreed, compared, unknown);
	assert_true(compared > 25000 && agreed >= compared * 0.98);
}
#endif

TEST(a_trail_is_joined_only_while_its_words_are_unchanged)
{
	uint64_t words[] = { 0x9990, 0x200, 0, 0x300 };
	const struct raw_stack stack = { .sp = 0x1000, .copy = cursor_over(words, sizeof(words)) };
	const struct cached_frame inner = { 0x100, 0x1000, 0x7770, .rbp_slot = 0x1000 };
	auto_vec cached_frame_list walked = { 0 };
	struct stack_cache stack_cache = { 0 };

	vec_push(&walked, inner);
	vec_push(&walked, (struct cached_frame){ 0x200, 0x1010, .rbp = 0x9990 });
	vec_push(&walked, (struct cached_frame){ 0x300, 0x1020, .rbp = 0x9990 });
	stack_cache_extend(&stack_cache, 0, &walked);
	for (size_t changed = 0; changed < ARRAY_SIZE(words); changed++) {
		words[changed]++;
		stack_cache.usable = stack_cache.steps.len;
		assert_int_equal(stack_cache_joins(&stack_cache, &stack, &inner),
				 changed == 2); /* a local */
		words[changed]--;
	}
	stack_cache.usable = stack_cache.steps.len;
	assert_false(stack_cache_joins(
		&stack_cache, &(struct raw_stack){ .sp = 0x1000, .copy = cursor_over(words, 24) },
		&inner));
	vec_free(&stack_cache.steps);
}

TEST(the_frame_pointer_chain_leads_past_unknown_frames_to_a_trail)
{
	/* Two frame records, of which the second returns into the trail; then the trail's own. */
	uint64_t words[] = { 0, 0x1020, 0x888, 0, 0x1030, 0x200, 0, 0x300 };
	struct raw_stack stack = { .sp = 0x1000,
				   .fp = 0x1008,
				   .copy = cursor_over(words, sizeof(words)) };
	auto_vec cached_frame_list walked = { 0 };
	struct stack_cache stack_cache = { 0 };

	vec_push(&walked, (struct cached_frame){ 0x100, 0x1010, .rbp = 0x1030 });
	vec_push(&walked, (struct cached_frame){ 0x200, 0x1030, 0x1030, .rbp_slot = 0x1030 });
	vec_push(&walked, (struct cached_frame){ 0x300, 0x1040, .rbp = 0 });
	stack_cache_extend(&stack_cache, 0, &walked);
	stack_cache.usable = stack_cache.steps.len;
	assert_true(stack_cache_meets_chain(&stack_cache, &stack));
	assert_int_equal(stack_cache.usable, 2);
	words[1] = 0x1008; /* a loop */
	stack_cache.usable = stack_cache.steps.len;
	assert_false(stack_cache_meets_chain(&stack_cache, &stack));
	stack.fp = UINT64_MAX - 7;
	stack_cache.usable = stack_cache.steps.len;
	assert_false(stack_cache_meets_chain(&stack_cache, &stack));
	vec_free(&stack_cache.steps);
}
