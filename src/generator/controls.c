/*
 * controls.c
 *		snowflake_advance() and snowflake_rewind(): the operator moves the horizon.
 *		The extension's scripts start its record.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "base/sql_values.h"
#include "generator/controls.h"
#include "horizon/horizon.h"
#include "shards/citus.h"

PG_FUNCTION_INFO_V1(snowflake_advance);
PG_FUNCTION_INFO_V1(snowflake_rewind);
PG_FUNCTION_INFO_V1(snowflake_start_record);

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
	PG_RETURN_VOID();
}

Datum
snowflake_rewind(PG_FUNCTION_ARGS)
{
	int64 old_limit_ms;
	int64 new_limit_ms;

	if (!superuser())
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("must be superuser to call snowflake_rewind()")));
	check_can_write(fcinfo->flinfo->fn_oid);
	settings_check_guards(); /* the new floor must clear the true burst window */

	if (horizon_rewind(&old_limit_ms, &new_limit_ms))
		ereport(WARNING,
				(errmsg("ids stamped from %s to %s may be issued again",
						time_ms_to_cstring(new_limit_ms), time_ms_to_cstring(old_limit_ms)),
				 errdetail("New ids will also be smaller than any that was issued in that span."),
				 errhint("Renumber or delete the rows that hold such ids before the clock reaches "
						 "them.")));
	else
		ereport(NOTICE,
				(errmsg("the generator is not far ahead of the clock, so nothing changed")));
	PG_RETURN_VOID();
}

/* No SQL function has this symbol outside the scripts. */
Datum
snowflake_start_record(PG_FUNCTION_ARGS)
{
	horizon_start_record(PG_GETARG_BOOL(0));
	PG_RETURN_VOID();
}
