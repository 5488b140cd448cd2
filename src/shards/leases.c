/*
 * leases.c
 *		Lends shards for a span of time to generators outside the database.
 *
 * A holder stamps ids only within its span, so all that matters is that a shard's spans
 * never overlap.  Each begins where the last one ended, or later, and only the latest can
 * grow.  The clock only says when a shard may be taken from a silent holder.  A span also
 * begins past the horizon, and so after the database's own ids, and past the floor, and so
 * after any lease that a failover lost.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/compat.h"
#include "base/own_relations.h"
#include "base/sql_values.h"
#include "horizon/drift.h"
#include "horizon/horizon.h"
#include "shards/holdings.h"
#include "shards/lease_store.h"
#include "shards/procedure.h"

PG_FUNCTION_INFO_V1(snowflake_lease);
PG_FUNCTION_INFO_V1(snowflake_renew_lease);
PG_FUNCTION_INFO_V1(snowflake_end_lease);

/* What a lease call goes by, with the claims lock held. */
typedef struct Lessor
{
	Claims claims;
	int64 clock_ms;
	int64 first_ms; /* a new span starts no earlier, */
	int64 limit_ms; /* and no span is made to end later */
} Lessor;

/* The horizon comes before the leases, so that we hold neither while we wait for a refresh. */
static Lessor
lock_lessor(void)
{
	Lessor lessor = {.claims = claims_lock_and_read()};
	int64 floor_ms;

	holdings_check_not_foreign(&lessor.claims);
	lessor.clock_ms = clock_now_ms();
	(void) horizon_fence(lessor.clock_ms);

	/* If this clock is wrong, it takes a rewind to mend the leases, as it does the ids. */
	if (lessor.clock_ms - horizon_current().horizon.limit_ms > LEASE_FAR_MS)
		horizon_cover(lessor.clock_ms - 1, lessor.clock_ms - 1);
	floor_ms = leases_floor_ms();
	lessor.first_ms =
		horizon_clear_after_ms(Max(lessor.clock_ms - 1, floor_ms), leases_reach_ms()) + 1;
	lessor.limit_ms = lessor.first_ms + leases_reach_ms();
	return lessor;
}

/*
 * When a span from this time must end, which may be no later than it starts.  Only a clock that
 * stepped back leaves one far past the limit.  Spans then go on from there, as ids do.
 */
static int64
span_end_ms(const Lessor *lessor, int64 from_ms, int64 duration_ms)
{
	int64 past_ms = from_ms - lessor->limit_ms;

	if (past_ms > settings_failover_margin_ms() && past_ms < MAX_UNFORCED_ADVANCE_MS &&
		horizon_is_clear(from_ms, from_ms + duration_ms))
		return from_ms + duration_ms;
	return Min(from_ms + duration_ms, lessor->limit_ms);
}

static void
check_pool(const Claims *claims, const ShardList *pool)
{
	int32 held = shards_first_common(pool, holdings_held(claims));

	if (held != NO_SHARD || claims->state == CLAIMS_NONE)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						held != NO_SHARD ? errmsg("this database holds shard %d of the pool", held)
										 : errmsg("this database has not released the pool"),
						errhint("Set the pool aside first, with CALL %s.snowflake_release(pool).",
								own_schema_name())));
	holdings_check_node_has(pool);
	if (pool->count > 0 && shards_combine(pool, SET_MINUS, claims->handed_over)->count == 0)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("this database has handed the pool over"),
						errhint("Lease from the database that has it now. To have it here again, "
								"take it back with %s.snowflake_claim(), and release it.",
								own_schema_name())));
}

/* The leases are in order, and all in the pool. */
static int32
first_never_leased(const ShardList *pool, List *leases)
{
	int passed = 0;

	for (int i = 0; i < pool->count; i++)
		for (int64 shard = pool->ranges[i].first; shard <= pool->ranges[i].last; shard++)
			if (passed == list_length(leases) ||
				((Lease *) list_nth(leases, passed++))->shard != shard)
				return (int32) shard;
	return NO_SHARD;
}

