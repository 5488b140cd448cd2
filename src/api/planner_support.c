/*
 * planner_support.c
 *		The support functions that the planner calls.
 */
#include "postgres.h"

#include "fmgr.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"

PG_FUNCTION_INFO_V1(snowflake_get_ts_support);
PG_FUNCTION_INFO_V1(snowflake_surely_matches_support);
PG_FUNCTION_INFO_V1(snowflake_next_ids_support);

/* Being called has loaded the library, and so set its hooks, in time for this very query. */
Datum
snowflake_get_ts_support(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(NULL);
}

/* The range of ids beside it has all the selectivity of the condition that it guards. */
Datum
snowflake_surely_matches_support(PG_FUNCTION_ARGS)
{
	SupportRequestSelectivity *request = (SupportRequestSelectivity *) PG_GETARG_POINTER(0);

	if (!IsA(request, SupportRequestSelectivity))
		PG_RETURN_POINTER(NULL);
	request->selectivity = 1;
	PG_RETURN_POINTER(request);
}

/* Tell the planner that next_ids() returns "count" rows. */
Datum
snowflake_next_ids_support(PG_FUNCTION_ARGS)
{
	SupportRequestRows *request = (SupportRequestRows *) PG_GETARG_POINTER(0);
	Node *count;

	if (!IsA(request, SupportRequestRows) || !IsA(request->node, FuncExpr))
		PG_RETURN_POINTER(NULL);

	count = estimate_expression_value(request->root, lsecond(((FuncExpr *) request->node)->args));
	if (!IsA(count, Const) || ((Const *) count)->constisnull)
		PG_RETURN_POINTER(NULL);
	request->rows = (double) DatumGetInt64(((Const *) count)->constvalue);
	PG_RETURN_POINTER(request);
}
