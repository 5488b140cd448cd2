/*
 * wait_events.c
 *		What pg_stat_activity shows while a call waits.
 *
 * Only the report changes.  A wait for one of our locks is still in pg_locks, and
 * still subject to lock_timeout, cancels and the deadlock detector.
 */
#include "postgres.h"

#include "base/compat.h"
#include "base/locks.h"
#include "base/wait_events.h"

static uint32
look_up_once(uint32 *event, const char *name)
{
	if (*event == 0)
		*event = compat_wait_event(name);
	return *event;
}

uint32
throttle_wait_event(void)
{
	static uint32 event;

	return look_up_once(&event, "SnowflakeThrottle");
}

uint32
renewal_wait_event(void)
{
	static uint32 event;

	return look_up_once(&event, "SnowflakeRenewal");
}

uint32
standby_wait_event(void)
{
	static uint32 event;

	return look_up_once(&event, "SnowflakeStandby");
}

/*
 * The server's lock waits and WAL flushes report events of their own, which would
 * overwrite ours.  So report ours, and send the server's to a local variable until the
 * wait is over.  An error must undo that too, or the connection would show our event for
 * good, and write its own into a dead stack frame.  A FATAL error skips PG_FINALLY, but
 * exits without leaving this frame.
 */
static void
wait_showing(uint32 event, void (*wait)(const void *), const void *argument)
{
	uint32 *shown;
	uint32 hidden = 0;

	/* A bare "Extension" would say less than the server's own event. */
	if (PG_VERSION_NUM < 170000)
	{
		wait(argument);
		return;
	}

	pgstat_report_wait_start(event);
	shown = my_wait_event_info;
	pgstat_set_wait_event_storage(&hidden);
	PG_TRY();
	{
		wait(argument);
	}
	PG_FINALLY();
	{
		pgstat_set_wait_event_storage(shown);
		pgstat_report_wait_end();
	}
	PG_END_TRY();
}

static void
take_lock(const void *tag)
{
	lock_take(*(const LOCKTAG *) tag);
}

void
lock_take_showing(LOCKTAG tag, uint32 event)
{
	wait_showing(event, take_lock, &tag);
}

static void
flush_wal(const void *lsn)
{
	XLogFlush(*(const XLogRecPtr *) lsn);
}

void
flush_wal_showing(XLogRecPtr lsn, uint32 event)
{
	wait_showing(event, flush_wal, &lsn);
}
