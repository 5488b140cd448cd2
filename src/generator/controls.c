/*
 * controls.c
 *		snowflake_advance() and snowflake_rewind(): the operator moves the horizon.
 *		The extension's scripts start its record.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"

#include "base/own_relations.h"
#include "base/shared_settling.h"
#include "base/sql_values.h"
#include "generator/controls.h"
#include "horizon/drift.h"
#include "horizon/horizon.h"
#include "shards/citus.h"
#include "shards/lease_store.h"

PG_FUNCTION_INFO_V1(snowflake_advance);
PG_FUNCTION_INFO_V1(snowflake_rewind);
PG_FUNCTION_INFO_V1(snowflake_start_record);
PG_FUNCTION_INFO_V1(snowflake_accept_lead);
PG_FUNCTION_INFO_V1(snowflake_lead_is_refused);

/* Advances this database and, on Citus, the other nodes.  "function" is named in errors. */
void
advance_everywhere(Oid function, int64 stamp_ms)
{
	check_can_write(function);
	horizon_check_right();
	horizon_advance(stamp_ms);

	/* No node's clock is that far behind, so adopting old serial values needs no other node. */
	if (clock_now_ms() - stamp_ms <= MAX_UNFORCED_ADVANCE_MS)
		citus_advance_other_nodes(stamp_ms);
}

Datum
snowflake_advance(PG_FUNCTION_ARGS)
{
	const Layout *layout = DatumGetLayout(required_arg(fcinfo, 1, "layout"));
	bool force = DatumGetBool(required_arg(fcinfo, 2, "force"));
	int64 stamp_ms;

	check_can_write(fcinfo->flinfo->fn_oid);
	horizon_check_right();

	/* The max(id) of an empty table leaves nothing to get past. */
	if (PG_ARGISNULL(0))
		PG_RETURN_VOID();

	stamp_ms = layout_stamp_ms(layout, checked_id(layout, PG_GETARG_INT64(0)));
	if (!force && stamp_ms - clock_now_ms() > MAX_UNFORCED_ADVANCE_MS)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("id %lld is stamped %s, more than a day ahead of the clock",
							   (long long) PG_GETARG_INT64(0), time_ms_to_cstring(stamp_ms)),
						errhint("Check the layout. To stamp every later id in this database after "
								"that time, pass force => true.")));
	advance_everywhere(fcinfo->flinfo->fn_oid, stamp_ms);
	if (force)
		horizon_accept_lead(stamp_ms);
	PG_RETURN_VOID();
}

Datum
snowflake_rewind(PG_FUNCTION_ARGS)
{
	bool force = PG_NARGS() > 0 && DatumGetBool(required_arg(fcinfo, 0, "force"));
	Rewind rewind;

	if (!superuser())
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("must be superuser to call snowflake_rewind()")));
	check_can_write(fcinfo->flinfo->fn_oid);
	settings_check_guards(); /* the new floor must clear the true burst window */

	leases_rewind();
	rewind = horizon_rewind(force);
	if (rewind.outcome == REWIND_UNSAFE)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("no time between the clock and %s is known to be unused",
						time_ms_to_cstring(rewind.limit_ms)),
				 errdetail("The clock is behind, or the lead came from an advance, an earlier "
						   "release, or a jump that is no longer remembered."),
				 errhint("If no id that leads the clock is kept anywhere, run SELECT "
						 "%s.snowflake_rewind(force => true).",
						 own_schema_name())));
	if (rewind.outcome == REWIND_FORGOT)
		ereport(WARNING,
				(errmsg("ids stamped from %s to %s may be issued again",
						time_ms_to_cstring(rewind.limit_ms), time_ms_to_cstring(rewind.last_ms)),
				 errhint("Renumber or delete the rows that hold such ids before the clock reaches "
						 "them.")));
	else if (rewind.outcome == REWIND_DONE)
		ereport(NOTICE, (errmsg("ids go on from %s, and will skip those that were issued ahead",
								time_ms_to_cstring(rewind.limit_ms))));
	else
		ereport(NOTICE,
				(errmsg("the generator is not far ahead of the clock, so nothing changed")));
	if (rewind.outcome != REWIND_NEEDLESS && shared_settling()->is_polled)
		ereport(WARNING,
				(errmsg("a reader that has followed ids ahead of the clock will miss new rows"),
				 errhint("Move each such reader of settled_id() back to the first id of %s.",
						 time_ms_to_cstring(rewind.limit_ms))));
	PG_RETURN_VOID();
}

/* For snowflake_health.  The last id is about a reservation before the limit. */
Datum
snowflake_lead_is_refused(PG_FUNCTION_ARGS)
{
	PublishedHorizon next;

	if (RecoveryInProgress())
		PG_RETURN_BOOL(false);
	next = horizon_foresee(clock_now_ms());
	PG_RETURN_BOOL(drift_is_refused(&next, next.horizon.limit_ms - RESERVATION_MS, 0));
}

/* No SQL function has these two symbols outside the scripts. */
Datum
snowflake_start_record(PG_FUNCTION_ARGS)
{
	horizon_start_record(PG_GETARG_BOOL(0));
	PG_RETURN_VOID();
}

Datum
snowflake_accept_lead(PG_FUNCTION_ARGS)
{
	horizon_accept_lead(PG_INT64_MAX);
	PG_RETURN_VOID();
}
