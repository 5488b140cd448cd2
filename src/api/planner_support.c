/*
 * planner_support.c
 *		The support functions that the planner calls.
 */
#include "postgres.h"

#include "fmgr.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"

#include "planner/time_rewrite.h"

PG_FUNCTION_INFO_V1(snowflake_get_ts_support);
PG_FUNCTION_INFO_V1(snowflake_next_ids_support);

Datum
snowflake_get_ts_support(PG_FUNCTION_ARGS)
{
	Node *request = (Node *) PG_GETARG_POINTER(0);

	if (IsA(request, SupportRequestSimplify))
		time_rewrite_wake();
	PG_RETURN_POINTER(NULL);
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
