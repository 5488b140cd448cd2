/*
 * procedure.c
 *		Procedures that return only once their work is durable.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "miscadmin.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/latch.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "tcop/pquery.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "base/errors.h"
#include "horizon/standbys.h"
#include "shards/procedure.h"

static void
commit(void)
{
	(void) SPI_connect_ext(SPI_OPT_NONATOMIC);
	SPI_commit();
	SPI_start_transaction(); /* which SPI_commit() does itself from 14.4 on */
	(void) SPI_finish();
	EnsurePortalSnapshotExists();
}

/* Commits what a calling procedure has done, so that every session can hear of it. */
void
procedure_begin(FunctionCallInfo fcinfo)
{
	if (fcinfo->context == NULL || !IsA(fcinfo->context, CallContext) ||
		((CallContext *) fcinfo->context)->atomic || IsSubTransaction())
		ereport(ERROR, (errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
						errmsg("%s() cannot run inside a transaction block",
							   get_func_name(fcinfo->flinfo->fn_oid)),
						errdetail("It commits, so that nothing can undo what it returns."),
						errhint("Send the CALL by itself, in autocommit mode.")));
	check_can_write(fcinfo->flinfo->fn_oid);
	commit();
}

/* Flushes under any setting.  A commit's own wait for standbys would swallow a cancel. */
void
procedure_commit(void)
{
	(void) set_config_option("synchronous_commit", "local", PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_LOCAL, true, 0, false);
	commit();
}

/* For all that is flushed, since an earlier call may have done the work and been cancelled. */
void
procedure_wait_for_standbys(void)
{
	standbys_wait(compat_flushed_lsn());
}

/* A subscriber's sender has a database, and a tool that only stores WAL applies none. */
static bool
is_standby_without(WalSnd *sender, XLogRecPtr lsn)
{
	PGPROC *process;
	bool is_behind;
	pid_t pid;

	SpinLockAcquire(&sender->mutex);
	pid = sender->pid;
	is_behind = sender->apply != InvalidXLogRecPtr && sender->flush < lsn;
	SpinLockRelease(&sender->mutex);
	process = is_behind ? BackendPidGetProc(pid) : NULL;
	return process != NULL && !OidIsValid(process->databaseId);
}

/* Also for asynchronous ones, while they stay connected: any of them may be promoted. */
void
procedure_wait_for_all_standbys(void)
{
	XLogRecPtr lsn = compat_flushed_lsn();

	standbys_wait(lsn);
	for (int i = 0; i < max_wal_senders; i++)
		while (is_standby_without(&WalSndCtl->walsnds[i], lsn))
		{
			(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, 10,
							 compat_wait_event("SnowflakeStandby"));
			ResetLatch(MyLatch);
			CHECK_FOR_INTERRUPTS();
		}
}