/* A shard with a row comes first, so there are only as many rows as were ever live at once. */
static Lease *
find_free(const Lessor *lessor, const ShardList *pool)
{
	List *leases = leases_read(pool, true);
	Lease *best = NULL;
	ListCell *cell;

	foreach (cell, leases)
	{
		Lease *lease = lfirst(cell);

		if (!lease_is_live(lease, lessor->clock_ms) &&
			span_end_ms(lessor, lease->until_ms, 1) > lease->until_ms &&
			(best == NULL || lease->until_ms < best->until_ms))
			best = lease;
	}
	if (best != NULL)
		return best;

	best = palloc0(sizeof(Lease));
	best->shard = first_never_leased(pool, leases);
	if (best->shard == NO_SHARD)
		ereport(ERROR, (errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
						errmsg("no shard of the pool is free"),
						errhint("Try again when a lease has ended; see %s.snowflake_shards.",
								own_schema_name())));
	return best;
}

static Lease *
take_lease(const ShardList *pool, int64 duration_ms)
{
	Lessor lessor = lock_lessor();
	PublishedHorizon seen = horizon_current();
	Lease *lease;

	check_pool(&lessor.claims, pool);
	drift_check(&seen, lessor.first_ms, 0);
	lease = find_free(&lessor, shards_combine(pool, SET_MINUS, lessor.claims.handed_over));

	lease->lessee = GetUserId();
	lease->timeline = compat_timeline();
	lease->from_ms = Max(lessor.first_ms, lease->until_ms);
	lease->until_ms = span_end_ms(&lessor, lease->from_ms, duration_ms);
	lease->free_ms = lessor.clock_ms + duration_ms;
	lease_write(lease);
	return lease;
}

static void
report_lost(int32 shard, int64 from_ms, const char *why)
{
	ereport(ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("there is no lease of shard %d from %s", shard, time_ms_to_cstring(from_ms)),
			 errdetail_internal("%s", why),
			 errhint("Take a new one with %s.snowflake_lease().", own_schema_name())));
}

static Lease *
find_lease(int32 shard, int64 from_ms)
{
	List *leases = leases_read(shards_between(shard, shard), true);

	if (leases == NIL || ((Lease *) linitial(leases))->from_ms != from_ms)
		report_lost(shard, from_ms,
					"The shard has gone to someone else, or was never leased then.");
	return linitial(leases);
}

static Lease *
renew_lease(int32 shard, int64 from_ms, int64 duration_ms)
{
	Lessor lessor = lock_lessor();
	Lease *lease = find_lease(shard, from_ms);
	PublishedHorizon seen = horizon_current();
	int64 now_ms = Max(lessor.clock_ms, seen.horizon.floor_ms);
	int64 until_ms = span_end_ms(&lessor, Max(now_ms, from_ms), duration_ms);

	holdings_check_node_has(shards_between(shard, shard));
	if (lease->free_ms == LEASE_ENDED)
		report_lost(shard, from_ms, "It was ended.");
	if (shard_list_find(lessor.claims.handed_over, shard) != NULL)
		report_lost(shard, from_ms, "The shard was handed over to another database.");

	drift_check(&seen, now_ms, 0);
	if (!horizon_is_clear(from_ms, until_ms))
		report_lost(shard, from_ms, "It would cross ids from before a rewind.");
	if (lessor.clock_ms - lease->until_ms > LEASE_FAR_MS)
		report_lost(shard, from_ms, "It ran out over an hour ago.");

	/* The old server may have leased it again, in WAL that we lack.  pg_upgrade loses none. */
	if (compat_timeline() > 1 && lease->timeline != compat_timeline() &&
		!lease_is_live(lease, now_ms))
		report_lost(shard, from_ms, "It ran out within the margin of a failover.");

	lease->timeline = compat_timeline();
	lease->until_ms = Max(lease->until_ms, until_ms);
	lease->free_ms = Max(lease->free_ms, lessor.clock_ms + duration_ms);
	lease_write(lease);
	return lease;
}

