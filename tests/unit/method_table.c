#include "symbols/methods.h"
#include "unit.h"

static struct method *add(struct methods *table, uint64_t start, uint64_t size, uint64_t loaded,
			  uint64_t unloaded)
{
	return methods_add(table, &(struct method){ .start = start,
						    .size = size,
						    .loaded = loaded,
						    .unloaded = unloaded,
						    .name = xstrdup("M") });
}

TEST(a_large_method_replaces_those_that_start_before_it_and_within_it)
{
	struct methods table = { 0 };
	const struct method *before = add(&table, 0x1000, 0x4000, 10, NEVER);
	const struct method *within = add(&table, 0x6010, 0x10, 10, NEVER);
	const struct method *passing = add(&table, 0x6020, 0x4000, 10, NEVER);
	const struct method *after = add(&table, 0xb000, 0x10, 10, NEVER);

	add(&table, 0x3000, 0x5000, 20, NEVER);
	assert_int_equal(before->unloaded, 20);
	assert_int_equal(within->unloaded, 20);
	assert_int_equal(passing->unloaded, 20);
	assert_int_equal(after->unloaded, NEVER);
	methods_deinit(&table);
}

TEST(unloaded_methods_are_forgotten_even_if_their_addresses_are_never_used_again)
{
	struct methods table = { 0 };
	const struct method *kept = add(&table, 0x1000, 0x10, 1, NEVER);

	for (uint64_t time = 1; time <= 50000; time++) {
		assert_non_null(add(&table, time << 16, 0x10, time, time + 1));
		methods_advance(&table, time);
		assert_true(table.bytes < 2 * MIB);
	}
	assert_true(table.count < 5000);
	assert_ptr_equal(methods_find(&table, 0x1000, 50000), kept);
	methods_deinit(&table);
}

TEST(a_full_table_of_methods_leaves_out_new_ones_and_says_so)
{
	struct methods table = { .bytes = MAX_METHOD_BYTES - 1 };

	assert_non_null(add(&table, 0x1000, 0x10, 1, 2));
	assert_false(table.was_full);
	assert_null(add(&table, 0x2000, 0x10, 3, NEVER));
	assert_true(table.was_full);
	methods_advance(&table, 3);
	assert_non_null(add(&table, 0x2000, 0x10, 4, NEVER));
	methods_deinit(&table);
}
