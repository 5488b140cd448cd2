/*
 * draw.h
 *		Drawing one id: which counter words may be issued, and the ids that they make.
 *
 * Every check on an id's time is a limit on its tick, and a Window holds them all.
 * Both the generator and its shortcut take window_step() and packer_id().  A step
 * that passes a limit makes the shortcut decline, and the generator deal with it.
 */
#ifndef SNOWFLAKE_DRAW_H
#define SNOWFLAKE_DRAW_H

#include "id/counter.h"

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
						  int64_t burst_window_ms, int64_t quiet_lead_ms, int64_t replicated_ms);
extern Packer packer_make(const Layout *layout);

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

/* Find the next word, and say whether it is within every limit. */
static inline bool
window_step(const Window *window, uint64_t word, uint64_t *next)
{
	*next = word_step(word, window->now_tick, window->sequence_bits);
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