static void
end_lease(int32 shard, int64 from_ms, int64 last_used_ms)
{
	Lease *lease;

	(void) lock_lessor();
	lease = find_lease(shard, from_ms);

	/* A failover may have lost a renewal. */
	if (last_used_ms >= lease->until_ms && last_used_ms > leases_floor_ms())
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("last_used, %s, is not within the lease", time_ms_to_cstring(last_used_ms)),
			 errdetail("Its ids must be stamped before %s.", time_ms_to_cstring(lease->until_ms))));
	if (lease->free_ms == LEASE_ENDED)
		return;

	/* Never empty, or the next lease could have the same start, and pass for this one. */
	lease->until_ms = Max(last_used_ms, lease->from_ms) + 1;
	lease->free_ms = LEASE_ENDED;
	lease_write(lease);
}

/* A day is 24 hours and a month 30 days, as when intervals are compared. */
static int64
duration_arg_ms(FunctionCallInfo fcinfo, int n)
{
	const Interval *duration = DatumGetIntervalP(required_arg(fcinfo, n, "duration"));
	float8 day_ms = SECS_PER_DAY * 1000.0;
	float8 total_ms = ((float8) duration->month * DAYS_PER_MONTH + duration->day) * day_ms +
					  (float8) duration->time / 1000;

	if (total_ms < 1 || total_ms > (float8) MAX_LEASE_MS)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the duration of a lease must be from 1 millisecond to %d days",
							   MAX_LEASE_DAYS)));
	if ((int64) total_ms > leases_longest_ms())
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("the duration of a lease must be at most %g seconds",
					(double) leases_longest_ms() / 1000),
			 errdetail("After a failover, a longer one could be given again."),
			 errhint(
				 "Renew a shorter one. Or run ALTER DATABASE ... SET snowflake.failover_margin to "
				 "the duration, or to 0 if only a synchronous standby is ever promoted.")));
	return (int64) total_ms;
}

Datum
snowflake_lease(PG_FUNCTION_ARGS)
{
	ShardList *pool = shards_from_text(required_arg(fcinfo, 0, "pool"));
	int64 duration_ms = duration_arg_ms(fcinfo, 1);
	Lease lease;

	procedure_begin(fcinfo);
	lease = *take_lease(pool, duration_ms);
	procedure_commit();
	procedure_wait_for_standbys();
	return record_result(fcinfo,
						 (Datum[]){Int32GetDatum(lease.shard),
								   TimestampTzGetDatum(timestamp_from_ms(lease.from_ms)),
								   TimestampTzGetDatum(timestamp_from_ms(lease.until_ms))},
						 (bool[]){false, false, false});
}

Datum
snowflake_renew_lease(PG_FUNCTION_ARGS)
{
	int32 shard = DatumGetInt32(required_arg(fcinfo, 0, "shard"));
	int64 from_ms = time_arg_ms(fcinfo, 1, "valid_from");
	int64 duration_ms = duration_arg_ms(fcinfo, 2);
	Datum valid_until;
	bool isnull = false;

	procedure_begin(fcinfo);
	valid_until =
		TimestampTzGetDatum(timestamp_from_ms(renew_lease(shard, from_ms, duration_ms)->until_ms));
	procedure_commit();
	procedure_wait_for_standbys();
	return record_result(fcinfo, &valid_until, &isnull);
}

Datum
snowflake_end_lease(PG_FUNCTION_ARGS)
{
	int32 shard = DatumGetInt32(required_arg(fcinfo, 0, "shard"));
	int64 from_ms = time_arg_ms(fcinfo, 1, "valid_from");
	int64 last_used_ms = time_arg_ms(fcinfo, 2, "last_used");

	procedure_begin(fcinfo);
	end_lease(shard, from_ms, last_used_ms);
	procedure_commit();
	procedure_wait_for_standbys();
	PG_RETURN_VOID();
}
