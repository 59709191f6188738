/*
 * rule_cache.h - a cache of the frame and the unwind rule for each address in a process's stacks.
 *
 * Return addresses recur, and are cached one by one. A sample's own address is often new, but in a
 * method that has been seen before, so ranges of managed code are cached as well.
 */
#pragma once

#include "unwind/rule.h"

#ifdef __x86_64__
#define IS_X86_64 true
#else
#define IS_X86_64 false
#endif

/* The cache's entry for one instruction address. It fills one cache line. */
struct site {
	uint64_t key;
	/*
	 * `epoch` is address_space_epoch() plus 1, or 0 in a free slot. `since`, `provisional` and
	 * `cacheable` are as in `struct code`.
	 */
	uint64_t epoch, since;
	const struct location *frame;
	struct rule rule;
	uint8_t kind; /* enum code_kind */
	bool provisional, cacheable;
	int8_t follows_call; /* set by walk_follows_call(); -1 until then */
};

struct rule_cache {
	struct address_space *space;
	struct site *cache, uncached;
	struct code_range *ranges; /* none while the cache is small */
	unsigned bits;
	size_t evictions; /* since it last grew */
};

void rule_cache_init(struct rule_cache *rules, struct address_space *space);
void rule_cache_deinit(struct rule_cache *rules);
/* Grows the cache if it has evicted too many entries. Call it before each walk. */
void rule_cache_prepare(struct rule_cache *rules);
void rule_cache_prefetch(const struct rule_cache *rules, uint64_t address, bool interrupted);
/*
 * Returns the entry for `address`, which is valid until the next call. `address` is a return
 * address, unless the thread was `interrupted` there. Returns NULL if the code is not resolved yet,
 * which never happens when `final` is set.
 */
struct site *rule_cache_find(struct rule_cache *rules, uint64_t address, bool interrupted,
			     uint64_t time, bool final);
