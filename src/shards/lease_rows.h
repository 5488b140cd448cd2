/*
 * lease_rows.h
 *		The latest lease of each shard, as it is stored.
 */
#ifndef SNOWFLAKE_LEASE_ROWS_H
#define SNOWFLAKE_LEASE_ROWS_H

#include "nodes/pg_list.h"
#include "storage/itemptr.h"

#include "shards/shard_sets.h"

/* The free_ms of a lease that its holder has ended. */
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

/* In the order of their shards.  "locked" says that the caller holds the claims lock. */
extern List *lease_rows_read(const ShardList *shards, bool locked);
extern void lease_row_write(Lease *lease);
extern void lease_row_delete(Lease *lease);

#endif
