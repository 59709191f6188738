/* votes.h - find the heaviest of many things in constant memory. It is exact for up to four. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A zeroed struct is empty. */
struct votes {
	struct vote {
		const void *item;
		uint64_t weight;
	} places[4];
};

/* A fifth item takes the place of the lightest. */
static inline void votes_add(struct votes *votes, const void *item, uint64_t weight)
{
	struct vote *lightest = votes->places;

	for (struct vote *place = votes->places; item && place < votes->places + 4; place++) {
		if (place->item == item) {
			place->weight += weight;
			return;
		}
		lightest = place->weight < lightest->weight ? place : lightest;
	}
	if (item)
		*lightest = (struct vote){ item, weight };
}

/* Its `item` is NULL if there were no votes. */
static inline struct vote votes_winner(const struct votes *votes)
{
	struct vote best = votes->places[0];

	for (size_t i = 1; i < 4; i++)
		best = votes->places[i].weight > best.weight ? votes->places[i] : best;
	return best;
}
