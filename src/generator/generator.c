/*
 * generator.c
 *		Issues ids, with every check.  The shortcut, in generator.h, repeats the easy case.
 *
 * While the server runs, a shard's ids are unique and ordered because each comes from a
 * successful swap that made its counter larger, unless a rewind came between.  Across restarts
 * they are because the stamp was checked against the durable horizon before the swap.  Every other
 * check also comes before the swap, so a refused call uses up no id.  Only the wait for standbys
 * comes after it, or sessions that do not wait could outrun it for ever.
 */
#include "postgres.h"

#include "base/own_relations.h"
#include "base/sql_values.h"
#include "generator/generator.h"
#include "generator/holds.h"
#include "generator/throttle.h"
#include "horizon/drift.h"
#include "horizon/horizon.h"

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
			 errhint("If the clock ran far ahead by mistake, consider %s.snowflake_rewind().",
					 own_schema_name())));
}

/* A lead up to this is one that check_lead() would neither log nor refuse. */
static int64
quiet_lead_ms(void)
{
	int64 unlogged_ms = (int64) settings.burst_window_ms + CLOCK_FAR_MS;

	return settings.max_drift_ms < 0 ? unlogged_ms : Min(unlogged_ms, settings.max_drift_ms);
}

/* Once for each episode: the horizon clears the flag when the clock has caught up. */
static void
log_lag(int64 lag_ms)
{
	pg_atomic_uint32 *logged = &shared_state()->lag_logged;

	if (pg_atomic_read_u32(logged) == 0 && pg_atomic_exchange_u32(logged, 1) == 0)
		ereport(
			LOG,
			(errmsg("snowflake: the clock is %.3f s behind the ids being issued",
					(double) lag_ms / 1000),
			 errdetail("The clock stepped back, or snowflake_advance() was called. Ids stay unique "
					   "and ordered."),
			 errhint("If the clock ran far ahead by mistake, consider %s.snowflake_rewind().",
					 own_schema_name())));
}

/* The caller's clock reading may be old, so take another. */
static void
check_lead(const Layout *layout, const PublishedHorizon *seen, int64 stamp_ms)
{
	int64 tick_ms = layout_tick_ms(layout);

	if (drift_ms(seen, stamp_ms, tick_ms) > (int64) settings.burst_window_ms + CLOCK_FAR_MS)
		log_lag(stamp_ms - clock_now_ms());
	drift_check(seen, stamp_ms, tick_ms);
}

static Permit
check_request(const DrawRequest *request)
{
	int32 max_shard = layout_max_shard(request->layout);
	int32 shard = checked_field("shard", request->shard, max_shard);

	/* Always, or the error would come only when WAL is due. */
	check_can_write(request->function);
	settings_check_guards();
	return holdings_permit(shard, max_shard);
}

static int64
checked_clock_ms(const Layout *layout)
{
	int64 clock_ms = clock_now_ms();

	if (!layout_covers(layout, clock_ms))
		report_time_outside(layout, "the clock", clock_ms);
	return clock_ms;
}

/*
 * The server's quick generators are linear, so enough ids would give their state away.  The
 * strong one takes a microsecond or two for any small amount, so it is asked for many at once.
 */
static uint64
next_secret(void)
{
	static uint64 secrets[256];
	static int unused = 0;

	if (unused == 0)
	{
		if (!pg_strong_random(secrets, sizeof(secrets)))
			ereport(ERROR,
					(errcode(ERRCODE_INTERNAL_ERROR), errmsg("could not generate random values")));
		unused = lengthof(secrets);
	}
	return secrets[--unused];
}

/*
 * Deal with each limit that the step from "word" passes.  True if the step may be
 * taken all the same; false if time has passed, and the caller must look again.
 */
