/*
 * handover.c
 *		Claiming, releasing and handing over shards, and the rows of the view snowflake_shards.
 *
 * An id holds its time, so a shard can change hands with no agreement between clocks.
 * The old holder commits the release, and then names its horizon, which none of the
 * shard's ids can pass any more.  The new holder advances past that, and then commits
 * the claim.  A crash between any two steps leaves the shard with one holder or none.
 *
 * A release also sets a pool aside, so it stops no lease.  Where the database cannot say when
 * the shards' ids end, it returns infinity, which no claim accepts.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/tuplestore.h"

#include "base/compat.h"
#include "base/locks.h"
#include "base/own_relations.h"
#include "base/sql_values.h"
#include "horizon/horizon.h"
#include "shards/citus.h"
#include "shards/holdings.h"
#include "shards/lease_store.h"
#include "shards/procedure.h"

PG_FUNCTION_INFO_V1(snowflake_claim);
PG_FUNCTION_INFO_V1(snowflake_release);
PG_FUNCTION_INFO_V1(snowflake_hand_over);
PG_FUNCTION_INFO_V1(snowflake_shard_ranges);

#define NO_HANDOVER PG_INT64_MIN
#define NO_END PG_INT64_MAX

/* May another database have generated for these shards, as far as this one knows? */
static void
check_needs_no_handover(const Claims *claims, const ShardList *shards)
{
	int32 released = shards_first_common(shards, claims->released);

	if (claims->state == CLAIMS_FOREIGN ||
		(claims->is_copy && shards_combine(shards, SET_MINUS, claims->claimed)->count > 0))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("claiming in a copy of a database needs \"after\" or \"force\""),
				 errhint("As \"after\", pass the handover of %s.snowflake_hand_over('all') in the "
						 "original, or a time past its last id and lease. For shards that no other "
						 "database uses, pass force => true.",
						 own_schema_name())));
	if (released != NO_SHARD)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("claiming the released shard %d needs \"after\" or \"force\"", released),
				 errhint("CALL %s.snowflake_hand_over() where it is now, and pass the handover as "
						 "\"after\". If no other database has used it, pass force => true.",
						 own_schema_name())));
}

static int64
after_arg_ms(FunctionCallInfo fcinfo, int n)
{
	if (PG_ARGISNULL(n))
		return NO_HANDOVER;
	if (TIMESTAMP_IS_NOEND(PG_GETARG_TIMESTAMPTZ(n)))
		ereport(
			ERROR,
			(errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE), errmsg("after must be finite"),
			 errdetail(
				 "A release returns infinity for shards that its database may still lease, or did not hold."),
			 errhint("CALL %s.snowflake_hand_over() where they are now, and pass its handover.",
					 own_schema_name())));
	return time_arg_ms(fcinfo, n, "after");
}

Datum
snowflake_claim(PG_FUNCTION_ARGS)
{
	ShardList *shards = shards_from_text(required_arg(fcinfo, 0, "shards"));
	int64 after_ms = after_arg_ms(fcinfo, 1);
	bool force = DatumGetBool(required_arg(fcinfo, 2, "force"));
	Claims claims;

	check_can_write(fcinfo->flinfo->fn_oid);
	horizon_check_right();

	if (citus_node().group == CITUS_COORDINATOR)
		holdings_check_claim_for_workers(shards);
	else
		holdings_check_node_has(shards);
	claims = claims_lock_and_read();
	if (after_ms == NO_HANDOVER && !force)
		check_needs_no_handover(&claims, shards);

	/* A copy's leases are the original's. */
	if (claims.state == CLAIMS_FOREIGN)
		leases_forget(shards_between(0, PG_INT32_MAX));
	leases_check_none_live(shards);
	if (shards_combine(shards, SET_MINUS, holdings_held(&claims))->count > 0)
	{
		int64 leased_ms = leases_end_ms(shards);

		after_ms = Max(after_ms, leased_ms);
	}
	if (!force && after_ms > clock_now_ms() + MAX_UNFORCED_ADVANCE_MS)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the handover, %s, is more than a day ahead of the clock",
							   time_ms_to_cstring(after_ms)),
						errhint("Check both clocks. To stamp every later id in this database after "
								"that time, pass force => true.")));
	leases_forget(shards);

	claims.keeps_rest &= claims.state == CLAIMS_OWN;
	claims.claimed = shards_combine(claims.claimed, SET_OR, shards);
	claims.released = shards_combine(claims.released, SET_MINUS, shards);
	claims.handed_over = shards_combine(claims.handed_over, SET_MINUS, shards);
	claims_write(&claims);

	/* Last, because a rollback does not undo it. */
	if (after_ms > 0)
		horizon_advance(after_ms);
	if (force)
		horizon_accept_lead(after_ms);

	/* The lock stays, but the transaction is the user's, and may need to wait for its client. */
	output_resume();
	PG_RETURN_VOID();
}

