/*
 * counter.h
 *		The step from one counter word to the next, its limits, and the id that a word makes.
 *
 * A word is "tick << sequence_bits | sequence", with ticks counted from 1970, so
 * layouts that differ only in their epoch or shard field can share a counter.
 * Every step yields a larger word, and a larger word packs into a larger id.
 *
 * Every check on an id's time is a limit on its tick, and a Window holds them all.
 * Both the generator and its shortcut take window_step() and packer_id().  A step
 * that passes a limit makes the shortcut decline, and the generator deal with it.
 */
#ifndef SNOWFLAKE_COUNTER_H
#define SNOWFLAKE_COUNTER_H

#include "id/layout.h"

/* Layouts with the same tick and sequence width are a family, and share its counters. */
#define COUNTER_FAMILIES (LAYOUT_TICK_SCALES * LAYOUT_MAX_SEQUENCE_BITS)

/* The reservation of time that horizon.c keeps. */
typedef struct Horizon
{
	int64_t floor_ms; /* ids are stamped later than this, */
	int64_t limit_ms; /* and no later than this, which is flushed to WAL */
	int64_t renew_ms; /* a stamp later than this asks for a new limit; at most limit_ms */
} Horizon;

/* In the order that the generator deals with them. */
typedef enum TickLimit
{
	LIMIT_LAYOUT,  /* past it, the layout or the word is used up */
	LIMIT_BURST,   /* past it, borrowing a tick means waiting */
	LIMIT_LEAD,	   /* past it, the lead over the clock is logged or refused */
	LIMIT_RENEWAL, /* past it, the horizon is renewed */
	LIMIT_STANDBY  /* past it, the id is held back until the standbys have the horizon */
} TickLimit;

#define LIMIT_COUNT (LIMIT_STANDBY + 1)

/* The limits for one layout, horizon and millisecond of the clock. */
typedef struct Window
{
	int sequence_bits;
	int64_t now_tick;				/* the earliest that may be issued */
	int64_t last_tick[LIMIT_COUNT]; /* the latest that is within each limit */
	uint64_t end_word;				/* words below this are within them all */
	uint64_t secret;				/* random; decides where each shard starts now_tick */
} Window;

/* An id is the offset plus each field times its factor, modulo 2^64. */
typedef struct Packer
{
	int sequence_bits;
	uint64_t sequence_mask;
	uint64_t offset;
	uint64_t tick_factor;
	uint64_t shard_factor;
	uint64_t sequence_factor;
} Packer;

extern Window window_make(const Layout *layout, const Horizon *horizon, int64_t clock_ms,
						  int64_t burst_window_ms, int64_t quiet_lead_ms, int64_t replicated_ms,
						  uint64_t secret);
extern Packer packer_make(const Layout *layout);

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

/* The earliest tick that may be issued is the one that holds this time. */
static inline int64_t
horizon_earliest_ms(const Horizon *horizon, int64_t tick_ms, int64_t clock_ms)
{
	return clock_ms > horizon->floor_ms + tick_ms ? clock_ms : horizon->floor_ms + tick_ms;
}

/* A word that is past the horizon can only be left from before a rewind, and counts as 0. */
static inline uint64_t
word_unless_rewound(uint64_t word, int sequence_bits, int64_t tick_ms, const Horizon *horizon)
{
	return word_tick(word, sequence_bits) * tick_ms > horizon->limit_ms ? 0 : word;
}

/*
 * Where a shard starts now_tick: at random, so that ids of different ticks give away no count
 * and spread over "id % n", but in the lower half, so that the rest is left for a burst.  One
 * Window serves many shards, and the mixing, which is SplitMix64's, gives each its own place.
 */
static inline uint64_t
window_first_sequence(const Window *window, int64_t shard)
{
	uint64_t mixed = window->secret + (uint64_t) shard * UINT64_C(0x9e3779b97f4a7c15);

	mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
	return mixed >> 32 & low_bits(window->sequence_bits - 1);
}

/*
 * Find the next word, and say whether it is within every limit.  A counter that is behind jumps
 * to now_tick.  Any other just counts, and a full tick carries into the whole of the next, even
 * if that has come by now: otherwise a burst that waits for each tick would lose a quarter of it.
 */
static inline bool
window_step(const Window *window, uint64_t word, int64_t shard, uint64_t *next)
{
	*next = word + 1;
	if (word_tick(*next, window->sequence_bits) < window->now_tick)
		*next = (uint64_t) window->now_tick << window->sequence_bits |
				window_first_sequence(window, shard);
	return *next < window->end_word;
}

/* The word's tick and the shard must be in the layout. */
static inline int64_t
packer_id(const Packer *packer, uint64_t word, int64_t shard)
{
	return (int64_t) (packer->offset + (word >> packer->sequence_bits) * packer->tick_factor +
					  (uint64_t) shard * packer->shard_factor +
					  (word & packer->sequence_mask) * packer->sequence_factor);
}

#endif
