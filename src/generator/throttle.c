/*
 * throttle.c
 *		The wait before borrowing a tick beyond the burst window.
 *
 * A full word may be carried once the next tick is inside the window, or once it
 * has stayed full for a whole tick.  Under overload the first keeps the lead from
 * growing.  When the clock is far behind, the second keeps ids flowing at about
 * the layout's rate.  Waiters queue, and the first keeps its place until it has
 * an id; otherwise a bulk load would empty every new tick before they woke.
 */
#include "postgres.h"

#include "pgstat.h"
#include "utils/wait_event.h"

#include "base/compat.h"
#include "base/locks.h"
#include "base/settings.h"
#include "base/sql_values.h"
#include "generator/throttle.h"
#include "horizon/horizon.h"
#include "id/counter.h"

/* Signals end a sleep, but one may arrive just before it begins. */
#define MAX_SLEEP_US 10000

static void
sleep_briefly(int64 duration_us)
{
	pgstat_report_wait_start(compat_wait_event("SnowflakeThrottle"));
	pg_usleep(Min(duration_us, MAX_SLEEP_US));
	pgstat_report_wait_end();
	CHECK_FOR_INTERRUPTS();
}

void
throttle_sleep(int64 duration_us)
{
	for (int64 until_us = clock_monotonic_us() + duration_us; duration_us > 0;
		 duration_us = until_us - clock_monotonic_us())
		sleep_briefly(duration_us);
}

/*
 * Take one step of the wait to carry out of a full word.  False means that the
 * wait is over; true, that time has passed and the caller must look again.
 */
bool
throttle_wait(Throttle *throttle, const Layout *layout, int32 shard, uint64 word)
{
	int64 tick_us = layout_tick_ms(layout) * 1000;
	int64 stamp_ms = word_tick(word + 1, layout->sequence_bits) * layout_tick_ms(layout);
	int64 until_full_tick_us;
	int64 until_in_window_us =
		timestamp_from_ms(stamp_ms - settings.burst_window_ms) - GetCurrentTimestamp();

	if (!throttle->queued)
	{
		int family = layout_family(layout);

		pg_atomic_fetch_add_u64(&shared_family(family, true)[counter_slot(shard)].throttled, 1);
		throttle->counter_number = family * COUNTERS_PER_FAMILY + counter_slot(shard);
		lock_take(THROTTLE_LOCK(throttle->counter_number));
		throttle->queued = true;
		return true;
	}

	if (throttle->word != word)
	{
		throttle->word = word;
		throttle->since_us = clock_monotonic_us();

		/*
		 * Carry on a fixed beat, or filling the tick and oversleeping would cost a
		 * quarter of the rate.  Rounding down shortens the first wait, so do it only
		 * when the lead is far beyond the burst window.
		 */
		if (until_in_window_us / 1000 > CLOCK_FAR_MS)
			throttle->since_us -= throttle->since_us % tick_us;
	}
	until_full_tick_us = throttle->since_us + tick_us - clock_monotonic_us();
	if (until_full_tick_us <= 0)
		return false;

	sleep_briefly(Min(until_full_tick_us, until_in_window_us));
	return true;
}

void
throttle_leave(const Throttle *throttle)
{
	lock_release(THROTTLE_LOCK(throttle->counter_number));
}

/*
 * After a restart, the first tick past the floor may start up to a tick beyond the usual
 * limit.  Reserving it at once would add that much to the lead at every restart.
 */
int64
throttle_settling_ms(int64 tick_ms, int64 stamp_ms, int64 clock_ms)
{
	int64 excess_ms = stamp_ms - horizon_usual_limit_ms(clock_ms);

	return excess_ms > 0 && excess_ms <= tick_ms ? excess_ms : 0;
}
