/*
 * leases.h
 *		Shards lent for a span of time to generators outside the database.
 */
#ifndef SNOWFLAKE_LEASES_H
#define SNOWFLAKE_LEASES_H

#include "nodes/pg_list.h"
#include "storage/itemptr.h"

#include "shards/shard_sets.h"

typedef struct Lease
{
	int32 shard;
	Oid lessee;
	int64 timeline; /* on which it was last written */
	int64 from_ms;	/* its ids are stamped from this time, */
	int64 until_ms; /* and before this */
	int64 free_ms;	/* when our clock reads this, it may go to someone else */

	ItemPointerData row; /* invalid if the shard has none yet */
} Lease;

extern List *leases_read(const ShardList *shards, bool locked);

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
