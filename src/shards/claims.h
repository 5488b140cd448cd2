/*
 * claims.h
 *		What this database has claimed and released, as it is stored.
 */
#ifndef SNOWFLAKE_CLAIMS_H
#define SNOWFLAKE_CLAIMS_H

#include "shards/shard_sets.h"

typedef enum ClaimsState
{
	CLAIMS_NONE,	/* there has been no claim or release */
	CLAIMS_FOREIGN, /* they are another database's, of which this is a copy, and read as empty */
	CLAIMS_OWN
} ClaimsState;

typedef struct Claims
{
	ClaimsState state;
	bool is_copy;	 /* still true once it has claims of its own */
	bool keeps_rest; /* it also holds the shards in neither list, as before any claim */
	const ShardList *claimed;
	const ShardList *released;
	const ShardList *handed_over; /* those of the released that it may not lease either */
} Claims;

extern Claims claims_read(void);

/*
 * The lock keeps off other changes to claims and leases until the transaction ends.  A caller
 * that returns to the user's transaction must call output_resume() first.
 */
extern Claims claims_lock_and_read(void);
extern void claims_write(const Claims *claims);

#endif