static bool
handle_passed_limits(const DrawRequest *request, Shortcut *attempt, const PublishedHorizon *seen,
					 uint64 word, Throttle *throttle)
{
	const Window *window = &attempt->window;
	int64 tick = word_step_tick(word, window->now_tick, window->sequence_bits);
	int64 stamp_ms = tick * layout_tick_ms(request->layout);

	for (TickLimit limit = 0; limit < LIMIT_COUNT; limit++)
	{
		if (tick <= window->last_tick[limit])
			continue;
		switch (limit)
		{
			case LIMIT_LAYOUT:
				report_exhausted(request->layout, stamp_ms);
				break;
			case LIMIT_BURST:
				if (word_step_borrows(word, window->now_tick, window->sequence_bits) &&
					throttle_wait(throttle, request->layout, (int32) request->shard, word))
				{
					attempt->clock_ms = checked_clock_ms(request->layout);
					return false;
				}
				if (stamp_ms > seen->horizon.limit_ms)
					throttle_sleep(1000 * throttle_settling_ms(layout_tick_ms(request->layout),
															   stamp_ms, clock_now_ms()));
				break;
			case LIMIT_LEAD:
				check_lead(request->layout, seen, stamp_ms);
				break;
			case LIMIT_RENEWAL:
				/* Keep the clock reading, or a slow flush could be outrun for ever. */
				if (horizon_renew(seen, stamp_ms, attempt->clock_ms))
					return false;
				break;
			case LIMIT_STANDBY:
				/* Wait for a limit that will still be of use when it has reached them. */
				if (stamp_ms + 2 * standbys_lag_ms(clock_now_ms()) > seen->horizon.limit_ms &&
					horizon_renew(seen, stamp_ms, attempt->clock_ms))
					return false;
				break;
		}
	}
	return true;
}

/* Between 1 and request->count ids, or none if that is 0.  Brings the shortcut up to date. */
IdRun
generator_draw(const DrawRequest *request, Shortcut *shortcut)
{
	const Layout *layout = request->layout;
	int64 tick_ms = layout_tick_ms(layout);
	Permit permit = check_request(request);
	Throttle throttle = {0};
	Shortcut attempt;
	Counter *counter;
	TickSettling *settling;
	uint64 secret;

	if (request->count == 0)
		return (IdRun){0, 0};

	attempt = (Shortcut){
		.layout = *layout,
		.clock_ms = checked_clock_ms(layout),
		.commit_level = standbys_commit_level(),
		.permit = permit,
		.state = shared_state(),
		.packer = packer_make(layout),
	};
	secret = next_secret();
	attempt.counters = shared_family(layout_family(layout), true);
	counter = &attempt.counters[counter_slot((int32) request->shard)];
	settling = &holds_settling()->by_tick[layout->tick_scale];
	horizon_check(attempt.clock_ms);

	for (;;)
	{
		/*
		 * The counter before the horizon.  The other way round, someone could renew the
		 * horizon and move the counter in between.  Their word would be past the limit
		 * that we saw, so we would take it for a rewound one, and issue its ids again.
		 */
		uint64 found = pg_atomic_read_u64(&counter->word);
		uint64 closed_ms = pg_atomic_read_u64(&settling->closed_ms);
		PublishedHorizon seen = horizon_current();
		Horizon open = horizon_above(seen.horizon, closed_ms);
		uint64 word = word_unless_rewound(found, layout->sequence_bits, tick_ms, &open);
		uint64_t first;
		uint64 last;
		int64 tick;

		if (holdings_catch_up(seen.version))
		{
			attempt.permit = check_request(request);
			continue;
		}

		attempt.horizon_version = seen.version;
		attempt.window = window_make(layout, &open, attempt.clock_ms, settings.burst_window_ms,
									 quiet_lead_ms(), standbys_limit_ms(&seen), secret);
		if (!holds_cover(attempt.window.now_tick * tick_ms, attempt.clock_ms))
			continue;
		if (!window_step(&attempt.window, word, request->shard, &first) &&
			!handle_passed_limits(request, &attempt, &seen, word, &throttle))
			continue;

		last = word_run_end(first, request->count, layout->sequence_bits);
		tick = word_tick(last, layout->sequence_bits);
		Assert(first > word && tick * tick_ms <= seen.horizon.limit_ms);
		if (!pg_atomic_compare_exchange_u64(&counter->word, &found, last))
			continue;

		if (throttle.queued)
			throttle_leave(&throttle);
		if (tick > attempt.window.last_tick[LIMIT_STANDBY])
			standbys_wait(seen.latest.lsn);

		/* The shortcut notes nothing, so it must not reach a later tick. */
		holds_note_drawn(layout->tick_scale, tick * tick_ms);
		attempt.window.end_word =
			Min(attempt.window.end_word, (uint64) (tick + 1) << layout->sequence_bits);
		attempt.end_word = attempt.window.end_word;
		*shortcut = attempt;
		return (IdRun){packer_id(&attempt.packer, first, request->shard),
					   (int64) (last - first) + 1};
	}
}

