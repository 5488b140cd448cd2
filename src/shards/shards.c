/*
 * shards.c
 *		snowflake_claim(), snowflake_release(), and the rows of the view snowflake_shards.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/tuplestore.h"

#include "base/sql_values.h"
#include "shards/procedure.h"
#include "base/clock.h"
#include "base/compat.h"
#include "shards/handover.h"
#include "shards/holdings.h"
#include "shards/leases.h"
#include "horizon/horizon.h"

PG_FUNCTION_INFO_V1(snowflake_claim);
PG_FUNCTION_INFO_V1(snowflake_release);
PG_FUNCTION_INFO_V1(snowflake_secure_mark);
PG_FUNCTION_INFO_V1(snowflake_shard_ranges);

Datum
snowflake_claim(PG_FUNCTION_ARGS)
{
	ShardList *shards = shards_from_text(required_arg(fcinfo, 0, "shards"));
	int64 after_ms = PG_ARGISNULL(1) ? NO_HANDOVER : time_arg_ms(fcinfo, 1, "after");
	bool force = DatumGetBool(required_arg(fcinfo, 2, "force"));

	check_can_write(fcinfo->flinfo->fn_oid);
	horizon_check_right();
	handover_claim(shards, after_ms, force);
	PG_RETURN_VOID();
}

Datum
snowflake_release(PG_FUNCTION_ARGS)
{
	ShardList *shards = shards_from_text(required_arg(fcinfo, 0, "shards"));
	Datum handover;
	bool isnull = false;

	horizon_check_right();
	procedure_begin(fcinfo);
	handover_release(shards);
	procedure_commit();
	handover = TimestampTzGetDatum(timestamp_from_ms(handover_time_ms(shards)));
	procedure_wait_for_standbys();

	if (shared_annex()->beside_1_0)
		ereport(
			WARNING,
			(errmsg("a connection that still runs the library of 1.0 would ignore this release"),
			 errhint("If any is left from before the update, close it and release again. This "
					 "warning ends with the server's next restart.")));
	return record_result(fcinfo, &handover, &isnull);
}

/* No SQL function has this symbol outside the scripts. */
Datum
snowflake_secure_mark(PG_FUNCTION_ARGS)
{
	if (claims_read().state != CLAIMS_NONE)
		claims_set_mark();
	PG_RETURN_VOID();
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
	List *leases = lease_rows_read(shards_between(0, PG_INT32_MAX), false);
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
