/*
 * nodes.c
 *		The helpers in citus.sql that tell of this node, or act on it alone.
 */
#include "postgres.h"

#include "base/sql_values.h"
#include "shards/citus.h"
#include "base/clock.h"
#include "shards/holdings.h"
#include "horizon/horizon.h"

PG_FUNCTION_INFO_V1(snowflake_advance_here);
PG_FUNCTION_INFO_V1(snowflake_horizon_here);
PG_FUNCTION_INFO_V1(snowflake_citus_shard);

Datum
snowflake_advance_here(PG_FUNCTION_ARGS)
{
	int64 stamp_ms = PG_GETARG_INT64(0);

	check_can_write(fcinfo->flinfo->fn_oid);
	horizon_check_right();
	if (stamp_ms > LAYOUT_MAX_TIME_MS)
		ereport(ERROR, (errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
						errmsg("no id is stamped as late as %lld", (long long) stamp_ms)));
	horizon_advance(stamp_ms);
	PG_RETURN_VOID();
}

/* Not the record, which is blank in a database that was just restored. */
Datum
snowflake_horizon_here(PG_FUNCTION_ARGS)
{
	check_can_write(fcinfo->flinfo->fn_oid);
	PG_RETURN_INT64(horizon_preview(clock_now_ms()).limit_ms);
}

/* Until a single node is given workers, a setting means there what it does anywhere. */
Datum
snowflake_citus_shard(PG_FUNCTION_ARGS)
{
	int32 shard = holdings_own_shard();

	if (shard == NO_SHARD || (!citus_node().in_cluster && settings.shard != NO_SHARD))
		PG_RETURN_NULL();
	PG_RETURN_INT32(shard);
}
