/*
 * holds.h
 *		Which ids may still commit.
 */
#ifndef SNOWFLAKE_HOLDS_H
#define SNOWFLAKE_HOLDS_H

#include "access/transam.h"

#include "base/shared_settling.h"
#include "id/counter.h"

extern Settling *holds_settling(void);

/* For a transaction that draws ids, and has called that. */
extern bool holds_cover(int64 stamp_ms, int64 clock_ms);
extern void holds_note_drawn(int tick_scale, int64 stamp_ms);

/* For those who read. */
extern int64 holds_earliest_ms(void);
extern void stamp_raise(pg_atomic_uint64 *stamp, int64 to_ms);
extern FullTransactionId widen_xid(TransactionId xid);

/* Like a counter's word, a stamp is read before the horizon, and is void if it is past it. */
static inline int64
stamp_unless_rewound(uint64 stamp_ms, int64 limit_ms)
{
	return (int64) stamp_ms > limit_ms ? 0 : (int64) stamp_ms;
}

/* For a draw, a closed tick is as good as one below the floor. */
static inline Horizon
horizon_above(Horizon horizon, uint64 closed_ms)
{
	horizon.floor_ms = Max(horizon.floor_ms, stamp_unless_rewound(closed_ms, horizon.limit_ms));
	return horizon;
}

#endif
