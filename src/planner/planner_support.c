/*
 * planner_support.c
 *		The support functions of the time rewrite.
 */
#include "postgres.h"

#include "fmgr.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"

#include "planner/copy_batching.h"

PG_FUNCTION_INFO_V1(snowflake_next_ids_support);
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

/* Tell the planner that next_ids() returns "count" rows. */
static SupportRequestRows *
estimate_rows(SupportRequestRows *request)
{
	Node *count;

	if (!IsA(request->node, FuncExpr))
		return NULL;
	count = estimate_expression_value(request->root, lsecond(((FuncExpr *) request->node)->args));
	if (!IsA(count, Const) || ((Const *) count)->constisnull)
		return NULL;
	request->rows = (double) DatumGetInt64(((Const *) count)->constvalue);
	return request;
}

/* Planner support for next_id() as well; copy.sql says why they share a symbol. */
Datum
snowflake_next_ids_support(PG_FUNCTION_ARGS)
{
	Node *request = (Node *) PG_GETARG_POINTER(0);

	if (IsA(request, SupportRequestRows))
		PG_RETURN_POINTER(estimate_rows((SupportRequestRows *) request));
	if (IsA(request, SupportRequestSimplify))
		PG_RETURN_POINTER(
			copy_batching_simplify((SupportRequestSimplify *) request, fcinfo->flinfo->fn_oid));
	PG_RETURN_POINTER(NULL);
}
