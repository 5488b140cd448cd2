/*
 * planner_support.c
 *		The support functions of the time rewrite.
 */
#include "postgres.h"

#include "fmgr.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"

PG_FUNCTION_INFO_V1(snowflake_get_ts_support);
PG_FUNCTION_INFO_V1(snowflake_match_support);
PG_FUNCTION_INFO_V1(snowflake_range_decides_support);

/* Being called has loaded the library, and so set its hooks, in time for this very query. */
Datum
snowflake_get_ts_support(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(NULL);
}

/*
 * A call site answers from memory, unless an operand is a column.  At the usual cost, a day's
 * rows would be sent to parallel workers.
 */
Datum
snowflake_match_support(PG_FUNCTION_ARGS)
{
	SupportRequestCost *request = (SupportRequestCost *) PG_GETARG_POINTER(0);

	if (!IsA(request, SupportRequestCost))
		PG_RETURN_POINTER(NULL);
	request->per_tuple = contain_var_clause(request->node) ? 10 * cpu_operator_cost : 0;
	PG_RETURN_POINTER(request);
}

/*
 * The range of ids beside it has all the selectivity of the condition that it guards.  That
 * condition hardly ever runs, so this gives back what the shortest chain is charged.
 */
Datum
snowflake_range_decides_support(PG_FUNCTION_ARGS)
{
	Node *request = (Node *) PG_GETARG_POINTER(0);

	if (IsA(request, SupportRequestSelectivity))
		((SupportRequestSelectivity *) request)->selectivity = 1;
	else if (IsA(request, SupportRequestCost))
		((SupportRequestCost *) request)->per_tuple = -3 * cpu_operator_cost;
	else
		PG_RETURN_POINTER(NULL);
	PG_RETURN_POINTER(request);
}
