/*
 * standbys.h
 *		How much of the horizon the synchronous standbys have.
 */
#ifndef SNOWFLAKE_STANDBYS_H
#define SNOWFLAKE_STANDBYS_H

#include "access/xact.h"
#include "replication/syncrep.h"

#include "base/shared_state.h"

/* What this session's commit would wait for, as a value of synchronous_commit. */
static inline int
standbys_commit_level(void)
{
	return SyncRepConfig == NULL ? SYNCHRONOUS_COMMIT_OFF : synchronous_commit;
}

extern int64 standbys_limit_ms(const PublishedHorizon *seen);
extern void standbys_wait(XLogRecPtr lsn);
extern int64 standbys_lag_ms(int64 clock_ms);

#endif
