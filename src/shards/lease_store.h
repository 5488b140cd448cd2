/*
 * lease_store.h
 *		What the database knows of its leases, and of those that a failover may have lost.
 */
#ifndef SNOWFLAKE_LEASE_STORE_H
#define SNOWFLAKE_LEASE_STORE_H

#include "nodes/pg_list.h"
#include "storage/itemptr.h"

#include "shards/shard_sets.h"

#define MAX_LEASE_DAYS 366
#define MAX_LEASE_MS (MAX_LEASE_DAYS * INT64CONST(86400000))

/* Leases wait out a clock that was wrong by less than this. */
#define LEASE_FAR_MS INT64CONST(3600000)

/* The free_ms of a lease that is over for good. */
#define LEASE_ENDED 0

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
extern int64 leases_longest_ms(void);
extern int64 leases_reach_ms(void);
extern bool leases_explain_lead(int64 clock_ms, int64 lead_ms);
extern void leases_rewind(void);

/* These need the claims lock. */
extern void lease_write(Lease *lease);
extern int64 leases_floor_ms(void);					 /* no lost lease stamps an id later, */
extern int64 leases_end_ms(const ShardList *shards); /* nor any lease of these shards */
extern void leases_check_none_live(const ShardList *shards);
extern void leases_forget(const ShardList *shards);

static inline bool
lease_is_live(const Lease *lease, int64 clock_ms)
{
	return clock_ms < lease->free_ms;
}

#endif
