/*
 * drift.h
 *		How much of a lead counts against snowflake.max_drift, and refusing more.
 */
#ifndef SNOWFLAKE_DRIFT_H
#define SNOWFLAKE_DRIFT_H

#include "base/shared_state.h"

extern int64 drift_ms(const PublishedHorizon *seen, int64 stamp_ms, int64 tick_ms);
extern bool drift_is_refused(const PublishedHorizon *seen, int64 stamp_ms, int64 tick_ms);
extern void drift_check(const PublishedHorizon *seen, int64 stamp_ms, int64 tick_ms);

#endif
