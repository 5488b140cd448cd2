/*
 * handover.c
 *		snowflake_claim(), snowflake_release(), and the rows of the view snowflake_shards.
 *
 * An id holds its time, so a shard can change hands with no agreement between clocks.
 * The old holder commits the release, and then names its horizon, which none of the
 * shard's ids can pass any more.  The new holder advances past that, and then commits
 * the claim.  A crash between any two steps leaves the shard with one holder or none.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/tuplestore.h"

#include "base/compat.h"
#include "base/locks.h"
#include "base/sql_values.h"
#include "horizon/horizon.h"
#include "shards/holdings.h"
#include "shards/leases.h"
#include "shards/procedure.h"

PG_FUNCTION_INFO_V1(snowflake_claim);
PG_FUNCTION_INFO_V1(snowflake_release);
PG_FUNCTION_INFO_V1(snowflake_shard_ranges);

#define NO_HANDOVER PG_INT64_MIN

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
				 errhint("As \"after\", pass the handover of snowflake_release('all') in the "
						 "original, or a time past its last id and lease. For shards that no other "
						 "database uses, pass force => true.")));
	if (released != NO_SHARD)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("claiming the released shard %d needs \"after\" or \"force\"", released),
				 errhint("CALL snowflake_release() where it is now, and pass the handover as "
						 "\"after\". If no other database has used it, pass force => true.")));
}

Datum
snowflake_claim(PG_FUNCTION_ARGS)
{
	ShardList *shards = shards_from_text(required_arg(fcinfo, 0, "shards"));
	int64 after_ms = PG_ARGISNULL(1) ? NO_HANDOVER : time_arg_ms(fcinfo, 1, "after");
	bool force = DatumGetBool(required_arg(fcinfo, 2, "force"));
	Claims claims;

	check_can_write(fcinfo->flinfo->fn_oid);
	horizon_check_right();
	claims = claims_lock_and_read();
	if (after_ms == NO_HANDOVER && !force)
		check_needs_no_handover(&claims, shards);

	/* A copy's leases are the original's. */
	if (claims.state == CLAIMS_FOREIGN)
		leases_forget(shards_between(0, PG_INT32_MAX));
	leases_check_none_live(shards);
	after_ms = Max(after_ms, leases_end_ms(shards));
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
	claims_write(&claims);

	/* Last, because a rollback does not undo it. */
	if (after_ms > 0)
		horizon_advance(after_ms);

	/* The lock stays, but the transaction is the user's, and may need to wait for its client. */
	output_resume();
	PG_RETURN_VOID();
}

static void
release_shards(const ShardList *shards)
{
	Claims claims = claims_lock_and_read();
	ShardList *known = shards_combine(holdings_held(&claims), SET_OR, claims.released);

	if (shards->count > 0 && shards_first_common(shards, known) == NO_SHARD)
		ereport(WARNING, (errmsg("this database held none of these shards"),
						  errdetail("The handover says nothing of another database's ids."),
						  errhint("Release them where they are held.")));
	if (claims.state == CLAIMS_FOREIGN)
		return;

	claims.claimed = shards_combine(claims.claimed, SET_MINUS, shards);
	claims.released = shards_combine(claims.released, SET_OR, shards);
	claims_write(&claims);
}

/* Once the release has committed: a time that no id of these shards can pass. */
static int64
handover_time_ms(const ShardList *shards)
{
	int64 clock_ms = clock_now_ms();
	int64 leased_ms = leases_end_ms(shards);

	/* A copy has no call to stop, and must not come to count as in use. */
	int64 fence_ms = claims_read().state == CLAIMS_FOREIGN ? horizon_preview(clock_ms).limit_ms
														   : horizon_fence(clock_ms);

	return Max(clock_ms, Max(fence_ms, leased_ms));
}

Datum
snowflake_release(PG_FUNCTION_ARGS)
{
	ShardList *shards = shards_from_text(required_arg(fcinfo, 0, "shards"));
	Datum handover;
	bool isnull = false;

	horizon_check_right();
	procedure_begin(fcinfo);
	release_shards(shards);
	procedure_commit();
	handover = TimestampTzGetDatum(timestamp_from_ms(handover_time_ms(shards)));
	procedure_wait_for_standbys();
	return record_result(fcinfo, &handover, &isnull);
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
		put_ranges(result, shards_combine(claims.released, SET_MINUS, put_live_leases(result)),
				   "released");
	return (Datum) 0;
}
