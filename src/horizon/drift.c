/*
 * drift.c
 *		How much of a lead counts against snowflake.max_drift, and refusing more.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/own_relations.h"
#include "base/sql_values.h"
#include "horizon/drift.h"
#include "horizon/horizon.h"

/*
 * A chosen lead does not count, nor does a failover margin, the lag of standbys or a skip after a
 * rewind.  Allow also for the reservations around those, and for rounding up to a tick.
 */
int64
drift_ms(const PublishedHorizon *seen, int64 stamp_ms, int64 tick_ms)
{
	int64 lead_ms = stamp_ms - Max(clock_now_ms(), seen->chosen_ms + RESERVATION_MS + tick_ms);

	return seen->excused_ms > 0 ? lead_ms - seen->excused_ms - 2 * RESERVATION_MS - tick_ms
								: lead_ms;
}

bool
drift_is_refused(const PublishedHorizon *seen, int64 stamp_ms, int64 tick_ms)
{
	return settings.max_drift_ms >= 0 && drift_ms(seen, stamp_ms, tick_ms) > settings.max_drift_ms;
}

/* The layout in the hint holds any time. */
void
drift_check(const PublishedHorizon *seen, int64 stamp_ms, int64 tick_ms)
{
	if (drift_is_refused(seen, stamp_ms, tick_ms))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("the next id would lead the clock by %lld ms",
						(long long) (stamp_ms - clock_now_ms())),
				 errdetail("snowflake.max_drift is %d ms.", settings.max_drift_ms),
				 errhint("If the clock is behind, correct it. If it had run ahead, run SELECT "
						 "%s.snowflake_rewind(). To keep the lead, run SELECT %s.snowflake_advance("
						 "%s.max_id('%s', 'mastodon'), 'mastodon', force => true).",
						 own_schema_name(), own_schema_name(), own_schema_name(),
						 time_ms_to_cstring(stamp_ms))));
}
