/*
 * locks.h
 *		The extension's own locks.  None is taken for an ordinary id.
 *
 * They are heavyweight locks, because their holders read catalogs, flush WAL or
 * sleep: waiters queue in order, can be cancelled, and are seen by the deadlock
 * detector.  The claims lock lasts to the end of the transaction.  Each other is
 * released before the SQL function that took it returns, or by the abort that follows
 * an error.  The order is: the claims lock, a throttle queue, the horizon's store, the
 * renewal lock, the registry lock.  Under none of them do we wait for the client: see output.c.
 */
#ifndef SNOWFLAKE_LOCKS_H
#define SNOWFLAKE_LOCKS_H

#include "miscadmin.h"
#include "storage/lock.h"

/* Advisory locks taken from SQL have 1 or 2 here, so users cannot block ours. */
#define SNOWFLAKE_LOCK_CLASS 0x736E

static inline LOCKTAG
lock_tag(Oid database, uint32 kind, uint32 number)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, database, kind, number, SNOWFLAKE_LOCK_CLASS);
	return tag;
}

#define REGISTRY_LOCK lock_tag(InvalidOid, 0, 0)
#define RENEWAL_LOCK lock_tag(MyDatabaseId, 1, 0)
#define THROTTLE_LOCK(counter_number) lock_tag(MyDatabaseId, 2, counter_number)
#define CLAIMS_LOCK lock_tag(MyDatabaseId, 3, 0)

extern void lock_take(LOCKTAG tag);
extern bool lock_try(LOCKTAG tag);
extern void lock_release(LOCKTAG tag);
extern void lock_for_transaction(LOCKTAG tag);

#endif
