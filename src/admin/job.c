/*
 * job.c
 *		Runs an adoption, a binding or the upkeep of partitions, and then advances.
 *
 * Even planning a query on a table runs code that its owner chose.  So a job runs whole as that
 * owner.  The owner's code can still mislead the job, so nothing that comes back is trusted: the
 * statements are only shown, and the time to advance past is checked here.
 *
 * Anyone may call this with any job, but only for a role that they could become anyway.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "parser/parse_func.h"

#include "admin/call_as.h"
#include "base/sql_values.h"
#include "shards/citus.h"
#include "base/clock.h"
#include "base/compat.h"
#include "horizon/horizon.h"
#include "horizon/store.h"

/* How far past the clock a role that may not advance can have the ids moved. */
#define HARMLESS_LEAD_MS INT64CONST(5000)

#define NO_ADVANCE PG_INT64_MIN

PG_FUNCTION_INFO_V1(snowflake_run_job);
PG_FUNCTION_INFO_V1(snowflake_may_move_ids);

static bool
may_move_ids(Oid role, int64 stamp_ms)
{
	int64 clock_ms = clock_now_ms();

	return stamp_ms <= clock_ms + HARMLESS_LEAD_MS || store_may_advance(role) ||
		   (!RecoveryInProgress() && stamp_ms <= horizon_preview(clock_ms).limit_ms);
}

Datum
snowflake_may_move_ids(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(may_move_ids(PG_GETARG_OID(0), timestamp_to_ms(PG_GETARG_TIMESTAMPTZ(1))));
}

static void
refuse_advance(int64 stamp_ms)
{
	ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					errmsg("refusing to advance the ids to %s", time_ms_to_cstring(stamp_ms))));
}

static void
advance(Oid function, int64 stamp_ms)
{
	int64 lead_ms = stamp_ms - clock_now_ms();

	check_can_write(function);
	horizon_check_right();
	if (lead_ms > MAX_UNFORCED_ADVANCE_MS)
		refuse_advance(stamp_ms);
	horizon_advance(stamp_ms);
	if (lead_ms >= -MAX_UNFORCED_ADVANCE_MS)
		citus_advance_other_nodes(stamp_ms);
}

static int64
stamp_or_none(Datum time, bool isnull)
{
	return isnull ? NO_ADVANCE : timestamp_to_ms(DatumGetTimestampTz(time));
}

/* Calls the carry_out() for the job's type.  Advancing is last, as no rollback undoes it. */
Datum
snowflake_run_job(PG_FUNCTION_ARGS)
{
	Datum job = required_arg(fcinfo, 0, "job");
	Oid owner = DatumGetObjectId(required_arg(fcinfo, 1, "owner"));
	bool force = DatumGetBool(required_arg(fcinfo, 2, "force"));
	Oid job_type = get_fn_expr_argtype(fcinfo->flinfo, 0);
	List *name = list_make2(makeString("snowflake_internal"), makeString("carry_out"));
	HeapTupleHeader outcome;
	Datum asked;
	bool isnull;
	int64 stamp_ms;

	outcome =
		DatumGetHeapTupleHeader(call_as(owner, LookupFuncName(name, 1, &job_type, false), job));

	asked = GetAttributeByName(outcome, "advance_past", &isnull);
	stamp_ms = stamp_or_none(asked, isnull);
	if (!force && !may_move_ids(owner, stamp_ms))
		refuse_advance(stamp_ms);
	stamp_ms = Max(stamp_ms, stamp_or_none(PG_GETARG_DATUM(3), PG_ARGISNULL(3)));
	if (stamp_ms != NO_ADVANCE)
		advance(fcinfo->flinfo->fn_oid, stamp_ms);
	return GetAttributeByName(outcome, "statements", &fcinfo->isnull);
}
