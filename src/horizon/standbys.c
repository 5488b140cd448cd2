/*
 * standbys.c
 *		How much of the horizon the synchronous standbys have, and waiting for more.
 *
 * The server applies synchronous_standby_names, and keeps the position that the
 * required standbys have confirmed.  We poll that.  SyncRepWaitForLSN() would turn a
 * cancel into a warning, and the id would then be given out all the same.  As it does, we ask
 * shared memory whether any are required, since a running statement has the old configuration.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "miscadmin.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "base/clock.h"
#include "base/compat.h"
#include "horizon/standbys.h"

#define MAX_NAP_MS 64

/* A shorter lag leaves enough of each reservation to use.  A longer one is an outage. */
#define MIN_LAG_MS 500
#define MAX_LAG_MS 15000

/* This connection's last two waits. */
static int64 waited_ms[2];
static int64 wait_ended_ms;

static bool
commit_would_wait(void)
{
	static int server_version;
	int flags;

	if (max_wal_senders == 0 || synchronous_commit <= SYNCHRONOUS_COMMIT_LOCAL_FLUSH)
		return false;
	if (server_version == 0)
		server_version = pg_strtoint32(GetConfigOption("server_version_num", false, false));
	flags = compat_standbys_flags(server_version);
	return flags & COMPAT_STANDBYS_KNOWN ? (flags & COMPAT_STANDBYS_SET) != 0
										 : SyncRepConfig != NULL;
}

/* A standby replays all that it has before it is promoted, so remote_apply needs only a flush. */
static bool
standbys_have(XLogRecPtr lsn)
{
	static XLogRecPtr confirmed[NUM_SYNC_REP_WAIT_MODE];
	int mode = synchronous_commit == SYNCHRONOUS_COMMIT_REMOTE_WRITE ? SYNC_REP_WAIT_WRITE
																	 : SYNC_REP_WAIT_FLUSH;

	if (confirmed[mode] < lsn)
	{
		LWLockAcquire(SyncRepLock, LW_SHARED);
		confirmed[mode] = WalSndCtl->lsn[mode];
		LWLockRelease(SyncRepLock);
	}
	return confirmed[mode] >= lsn;
}

/* The latest stamp that this session may give out without standbys_wait(). */
int64
standbys_limit_ms(const PublishedHorizon *seen)
{
	if (!commit_would_wait() || standbys_have(seen->latest.lsn))
		return seen->latest.limit_ms;
	return standbys_have(seen->previous.lsn) ? seen->previous.limit_ms : 0;
}

/* One that had our WAL before it became synchronous confirms nothing until it is sent more. */
static void
prompt_standbys(void)
{
	char nothing = 0;

	XLogBeginInsert();
	XLogRegisterData(&nothing, sizeof(nothing));
	XLogFlush(XLogInsert(RM_XLOG_ID, XLOG_NOOP));
}

/* Until they have this WAL, or a reload makes them asynchronous.  Hold no lock that ids need. */
void
standbys_wait(XLogRecPtr lsn)
{
	int64 began_ms = clock_now_ms();
	long nap_ms = 1;

	for (int naps = 1; commit_would_wait() && !standbys_have(lsn); naps++)
	{
		if (naps % 8 == 0)
			nap_ms = Min(2 * nap_ms, MAX_NAP_MS);
		if (naps % 32 == 0) /* after about 100 ms, and then every 2 s */
			prompt_standbys();

		(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, nap_ms,
						 compat_wait_event("SnowflakeStandby"));
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	wait_ended_ms = clock_now_ms();
	waited_ms[1] = waited_ms[0];
	waited_ms[0] = wait_ended_ms - began_ms;
}

/*
 * How far the standbys are behind, if this connection has just had two long waits in a
 * row, and otherwise 0.  One long wait is only a stall.
 */
int64
standbys_lag_ms(int64 clock_ms)
{
	int64 lag_ms = Min(Min(waited_ms[0], waited_ms[1]), MAX_LAG_MS);

	return lag_ms >= MIN_LAG_MS && clock_ms - wait_ended_ms <= 4 * lag_ms ? lag_ms : 0;
}
