#include <pthread.h>

#include "pipeline/zero_copy.h"
#include "unit.h"

#define WORDS 64

static const struct perf_source cpu = { .kind = SOURCE_CPU };

/* Every word of a sample's stack is its time. */
static struct message *lend_sample(struct zero_copy *zero_copy, uint64_t ring[WORDS], uint64_t time)
{
	for (size_t i = 0; i < WORDS; i++)
		__atomic_store_n(&ring[i], time, __ATOMIC_RELAXED);
	return zero_copy_message(
		zero_copy,
		&(struct kernel_event){ .time = time,
					.source = &cpu,
					.stack.copy = cursor_over(ring, WORDS * sizeof(*ring)) });
}

static bool is_intact(const struct kernel_event *event)
{
	const uint64_t *words = (const uint64_t *)event->stack.copy.data;

	for (size_t i = 0; i < WORDS; i++) {
		if (__atomic_load_n(&words[i], __ATOMIC_RELAXED) != event->time)
			return false;
	}
	return true;
}

TEST(a_loan_is_copied_only_if_it_is_recalled_before_its_return)
{
	uint64_t ring[2][WORDS];
	struct zero_copy zero_copy = { 0 };
	struct message *prompt = lend_sample(&zero_copy, ring[0], 1),
		       *late = lend_sample(&zero_copy, ring[1], 2);

	assert_int_equal(message_bytes(late), sizeof(*late) + sizeof(ring[1]));
	assert_null(zero_copy_release(prompt));
	assert_false(zero_copy_collect(&zero_copy));
	assert_false(zero_copy_was_copied(late));
	zero_copy_fall_back(&zero_copy);
	memset(ring, 0, sizeof(ring));
	assert_true(zero_copy_collect(&zero_copy) && zero_copy_was_copied(late));
	auto_free struct message *copy = zero_copy_release(late);
	assert_true(copy->type == MESSAGE_KERNEL && copy->kernel.time == 2 &&
		    is_intact(&copy->kernel));
	zero_copy_deinit(&zero_copy);
}

struct borrower {
	struct queue queue;
	size_t intact;
};

static void *borrow(void *context)
{
	struct borrower *b = context;

	for (;;) {
		for (struct message *reference = queue_take(&b->queue), *next; reference;
		     reference = next) {
			next = reference->next;
			if (reference->type == MESSAGE_FINISH) {
				free(reference);
				return NULL;
			}
			bool intact = is_intact(&reference->kernel);
			auto_free struct message *copy = zero_copy_release(reference);
			b->intact += copy ? is_intact(&copy->kernel) : intact;
		}
	}
}

TEST(every_loan_arrives_intact_while_its_ring_is_overwritten)
{
	enum { SAMPLES = 200000, SLOTS = 32 };
	uint64_t ring[SLOTS][WORDS], seed = 3;
	struct borrower b = { 0 };
	struct zero_copy zero_copy = { 0 };
	pthread_t thread;

	queue_init(&b.queue);
	assert_int_equal(pthread_create(&thread, NULL, borrow, &b), 0);
	for (size_t time = 1, slot = 0; time <= SAMPLES; time++) {
		queue_push(&b.queue, lend_sample(&zero_copy, ring[slot++], time));
		if (slot == SLOTS || next_random(&seed) % 8 == 0)
			zero_copy_fall_back(&zero_copy);
		if (zero_copy_collect(&zero_copy))
			slot = 0;
	}
	queue_push(&b.queue, message_new(MESSAGE_FINISH, 0));
	pthread_join(thread, NULL);
	assert_int_equal(b.intact, SAMPLES);
	zero_copy_deinit(&zero_copy);
}
