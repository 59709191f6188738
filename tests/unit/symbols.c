#include <fcntl.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "clr/method_name.h"
#include "symbols/demangle.h"
#include "symbols/lock_search.h"
#include "symbols/methods.h"
#include "symbols/read_cache.h"
#include "unit.h"

TEST(methods_are_named_as_their_author_wrote_them)
{
	static const char *const cases[][4] = {
		{ "Shop.Cart", "Total", "instance int64  (int32,class System.String)",
		  "Shop.Cart.Total(int, string)" },
		{ "A.Map`2+Walker[System.__Canon,A.Pair`1[System.Int32[]]]", "Set",
		  "void  (!0,!1&,!!0[])",
		  "A.Map<T1, Pair<int[]>>.Walker.Set(T1, ref Pair<int[]>, U[])" },
		{ "A", "F",
		  "void  (value class System.Span`1<unsigned int8>,wchar*,int,float64[0...,0...])",
		  "A.F(Span<byte>, char*, nint, double[,])" },
		{ "A", "F",
		  "void  (required_modifier System.InAttribute value class System.Guid&,fnptr void "
		  "*(int32,int32),bool)",
		  "A.F(ref Guid, delegate*, bool)" },
		{ "Shop.Cart+<TotalAsync>d__5", "MoveNext", "instance void  ()",
		  "Shop.Cart.TotalAsync.MoveNext()" },
		{ "Shop.Cart+<>c__DisplayClass3_0", "<Total>b__1",
		  "instance bool  (class Shop.Item)", "Shop.Cart.Total.{lambda1}(Item)" },
		{ "Program+<>c+<<<Main>$>b__0_2>d", "MoveNext", "instance void  ()",
		  "Program.Main.{lambda2}.MoveNext()" },
		{ "Program", "<<Main>$>g__Helper|0_0", "void  ()", "Program.Main.Helper()" },
		{ "dynamicClass", "lambda_method1", "void  (pMT: 00007F12,int32)",
		  "lambda_method1(?, int)" },
		{ "A.B\\+C\\[\\]+D\\", "F", "void  (class System.IO.String)",
		  "A.B+C[].D\\.F(String)" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_text(clr_method_name(cases[i][0], cases[i][1], cases[i][2]), cases[i][3]);
}

TEST(nonsense_in_a_method_description_gives_a_bounded_name)
{
	static const char *const parts[] = { "<",      ">", "[", "]", ",", "+",	  "`9", "\\",
					     "class ", "!", "&", "(", ")", "b__", "a",	"fnptr" };
	uint64_t seed = 3;

	for (int round = 0; round < 20000; round++) {
		auto_vec struct buf text = { 0 };
		buf_text(&text, "  (");
		for (uint32_t n = next_random(&seed) % 24; n; n--)
			buf_text(&text, parts[next_random(&seed) % ARRAY_SIZE(parts)]);
		const char *start = buf_string(&text);
		auto_free char *name = clr_method_name(start + 3, start + 3, start);
		assert_in_range(strlen(name), 2, 1000);
	}
}

static void report(struct methods *table, const char *name, uint64_t loaded, uint64_t unloaded)
{
	struct method method = { .start = 0x13f0,
				 .size = 0x40,
				 .loaded = loaded,
				 .unloaded = unloaded,
				 .name = xstrdup(name) };

	if (unloaded == NEVER)
		methods_add(table, &method);
	else
		methods_unload(table, &method);
}

static const char *name_at(const struct methods *table, uint64_t time)
{
	const struct method *method = methods_find(table, 0x1410, time);
	return method ? method->name : "none";
}

TEST(one_address_names_each_method_in_its_time_whatever_the_order_of_reports)
{
	struct methods table = { 0 };

	report(&table, "third", 0, NEVER); /* from the rundown */
	report(&table, "second", 0, 40);
	report(&table, "third", 50, NEVER);
	report(&table, "first", 0, 20); /* loaded before we looked */
	report(&table, "second", 30, NEVER);
	assert_string_equal(name_at(&table, 10), "first");
	assert_string_equal(name_at(&table, 35), "second");
	assert_string_equal(name_at(&table, 60), "third");
	report(&table, "third", 0, 70);
	assert_string_equal(name_at(&table, 65), "third");
	assert_string_equal(name_at(&table, 75), "none");

	table.horizon = 100;
	report(&table, "fourth", 110, NEVER);
	assert_int_equal(table.count, 1);
	methods_deinit(&table);
}

/* Returns a time between its end and the report of that. */
static uint64_t end_presumed_method(struct methods *table, const struct location *frame)
{
	uint64_t loaded = clock_now();

	report(table, "stub", loaded, NEVER);
	struct method *method = methods_find(table, 0x1410, loaded);
	method->frame = frame;
	method->assumed_loaded = true;
	uint64_t ended = clock_now();
	usleep(1);
	report(table, "stub", 0, ended);
	return ended + 1;
}

TEST(samples_between_the_ends_of_two_methods_of_one_name_are_not_retracted)
{
	struct methods table = { 0 };
	struct location frame = { 0 };

	uint64_t first = end_presumed_method(&table, &frame);
	usleep(1);
	uint64_t between = clock_now();
	uint64_t second = end_presumed_method(&table, &frame);
	assert_true(methods_mistook(&table, &frame, first));
	assert_false(methods_mistook(&table, &frame, between));
	methods_advance(&table, between);
	assert_false(methods_mistook(&table, &frame, first));
	assert_true(methods_mistook(&table, &frame, second));
	methods_deinit(&table);
}

TEST(cached_reads_agree_with_plain_ones_up_to_the_end_of_each_file)
{
	enum { SIZE = 3 * 1000 * 1000 + 7 };
	struct read_cache cache = { 0 };
	uint64_t seed = 5;
	int fds[2];

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		auto_vec struct buf bytes = { 0 };
		while (bytes.len < SIZE)
			buf_u32(&bytes, next_random(&seed));
		fds[i] = memfd_create("test", MFD_CLOEXEC);
		assert_int_equal(write(fds[i], bytes.at, SIZE), SIZE);
	}
	for (size_t step = 0; step < 50000; step++) {
		uint8_t cached[80], plain[80];
		size_t len = 1 + next_random(&seed) % sizeof(plain);
		uint64_t offset = SIZE + 20 - next_random(&seed) % (step % 4 < 2 ? SIZE : 200);
		bool exists = file_read_at(fds[step % 2], plain, len, offset);
		assert_int_equal(read_cache_read(&cache, fds[step % 2], cached, len, offset),
				 exists);
		assert_memory_equal(cached, plain, exists ? len : 0);
	}
	read_cache_clear(&cache);
	close(fds[0]);
	close(fds[1]);
}

TEST(names_of_cpp_and_rust_are_demangled)
{
	assert_text(demangle("_ZN4shop4cartIlE5totalEPli"), "shop::cart<long>::total");
	assert_text(demangle("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
	assert_text(demangle("_Zonked"), "_Zonked");
	assert_text(demangle("main"), "main");
}

/* Each argument is a pair of the one before, so the readable form would take gigabytes. */
TEST(a_name_that_doubles_with_each_argument_stays_mangled)
{
	static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
	auto_vec struct buf name = { 0 };

	assert_text(demangle("_Z1fI1pIiiES0_IS1_S1_EEvv"),
		    "f<p<int, int>, p<p<int, int>, p<int, int> > >");
	buf_text(&name, "_Z1fI1pIiiE");
	for (int i = 1; i < 32; i++)
		buf_printf(&name, "S0_IS%c_S%c_E", digits[i], digits[i]);
	buf_text(&name, "Evv");
	assert_text(demangle(buf_string(&name)), buf_string(&name));
}

static bool is_thread_77(void *context, uint32_t id)
{
	return id == 77;
}

TEST(a_lock_is_found_just_above_its_waiters_stack)
{
	static uint64_t stack[1024];
	uint64_t *lock = &stack[1000];
	auto_close int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);

	/* It is held once, by thread 77, and has one waiter. */
	lock[0] = 1UL << 32 | 1 << 6 | 1;
	lock[2] = 77;
	stack[5] = (uintptr_t)lock;
	struct awaited_lock found = lock_search(memory, cursor_over(stack, sizeof(stack)),
						(uintptr_t)stack, is_thread_77, NULL);

	assert_int_equal(found.address, (uintptr_t)lock);
	assert_int_equal(found.owner, 77);
}
