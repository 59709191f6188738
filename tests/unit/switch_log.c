#include "kernel/switch_log.h"
#include "unit.h"

/* One CPU. The entry with the number N has the time N + 1, and the thread N. */
struct one_cpu {
	struct switch_batch shared;
	VEC(uint8_t) ring;
	struct switch_log log;
	uint64_t read, lost;
};

static void write_entries(struct one_cpu *c, size_t count, bool ring_has_room)
{
	for (uint64_t end = c->shared.count + count; c->shared.count < end; c->shared.count++) {
		uint64_t n = c->shared.count;

		c->shared.entries[n % SWITCH_BATCH] =
			(struct switch_entry){ n + 1,
					       n % 3 << SWITCH_KIND_SHIFT | 4194303UL << 32 | n };
		if (n % SWITCH_BATCH == SWITCH_BATCH - 1 && ring_has_room) {
			vec_reserve(&c->ring, c->ring.len + sizeof(c->shared));
			memcpy(c->ring.at + c->ring.len, &c->shared, sizeof(c->shared));
			c->ring.len += sizeof(c->shared);
		}
	}
}

static void check_event(void *context, struct kernel_event *event)
{
	struct one_cpu *c = context;
	uint64_t n = c->read + c->lost;

	if (event->type == KERNEL_LOST) {
		c->lost += event->count;
		return;
	}
	assert_true(event->time == n + 1 && event->tid == n && event->pid == 4194303 &&
		    event->cpu == 7);
	assert_int_equal(event->type, n % 3 == SWITCHED_IN ? KERNEL_SWITCH_IN : KERNEL_SWITCH_OUT);
	assert_int_equal(event->preempted, n % 3 == SWITCHED_OUT_PREEMPTED);
	c->read++;
}

/* The CPU writes `meanwhile` entries between our copy and our reading of the ring. */
static void drain(struct one_cpu *c, size_t meanwhile)
{
	struct kernel_event origin = { .cpu = 7 };

	switch_log_copy(&c->log, &c->shared);
	write_entries(c, meanwhile, true);
	for (size_t at = 0; at < c->ring.len; at += sizeof(c->shared)) {
		origin.data = cursor_over(c->ring.at + at, sizeof(c->shared));
		switch_log_read_record(&c->log, &origin, check_event, c);
	}
	c->ring.len = 0;
	switch_log_read_copy(&c->log, &origin, check_event, c);
}

TEST(each_switch_is_read_once_whether_or_not_its_batch_is_full)
{
	struct one_cpu c = { 0 };
	uint64_t seed = 5;

	for (int round = 0; round < 2000; round++) {
		write_entries(&c, next_random(&seed) % (round % 2 ? 4 : 3 * SWITCH_BATCH), true);
		drain(&c, next_random(&seed) % 3 * (SWITCH_BATCH / 2));
	}
	drain(&c, 0);
	assert_int_equal(c.lost, 0);
	assert_int_equal(c.read, c.shared.count);
	vec_free(&c.ring);
}

TEST(switches_of_a_lost_batch_are_counted_unless_they_were_read_before)
{
	struct one_cpu c = { 0 };

	write_entries(&c, 10, true);
	drain(&c, 0);
	write_entries(&c, 2 * SWITCH_BATCH - 10, false);
	drain(&c, 0);
	assert_true(c.read == 10 && c.lost == 2 * SWITCH_BATCH - 10);
	write_entries(&c, SWITCH_BATCH, false);
	write_entries(&c, SWITCH_BATCH + 5, true);
	drain(&c, 0);
	assert_true(c.read == SWITCH_BATCH + 15 && c.lost == 3 * SWITCH_BATCH - 10);
	vec_free(&c.ring);
}
