/*
 * rule_cache.h - what is known of each instruction address that a process's stacks have held.
 *
 * Return addresses come again and again, and are cached one by one. A sample's own address is
 * often new, but in a method that has been seen; so stretches of managed code are cached as well.
 */
#pragma once

#include "unwind/rule.h"

#ifdef __x86_64__
#define IS_X86_64 true
#else
#define IS_X86_64 false
#endif

/* It fills one cache line. */
struct site {
	uint64_t key;
	uint64_t epoch, since;
	const struct location *frame;
	struct rule rule;
	uint8_t kind; /* enum code_kind */
	bool provisional, lasting;
	int8_t follows_call; /* -1 until someone asks */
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
/* Lets the cache grow. Call it before each walk. */
void rule_cache_prepare(struct rule_cache *rules);
void rule_cache_prefetch(const struct rule_cache *rules, uint64_t address, bool interrupted);
/*
 * `address` is a return address, unless the thread was `interrupted` there. Valid until the next
 * call. NULL if the answer has to wait, which it never does when `final` is set.
 */
struct site *rule_cache_find(struct rule_cache *rules, uint64_t address, bool interrupted,
			     uint64_t time, bool final);
