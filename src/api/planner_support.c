/*
 * planner_support.c
 *		The support functions of the time rewrite.
 */
#include "postgres.h"

#include "fmgr.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"

PG_FUNCTION_INFO_V1(snowflake_get_ts_support);
PG_FUNCTION_INFO_V1(snowflake_range_decides_support);

/* Being called has loaded the library, and so set its hooks, in time for this very query. */
Datum
snowflake_get_ts_support(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(NULL);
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
