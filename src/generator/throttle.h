/*
 * throttle.h
 *		The wait before borrowing a tick beyond the burst window.
 */
#ifndef SNOWFLAKE_THROTTLE_H
#define SNOWFLAKE_THROTTLE_H

#include "base/shared_state.h"

/* One call's progress through the throttle.  Starts zeroed. */
typedef struct Throttle
{
	bool queued; /* holds the counter's throttle lock */
	uint32 counter_number;
	uint64 word;	/* the full word that is being waited on, */
	int64 since_us; /* and since when, on the monotonic clock */
} Throttle;

extern bool throttle_wait(Throttle *throttle, const Layout *layout, int32 shard, uint64 word);
extern void throttle_leave(const Throttle *throttle);

extern int64 throttle_settling_ms(int64 tick_ms, int64 stamp_ms, int64 clock_ms);
extern void throttle_sleep(int64 duration_us);

#endif
