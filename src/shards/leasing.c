/*
 * leasing.c
 *		The procedures that take, renew and end a lease.
 */
#include "postgres.h"

#include "base/sql_values.h"
#include "shards/procedure.h"
#include "shards/leases.h"

#define MAX_LEASE_DAYS 366

PG_FUNCTION_INFO_V1(snowflake_lease);
PG_FUNCTION_INFO_V1(snowflake_renew_lease);
PG_FUNCTION_INFO_V1(snowflake_end_lease);

/* A day is 24 hours and a month 30 days, as when intervals are compared. */
static int64
duration_arg_ms(FunctionCallInfo fcinfo, int n)
{
	const Interval *duration = DatumGetIntervalP(required_arg(fcinfo, n, "duration"));
	float8 day_ms = SECS_PER_DAY * 1000.0;
	float8 total_ms = ((float8) duration->month * DAYS_PER_MONTH + duration->day) * day_ms +
					  (float8) duration->time / 1000;

	if (total_ms < 1 || total_ms > MAX_LEASE_DAYS * day_ms)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the duration of a lease must be from 1 millisecond to %d days",
							   MAX_LEASE_DAYS)));
	return (int64) total_ms;
}

static void
finish(void)
{
	procedure_commit();
	procedure_wait_for_standbys();
}

Datum
snowflake_lease(PG_FUNCTION_ARGS)
{
	ShardList *pool = shards_from_text(required_arg(fcinfo, 0, "pool"));
	int64 duration_ms = duration_arg_ms(fcinfo, 1);
	Lease lease;

	procedure_begin(fcinfo);
	lease = *lease_take(pool, duration_ms);
	finish();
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
		TimestampTzGetDatum(timestamp_from_ms(lease_renew(shard, from_ms, duration_ms)->until_ms));
	finish();
	return record_result(fcinfo, &valid_until, &isnull);
}

Datum
snowflake_end_lease(PG_FUNCTION_ARGS)
{
	int32 shard = DatumGetInt32(required_arg(fcinfo, 0, "shard"));
	int64 from_ms = time_arg_ms(fcinfo, 1, "valid_from");
	int64 last_used_ms = time_arg_ms(fcinfo, 2, "last_used");

	procedure_begin(fcinfo);
	lease_end(shard, from_ms, last_used_ms);
	finish();
	PG_RETURN_VOID();
}
