/*
 * clock.c
 *		Logs, once for each episode, that the clock is far behind or has jumped
 *		far ahead.  No promise depends on anything here.
 */
#include "postgres.h"

#include "base/clock.h"

/* An id is about to lead the clock by much more than a burst or restart explains. */
void
clock_watch_lag(ClockWatch *watch, int64 lag_ms)
{
	if (pg_atomic_read_u32(&watch->lag_logged) != 0 ||
		pg_atomic_exchange_u32(&watch->lag_logged, 1) != 0)
		return;
	ereport(LOG,
			(errmsg("snowflake: the clock is %.3f s behind the ids being issued",
					(double) lag_ms / 1000),
			 errdetail("The clock stepped back, or snowflake_advance() was called. Ids stay unique "
					   "and ordered."),
			 errhint("If the clock ran far ahead by mistake, consider snowflake_rewind().")));
}

/* The caller holds the renewal lock.  A jump ahead always leads to a renewal. */
void
clock_watch_renewal(ClockWatch *watch, int64 clock_ms, bool caught_up)
{
	int64 offset_ms = clock_ms - clock_monotonic_us() / 1000;
	int64 jump_ms = offset_ms - watch->offset_ms;

	if (watch->offset_ms != 0 && jump_ms > CLOCK_FAR_MS)
		ereport(LOG, (errmsg("snowflake: the clock jumped %.3f s ahead", (double) jump_ms / 1000),
					  errdetail("Ids follow the clock forward, and will not follow it back.")));
	watch->offset_ms = offset_ms;

	if (caught_up)
		pg_atomic_write_u32(&watch->lag_logged, 0);
}
