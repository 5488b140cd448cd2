/*
 * locks.c
 *		Takes the extension's own locks, and never waits for the client under them.
 *
 * The server sends a notice where it is raised, and an error before it releases any lock.
 * If the client has stopped reading, that waits for ever.  We cannot avoid every message:
 * the server raises its own, for a lock wait, a cancel or pg_terminate_backend().  So during
 * a hold, whatever the socket does not take at once stays in the send buffer, which grows.
 * No message is lost or changes its place.
 */
#include "postgres.h"

/* Or building would need the headers of both libraries, for a struct that we never look into. */
#undef ENABLE_GSS
#undef USE_OPENSSL

#include "libpq/libpq.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/resowner.h"

#include "base/locks.h"

static const PQcommMethods *usual_methods;
static PQcommMethods holding_methods;
static int holds;
static ResourceOwner holder; /* the transaction or subtransaction of the outermost hold */

/* The server's function makes room in the buffer, and then calls PqCommMethods again. */
static int
put_without_waiting(char type, const char *message, size_t length)
{
	PqCommMethods = usual_methods;
	pq_putmessage_noblock(type, message, length);
	PqCommMethods = &holding_methods;
	return 0;
}

static void
on_resource_release(ResourceReleasePhase phase, bool is_commit, bool is_top_level, void *arg)
{
	if (holds == 0 || phase != RESOURCE_RELEASE_AFTER_LOCKS || CurrentResourceOwner != holder)
		return;
	holds = 0;
	PqCommMethods = usual_methods;

	/* The server takes the error for sent, and may now exit or wait for the client's answer. */
	if (!is_commit && whereToSendOutput == DestRemote)
		(void) pq_flush();
}

void
output_hold(void)
{
	if (MyProcPort == NULL)
		return;
	if (usual_methods == NULL)
	{
		RegisterResourceReleaseCallback(on_resource_release, NULL);
		usual_methods = PqCommMethods;
		holding_methods = *usual_methods;
		holding_methods.putmessage = put_without_waiting;
		holding_methods.flush = usual_methods->flush_if_writable;
	}
	if (holds++ == 0)
		holder = CurTransactionResourceOwner;
	PqCommMethods = &holding_methods;
}

/* What is left in the buffer goes out with the next flush. */
void
output_resume(void)
{
	Assert(holds > 0 || MyProcPort == NULL);
	if (holds > 0 && --holds == 0)
		PqCommMethods = usual_methods;
}

/* Output is held in the queue too: the lock is granted whatever the waiter is doing. */
void
lock_take_for_transaction(LOCKTAG tag)
{
	output_hold();
	(void) LockAcquire(&tag, ExclusiveLock, false, false);
}

/* The wait is for another call's work, as for I/O, and so it is not for lock_timeout to end. */
void
lock_take(LOCKTAG tag)
{
	int users_timeout_ms = LockTimeout;

	LockTimeout = 0;
	PG_TRY();
	{
		lock_take_for_transaction(tag);
	}
	PG_FINALLY();
	{
		LockTimeout = users_timeout_ms;
	}
	PG_END_TRY();
}

bool
lock_try(LOCKTAG tag)
{
	output_hold();
	if (LockAcquire(&tag, ExclusiveLock, false, true) != LOCKACQUIRE_NOT_AVAIL)
		return true;
	output_resume();
	return false;
}

void
lock_release(LOCKTAG tag)
{
	(void) LockRelease(&tag, ExclusiveLock, false);
	output_resume();
}
