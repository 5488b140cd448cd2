/*
 * time_functions.c
 *		Finds the functions that a rewritten comparison calls, if the user may call them.
 *
 * A rewrite must need no right that the query does not, and must not excuse the query
 * from its right to call get_ts().
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "planner/calls.h"
#include "planner/time_functions.h"

static bool
may_call(Oid function)
{
	return OidIsValid(function) && compat_may_execute(function, GetUserId());
}

static Oid
bigint_operator(int16 strategy)
{
	return get_opfamily_member(INTEGER_BTREE_FAM_OID, INT8OID, INT8OID, strategy);
}

/* False if any is missing or forbidden.  The answer depends on the current role. */
bool
time_functions_find(Oid get_ts, Oid layout_type, TimeFunctions *functions)
{
	const Oid bound_types[] = {TIMESTAMPTZOID, BOOLOID, layout_type};

	*functions = (TimeFunctions){
		.get_ts = get_ts,
		.lower_bound = own_time_bound(get_ts, "snowflake_lower_bound", bound_types, 3),
		.upper_bound = own_time_bound(get_ts, "snowflake_upper_bound", bound_types, 3),
		.date_instant = own_time_bound(get_ts, "snowflake_instant", &(Oid){DATEOID}, 1),
		.timestamp_instant = own_time_bound(get_ts, "snowflake_instant", &(Oid){TIMESTAMPOID}, 1),
		.at_least = bigint_operator(BTGreaterEqualStrategyNumber),
		.at_most = bigint_operator(BTLessEqualStrategyNumber),
	};
	return may_call(get_ts) && may_call(functions->lower_bound) &&
		   may_call(functions->upper_bound) && may_call(functions->date_instant) &&
		   may_call(functions->timestamp_instant) && may_call(get_opcode(functions->at_least)) &&
		   may_call(get_opcode(functions->at_most));
}
