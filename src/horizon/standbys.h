/*
 * standbys.h
 *		How much of the horizon the synchronous standbys have.
 */
#ifndef SNOWFLAKE_STANDBYS_H
#define SNOWFLAKE_STANDBYS_H

#include "access/xact.h"

#include "base/compat.h"
#include "base/shared_state.h"

/* Changes whenever a commit of this session would begin to wait for more. */
static inline int
standbys_commit_level(void)
{
	return compat_standbys_byte() << 8 | synchronous_commit;
}

extern int64 standbys_limit_ms(const PublishedHorizon *seen);
extern void standbys_wait(XLogRecPtr lsn);
extern int64 standbys_lag_ms(int64 clock_ms);

#endif