/* Returns when their leases end, or NO_END if the database cannot answer for all their ids. */
static int64
release_shards(const ShardList *shards, bool for_good)
{
	Claims claims = claims_lock_and_read();
	ShardList *all = shards_between(0, PG_INT32_MAX);
	ShardList *held = holdings_held(&claims);
	ShardList *unheld = shards_combine(shards, SET_MINUS, held);
	ShardList *unknown = shards_combine(unheld, SET_MINUS, claims.released);
	bool is_all = shards_combine(all, SET_MINUS, shards)->count == 0;
	bool is_lessor = leases_read(all, true) != NIL;

	if (claims.state == CLAIMS_FOREIGN && !for_good)
		return NO_END;
	holdings_check_not_foreign(&claims);

	/* Whoever gives up everything is not setting a pool aside once more. */
	for_good |= is_all && is_lessor && held->count > 0;

	/* "all" means whatever is here, and a pool need never have been claimed. */
	if (is_all || leases_read(unknown, true) != NIL)
		unknown = shards_none();
	if (for_good && unknown->count > 0)
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("this database has neither held nor leased shard %d", unknown->ranges[0].first),
			 errhint("Hand it over where it is held. If that was here, before a first claim or "
					 "in one that was rolled back, run %s.snowflake_claim('%d') first.",
					 own_schema_name(), unknown->ranges[0].first)));

	claims.claimed = shards_combine(claims.claimed, SET_MINUS, shards);
	claims.released =
		shards_combine(claims.released, SET_OR, shards_combine(shards, SET_MINUS, unknown));
	if (for_good)
		claims.handed_over = shards_combine(claims.handed_over, SET_OR, shards);
	claims_write(&claims);

	/* Any shard that was not held may be in a pool, even if it has not been leased yet. */
	if (unknown->count > 0 ||
		(is_lessor && shards_combine(unheld, SET_MINUS, claims.handed_over)->count > 0))
		return NO_END;
	return leases_end_ms(shards);
}

static Datum
release(FunctionCallInfo fcinfo, bool for_good)
{
	ShardList *shards = shards_from_text(required_arg(fcinfo, 0, "shards"));
	Datum handover = TimestampTzGetDatum(DT_NOEND);
	bool isnull = false;
	int64 leased_ms;

	horizon_check_right();
	procedure_begin(fcinfo);
	holdings_check_node_has(shards);
	leased_ms = release_shards(shards, for_good);
	procedure_commit();

	/* A Citus worker may have taken one over meanwhile. */
	holdings_check_node_has(shards);
	if (leased_ms != NO_END)
	{
		int64 clock_ms = clock_now_ms();
		int64 fence_ms = horizon_fence(clock_ms);

		handover = TimestampTzGetDatum(timestamp_from_ms(Max(clock_ms, Max(fence_ms, leased_ms))));
	}
	procedure_wait_for_all_standbys();
	return record_result(fcinfo, &handover, &isnull);
}

Datum
snowflake_release(PG_FUNCTION_ARGS)
{
	return release(fcinfo, false);
}

Datum
snowflake_hand_over(PG_FUNCTION_ARGS)
{
	return release(fcinfo, true);
}

static void
put_ranges(ReturnSetInfo *result, const ShardList *list, const char *state)
{
	for (int i = 0; i < list->count; i++)
	{
		Datum values[6] = {Int32GetDatum(list->ranges[i].first),
						   Int32GetDatum(list->ranges[i].last), CStringGetTextDatum(state)};
		bool nulls[6] = {false, false, false, true, true, true};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
}

/* Returns their shards. */
static ShardList *
put_live_leases(ReturnSetInfo *result)
{
	List *leases = leases_read(shards_between(0, PG_INT32_MAX), false);
	ShardList *leased = palloc0(sizeof(ShardList) + list_length(leases) * sizeof(ShardRange));
	ListCell *cell;

	foreach (cell, leases)
	{
		const Lease *lease = lfirst(cell);
		Datum values[] = {Int32GetDatum(lease->shard),
						  Int32GetDatum(lease->shard),
						  CStringGetTextDatum("leased"),
						  TimestampTzGetDatum(timestamp_from_ms(lease->from_ms)),
						  TimestampTzGetDatum(timestamp_from_ms(lease->until_ms)),
						  ObjectIdGetDatum(lease->lessee)};
		bool nulls[lengthof(values)] = {false};

		if (!lease_is_live(lease, clock_now_ms()))
			continue;
		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
		leased->ranges[leased->count++] = (ShardRange){lease->shard, lease->shard};
	}
	return leased;
}

Datum
snowflake_shard_ranges(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Claims claims = claims_read();

	compat_materialize_result(fcinfo);
	put_ranges(result, holdings_held(&claims), "held");
	if (claims.state == CLAIMS_OWN)
	{
		ShardList *idle = shards_combine(claims.released, SET_MINUS, put_live_leases(result));

		put_ranges(result, shards_combine(idle, SET_MINUS, claims.handed_over), "released");
		put_ranges(result, shards_combine(idle, SET_AND, claims.handed_over), "handed over");
	}
	return (Datum) 0;
}
