/*
 * generator.c
 *		Issues ids, with every check.  shortcut.h repeats the easy case faster.
 *
 * While the server runs, ids are unique and ordered because each comes from a
 * successful swap that made its counter larger.  Across restarts they are because
 * the stamp was checked against the durable horizon before the swap.  Every other
 * check also comes before the swap, so a refused call leaves no trace.
 */
#include "postgres.h"

#include "access/xact.h"

#include "base/clock.h"
#include "base/errors.h"
#include "base/settings.h"
#include "base/sql_values.h"
#include "generator/generator.h"
#include "generator/shortcut.h"
#include "generator/throttle.h"
#include "horizon/horizon.h"
#include "pure/counter.h"

static void
report_not_allowed(int32 shard)
{
	ereport(ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("generating ids for shard %d is not allowed here", shard),
			 errdetail("snowflake.allowed_shards is \"%s\".", settings.allowed_shards_text)));
}

static void
report_exhausted(const Layout *layout, int64 stamp_ms)
{
	ereport(ERROR,
			(errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
			 errmsg("the next id would be stamped %s, which is too late for its layout",
					time_ms_to_cstring(stamp_ms)),
			 stamp_ms > layout_last_stamp_ms(layout)
				 ? errdetail("The layout's last tick is %s.",
							 time_ms_to_cstring(layout_last_stamp_ms(layout)))
				 : errdetail("The ticks since 1970 no longer fit beside %d sequence bits.",
							 layout->sequence_bits),
			 errhint("If the clock ran far ahead by mistake, consider snowflake_rewind().")));
}

/* The caller's clock reading may be old, so take another. */
static void
check_lead(int64 stamp_ms)
{
	int64 lead_ms = stamp_ms - clock_now_ms();

	if (lead_ms > (int64) settings.burst_window_ms + CLOCK_FAR_MS)
		clock_watch_lag(lead_ms);
	if (settings.max_drift_ms >= 0 && lead_ms > settings.max_drift_ms)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("the next id would lead the clock by %lld ms", (long long) lead_ms),
						errdetail("snowflake.max_drift is %d ms.", settings.max_drift_ms),
						errhint("The clock may have moved backwards.")));
}

static void
check_request(FunctionCallInfo fcinfo, const Layout *layout, int64 shard)
{
	(void) checked_field("shard", shard, layout_max_shard(layout));

	/* Always, or the error would come only when WAL is due.  A standby is read-only. */
	if (XactReadOnly || IsInParallelMode())
		check_can_write(fcinfo->flinfo->fn_oid);
	if (!horizon_view.open)
		horizon_try_open(fcinfo->flinfo->fn_oid);
	if (settings.any_rejected)
		settings_check_rejected();
	if (shard_list_find(settings.allowed_shards, (int32) shard) == NULL)
		report_not_allowed((int32) shard);
}

static int64
checked_clock_ms(const Layout *layout)
{
	int64 clock_ms = clock_now_ms();

	if (!layout_covers(layout, clock_ms))
		report_time_outside(layout, "the clock", clock_ms);
	return clock_ms;
}

static int64
earliest_tick(const Layout *layout, int64 clock_ms, const Horizon *horizon)
{
	return layout_ticks_in(layout, Max(clock_ms, horizon->floor_ms + layout_tick_ms(layout)));
}

/* Work out the words at which every check in claim() would pass, as things stand. */
static void
prepare_shortcut(const Layout *layout, int32 shard, int64 clock_ms, const Horizon *horizon)
{
	int64 easy_lead_ms = Min(settings.burst_window_ms, settings.unremarkable_lead_ms);
	int64 easy_ms =
		Min(Min(clock_ms + easy_lead_ms, horizon->renew_ms), layout_last_stamp_ms(layout));
	int64 easy_tick = Min(layout_ticks_in(layout, easy_ms), word_last_tick(layout->sequence_bits));

	shortcut_prepare(layout, shard, clock_ms, earliest_tick(layout, clock_ms, horizon), easy_tick);
}

static IdRun
claim(const Layout *layout, int32 shard, int64 wanted)
{
	const int bits = layout->sequence_bits;
	const int64 tick_ms = layout_tick_ms(layout);
	Counter *counter = shared_counter(layout, shard);
	int64 clock_ms = checked_clock_ms(layout);
	Throttle throttle = {0};

	for (;;)
	{
		uint64 found = pg_atomic_read_u64(&counter->word);
		const Horizon *horizon = horizon_current();

		/* A word past the limit can only be left from before a rewind. */
		uint64 word = word_tick(found, bits) * tick_ms > horizon->limit_ms ? 0 : found;
		int64 now_tick = earliest_tick(layout, clock_ms, horizon);
		int64 tick = word_step_tick(word, now_tick, bits);
		int64 stamp_ms = tick * tick_ms;
		uint64 first;
		uint64 last;

		if (stamp_ms > layout_last_stamp_ms(layout) || tick > word_last_tick(bits))
			report_exhausted(layout, stamp_ms);

		if (word_step_borrows(word, now_tick, bits) &&
			stamp_ms - clock_ms > settings.burst_window_ms &&
			throttle_wait(&throttle, layout, shard, word))
		{
			clock_ms = checked_clock_ms(layout);
			continue;
		}

		if (stamp_ms - clock_ms > settings.unremarkable_lead_ms)
			check_lead(stamp_ms);

		if (stamp_ms > horizon->renew_ms && horizon_renew(stamp_ms))
			continue;

		first = word_step(word, now_tick, bits);
		last = word_run_end(first, wanted, bits);
		if (!pg_atomic_compare_exchange_u64(&counter->word, &found, last))
			continue;

		if (throttle.queued)
			throttle_leave(&throttle);
		prepare_shortcut(layout, shard, clock_ms, horizon);
		return (IdRun){layout_pack(layout, stamp_ms, shard, word_sequence(first, bits)),
					   (int64) (last - first) + 1};
	}
}

/* Between 1 and "wanted" ids.  Wanting none only checks the request. */
IdRun
generator_claim(FunctionCallInfo fcinfo, const Layout *layout, int64 shard, int64 wanted)
{
	check_request(fcinfo, layout, shard);
	return wanted == 0 ? (IdRun){0, 0} : claim(layout, (int32) shard, wanted);
}
