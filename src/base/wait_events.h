/*
 * wait_events.h
 *		What pg_stat_activity shows while a call waits.
 */
#ifndef SNOWFLAKE_WAIT_EVENTS_H
#define SNOWFLAKE_WAIT_EVENTS_H

#include "access/xlogdefs.h"
#include "storage/lock.h"

/* A connection's first call of each can raise an error, so ask before changing any state. */
extern uint32 throttle_wait_event(void);
extern uint32 renewal_wait_event(void);
extern uint32 standby_wait_event(void);

/* lock_take() and XLogFlush(), shown as this event where the server has names for ours. */
extern void lock_take_showing(LOCKTAG tag, uint32 event);
extern void flush_wal_showing(XLogRecPtr lsn, uint32 event);

#endif
