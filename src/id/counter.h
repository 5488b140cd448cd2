/*
 * counter.h
 *		The step from one counter word to the next.  Pure.
 *
 * A word is "tick << sequence_bits | sequence", with ticks counted from 1970, so
 * layouts that differ only in their epoch or shard field can share a counter.
 * Every step yields a larger word, and a larger word packs into a larger id.
 */
#ifndef SNOWFLAKE_COUNTER_H
#define SNOWFLAKE_COUNTER_H

#include "id/layout.h"

/* Layouts with the same tick and sequence width are a family, and share its counters. */
#define COUNTER_FAMILIES (LAYOUT_TICK_SCALES * LAYOUT_MAX_SEQUENCE_BITS)

static inline int64_t
word_tick(uint64_t word, int sequence_bits)
{
	return (int64_t) (word >> sequence_bits);
}

static inline int32_t
word_sequence(uint64_t word, int sequence_bits)
{
	return (int32_t) (word & low_bits(sequence_bits));
}

/* The last tick that a word can hold, with room left to carry out of it. */
static inline int64_t
word_last_tick(int sequence_bits)
{
	return word_tick(UINT64_MAX, sequence_bits) - 1;
}

/*
 * A counter that is not behind now_tick just counts, and a full tick carries
 * into the next by itself.  A counter that is behind jumps to now_tick.  It does
 * not restart at 0, which at low rates would put every id in one "id % n" bucket,
 * but it stays in the lower half, so that half of the tick is left for a burst.
 */
static inline uint64_t
word_step(uint64_t word, int64_t now_tick, int sequence_bits)
{
	if (word_tick(word, sequence_bits) >= now_tick)
		return word + 1;
	return (uint64_t) now_tick << sequence_bits | ((word + 1) & low_bits(sequence_bits - 1));
}

/* The tick that the step lands in.  Unlike the step, this cannot overflow. */
static inline int64_t
word_step_tick(uint64_t word, int64_t now_tick, int sequence_bits)
{
	int64_t counted_tick = word_tick(word + 1, sequence_bits);

	return counted_tick > now_tick ? counted_tick : now_tick;
}

/* Does the step open a tick that has not come yet? */
static inline bool
word_step_borrows(uint64_t word, int64_t now_tick, int sequence_bits)
{
	return word_sequence(word + 1, sequence_bits) == 0 &&
		   word_tick(word, sequence_bits) >= now_tick;
}

/* The last word of a run of at most "wanted" that starts at "first" and stays in its tick. */
static inline uint64_t
word_run_end(uint64_t first, int64_t wanted, int sequence_bits)
{
	uint64_t tick_end = first | low_bits(sequence_bits);

	return (uint64_t) wanted > tick_end - first ? tick_end : first + (uint64_t) wanted - 1;
}

#endif