/* Lets the last transaction's shortcut serve this one, under a new hold.  Raises no error. */
bool
generator_resume(Shortcut *shortcut, const Layout *layout)
{
	int64 tick_ms = layout_tick_ms(layout);
	int64 earliest_ms = shortcut->window.now_tick * tick_ms;
	TickSettling *settling;

	if (shortcut->window.end_word == shortcut->end_word ||
		!layout_equal(layout, &shortcut->layout) ||
		horizon_version(shortcut->state) != shortcut->horizon_version ||
		clock_now_ms() != shortcut->clock_ms)
		return false;

	settling = &holds_settling()->by_tick[layout->tick_scale];
	(void) holds_cover(earliest_ms, shortcut->clock_ms);
	if ((int64) pg_atomic_read_u64(&settling->closed_ms) >= earliest_ms)
		return false;
	holds_note_drawn(layout->tick_scale,
					 word_tick(shortcut->end_word - 1, layout->sequence_bits) * tick_ms);
	shortcut->window.end_word = shortcut->end_word;
	return true;
}

/* For ids that were drawn under an earlier horizon.  Returns the version that they are good for. */
uint64
generator_check_again(const DrawRequest *request)
{
	uint64 version = horizon_current().version;

	(void) holdings_catch_up(version);
	(void) check_request(request);
	return version;
}

/* The word that a draw would start from.  As there, the counter is read before the horizon. */
uint64
generator_peek(Counter *counter, int family)
{
	uint64 word = pg_atomic_read_u64(&counter->word);
	Horizon horizon = horizon_current().horizon;

	return word_unless_rewound(word, family_sequence_bits(family), family_tick_ms(family),
							   &horizon);
}

/* By how much the id after this word would lead the clock, when the call for it returned. */
int64
generator_lead_ms(uint64 word, int sequence_bits, int64 tick_ms, const Horizon *next)
{
	int64 clock_ms = clock_now_ms();
	int64 now_tick = horizon_earliest_ms(next, tick_ms, clock_ms) / tick_ms;
	int64 lead_ms = word_step_tick(word, now_tick, sequence_bits) * tick_ms - clock_ms;

	/* The throttle would hold it back for up to a tick. */
	if (word_step_borrows(word, now_tick, sequence_bits) && lead_ms > settings.burst_window_ms)
		lead_ms = Max(lead_ms - tick_ms, settings.burst_window_ms);
	else if (clock_ms + lead_ms > next->limit_ms)
		lead_ms -= throttle_settling_ms(tick_ms, clock_ms + lead_ms, clock_ms);
	return Max(lead_ms, 0);
}

/* Of all the family's counters. */
static uint64
highest_word(const Layout *layout)
{
	Counter *counters = shared_family(layout_family(layout), false);
	uint64 highest = 0;

	if (counters == NULL)
		shared_family_rehearse();
	for (int slot = 0; counters != NULL && slot < COUNTERS_PER_FAMILY; slot++)
	{
		uint64 word = generator_peek(&counters[slot], layout_family(layout));

		highest = Max(highest, word);
	}
	return highest;
}

/* Raises the error that a draw in this layout would now, for some shard that is permitted. */
void
generator_rehearse(const Layout *layout)
{
	uint64 word = highest_word(layout);
	int64 clock_ms = checked_clock_ms(layout);
	PublishedHorizon next = horizon_foresee(clock_ms);
	Window window = window_make(layout, &next.horizon, clock_ms, 0, 0, 0, 0);
	int64 tick = word_step_tick(word, window.now_tick, layout->sequence_bits);
	int64 tick_ms = layout_tick_ms(layout);

	if (tick > window.last_tick[LIMIT_LAYOUT])
		report_exhausted(layout, tick * tick_ms);
	drift_check(&next,
				clock_ms + generator_lead_ms(word, layout->sequence_bits, tick_ms, &next.horizon),
				tick_ms);
}
