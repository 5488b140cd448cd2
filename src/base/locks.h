/*
 * locks.h
 *		The extension's own locks.  None is taken for an ordinary id.
 *
 * They are heavyweight locks, because their holders read catalogs, flush WAL or sleep: waiters
 * queue in order, can be cancelled, and are seen by the deadlock detector.  The claims lock lasts
 * to the end of the transaction.  Each other is released before the SQL function that took it
 * returns, or by the abort that follows an error.  The order is: the claims lock, a throttle
 * queue, the horizon's store, the renewal lock, the registry lock, the library lock.
 */
#ifndef SNOWFLAKE_LOCKS_H
#define SNOWFLAKE_LOCKS_H

#include "miscadmin.h"
#include "storage/lock.h"

/* Locks of these types that the server or SQL takes have 0, 1 or 2 here, so none is one of ours. */
#define SNOWFLAKE_LOCK_CLASS 0x736E

static inline LOCKTAG
lock_tag(LockTagType type, Oid database, uint32 kind, uint32 number)
{
	return (LOCKTAG){database, kind, number, SNOWFLAKE_LOCK_CLASS, type, USER_LOCKMETHOD};
}

/*
 * Citus runs one transaction in several of a worker's connections, and cancels it if one waits
 * for another.  It excuses only types of lock that are never held to a commit, such as this.
 */
#define BRIEF_LOCK LOCKTAG_SPECULATIVE_TOKEN

#define REGISTRY_LOCK lock_tag(BRIEF_LOCK, InvalidOid, 0, 0)
#define RENEWAL_LOCK lock_tag(BRIEF_LOCK, MyDatabaseId, 1, 0)
#define THROTTLE_LOCK(counter_number) lock_tag(BRIEF_LOCK, MyDatabaseId, 2, counter_number)
#define CLAIMS_LOCK lock_tag(LOCKTAG_ADVISORY, MyDatabaseId, 3, 0)

/* Not a lock to wait for, but a note that outlives a crash: see generator/holds.c. */
#define PREPARED_HOLD_LOCK(xid, from_s) lock_tag(LOCKTAG_USERLOCK, MyDatabaseId, xid, from_s)

/* Every release of the library takes this before it looks for the others, so it never changes. */
#define LIBRARY_LOCK lock_tag(LOCKTAG_ADVISORY, InvalidOid, 0, 0)

/* Output is held from taking a lock to releasing it. */
extern void lock_take(LOCKTAG tag);
extern void lock_take_for_transaction(LOCKTAG tag); /* obeys lock_timeout */
extern bool lock_try(LOCKTAG tag);
extern void lock_release(LOCKTAG tag);

/* These nest.  The end of the transaction or subtransaction that began a hold also ends it. */
extern void output_hold(void);
extern void output_resume(void);

#endif
