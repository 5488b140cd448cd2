/*
 * leases.h
 *		Shards lent for a span of time to generators outside the database.
 */
#ifndef SNOWFLAKE_LEASES_H
#define SNOWFLAKE_LEASES_H

#include "shards/lease_rows.h"

/* The caller commits after each of these, and before the first. */
extern Lease *lease_take(const ShardList *pool, int64 duration_ms);
extern Lease *lease_renew(int32 shard, int64 from_ms, int64 duration_ms);
extern void lease_end(int32 shard, int64 from_ms, int64 last_used_ms);

/* The last time at which any lease of these shards may stamp an id, or 0. */
extern int64 leases_end_ms(const ShardList *shards);

/* These need the claims lock. */
extern void leases_check_none_live(const ShardList *shards);
extern void leases_forget(const ShardList *shards);

static inline bool
lease_is_live(const Lease *lease, int64 clock_ms)
{
	return clock_ms < lease->free_ms;
}

#endif
