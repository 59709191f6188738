/* The model's memory. tests/quick/test_model.py checks what it reports. */
#include "model/model.h"

#include "base/clock.h"
#include "trace/builtin_events.h"
#include "unit.h"

static void add(struct model *model, enum builtin_event builtin, uint64_t time, uint32_t pid,
		uint32_t tid)
{
	auto_vec struct buf payload = { 0 };
	struct record record = builtin_record(builtin, time, pid, tid, &payload,
					      builtin == BUILTIN_CGROUP ?
						      VALUES(TEXT("/pod"), NUMBER(1), NUMBER(2)) :
						      VALUES(TEXT("name"), TEXT("line")));

	model_add(model, &record);
}

TEST(a_model_without_history_frees_what_has_exited)
{
	struct model model;
	size_t most = 0;

	model_init(&model, NULL, false);
	for (uint32_t pid = 1; pid <= 20000; pid++) {
		uint64_t time = pid * 100 * MILLISECOND;
		add(&model, BUILTIN_PROCESS, time, pid, 0);
		add(&model, BUILTIN_CGROUP, time, pid, 0);
		add(&model, BUILTIN_THREAD_START, time, pid, pid);
		add(&model, BUILTIN_THREAD_START, time, pid, pid + 1);
		add(&model, BUILTIN_THREAD_EXIT, time, pid, pid + 1);
		add(&model, BUILTIN_THREAD_START, time, pid, pid + 1);
		add(&model, BUILTIN_PROCESS_EXIT, time, pid, 0);
		add(&model, BUILTIN_SWITCH_IN, time, pid, pid + 2); /* after the exit */
		most = MAX(most, model.bytes);
	}
	assert_in_range(most, 1, MIB);
	assert_int_equal(model.thread_count, 4 * 20000);
	assert_int_equal(model.cgroup_count, 1);
	model_deinit(&model);
	assert_int_equal(model.bytes, 0);
}

TEST(a_process_outlives_the_threads_that_appear_after_its_exit)
{
	struct model model;

	model_init(&model, NULL, false);
	add(&model, BUILTIN_PROCESS, SECOND, 1, 0);
	add(&model, BUILTIN_PROCESS_EXIT, SECOND, 1, 0);
	add(&model, BUILTIN_THREAD_EXIT, 5 * SECOND, 2, 2);
	add(&model, BUILTIN_THREAD_START, 6 * SECOND, 1, 7);
	add(&model, BUILTIN_THREAD_START, 6 * SECOND, 1, 7);
	add(&model, BUILTIN_THREAD_NAME, 12 * SECOND, 2, 3);
	assert_non_null(model_find_process(&model, 1));
	add(&model, BUILTIN_THREAD_NAME, 20 * SECOND, 2, 3);
	assert_null(model_find_process(&model, 1));
	model_deinit(&model);
	assert_int_equal(model.bytes, 0);
}

TEST(a_full_model_counts_the_records_that_it_cannot_follow)
{
	struct model model;

	model_init(&model, NULL, true);
	add(&model, BUILTIN_THREAD_START, 1, 1, 1);
	size_t ballast = MODEL_LIMIT - model.bytes;
	model.bytes += ballast;
	add(&model, BUILTIN_THREAD_NAME, 2, 1, 1);
	add(&model, BUILTIN_THREAD_START, 3, 1, 2);
	add(&model, BUILTIN_PROCESS, 4, 2, 0);
	assert_int_equal(model.untracked, 2);
	assert_int_equal(model.threads.len, 1);
	model_deinit(&model);
	assert_int_equal(model.bytes, ballast);
}
