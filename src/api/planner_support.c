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
 * The result is cached unless an operand is a column, so charge nothing for each row.  At the
 * default cost, the planner would choose parallel workers for one day's rows.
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
 * In "range_decides(...) OR condition", the bounds beside it already have the selectivity, so
 * report 1.  The condition hardly ever runs, but is charged for every row.  So a negative cost
 * refunds three operators, which is the least that it can have.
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
