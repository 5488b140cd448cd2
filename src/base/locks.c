/*
 * locks.c
 *		Takes the extension's own locks, so that Citus does not see a deadlock in them.
 *
 * Citus runs one transaction in several of a worker's connections, and cancels it if one
 * waits for another.  It excuses only the kinds of lock that are never held to a commit.
 * Ours must be advisory locks, which 1.0 takes too.  So beside Citus the waiting is done
 * at a gate before each, which has the same numbers and is of an excused kind.
 */
#include "postgres.h"

#include "utils/guc.h"

#include "base/locks.h"
#include "base/output.h"

/* Citus can only be preloaded, so the answer never changes. */
static bool
has_gates(void)
{
	static int citus_is_loaded = -1;

	if (citus_is_loaded < 0)
		citus_is_loaded = GetConfigOption("citus.version", true, false) != NULL;
	return citus_is_loaded;
}

static LOCKTAG
gate_before(LOCKTAG tag)
{
	tag.locktag_type = LOCKTAG_SPECULATIVE_TOKEN;
	return tag;
}

/* Output is held in the queue too: the lock is granted whatever the waiter is doing. */
static bool
acquire(LOCKTAG tag, bool wait)
{
	output_hold();
	if (LockAcquire(&tag, ExclusiveLock, false, !wait) != LOCKACQUIRE_NOT_AVAIL)
		return true;
	output_resume();
	return false;
}

static void
release(LOCKTAG tag)
{
	(void) LockRelease(&tag, ExclusiveLock, false);
	output_resume();
}

static void
leave_gate(LOCKTAG tag)
{
	if (has_gates())
		release(gate_before(tag));
}

void
lock_take(LOCKTAG tag)
{
	if (has_gates())
		(void) acquire(gate_before(tag), true);
	(void) acquire(tag, true);
}

bool
lock_try(LOCKTAG tag)
{
	if (has_gates() && !acquire(gate_before(tag), false))
		return false;
	if (acquire(tag, false))
		return true;
	leave_gate(tag);
	return false;
}

void
lock_release(LOCKTAG tag)
{
	release(tag);
	leave_gate(tag);
}

/*
 * A wait for this can be part of a true deadlock between nodes, so it has no gate.
 * A caller that returns to the user's transaction must call output_resume() first.
 */
void
lock_for_transaction(LOCKTAG tag)
{
	(void) acquire(tag, true);
}
