/*
 * bound_get_ts.c
 *		Turning the alias that a bound schema's get_ts() calls into a call of ours.
 *
 * The planner would do the same by inlining the alias.  But for that it reads the stored body
 * again at every call, which costs a fifth as much as a whole query for a page of rows.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/planmain.h"

#include "base/compat.h"
#include "planner/own_calls.h"

PG_FUNCTION_INFO_V1(snowflake_get_ts_alias_support);

/* NULL leaves the alias to the planner, which inlines it only on the same terms. */
Datum
snowflake_get_ts_alias_support(PG_FUNCTION_ARGS)
{
	const SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);
	const FuncExpr *alias;
	const Node *layout;
	Oid get_ts;

	if (!IsA(request, SupportRequestSimplify))
		PG_RETURN_POINTER(NULL);
	alias = request->fcall;
	layout = call_argument(alias, 1);
	if (!is_constant(layout) || FmgrHookIsNeeded(alias->funcid) ||
		!compat_may_execute(alias->funcid, GetUserId()))
		PG_RETURN_POINTER(NULL);

	get_ts = function_named(type_schema(exprType(layout)), "get_ts",
							(Oid[]){INT8OID, exprType(layout)}, 2);
	if (own_function(get_ts) != OWN_GET_TS)
		PG_RETURN_POINTER(NULL);
	if (request->root != NULL)
		record_plan_function_dependency(request->root, alias->funcid);
	PG_RETURN_POINTER(makeFuncExpr(get_ts, TIMESTAMPTZOID, alias->args, InvalidOid, InvalidOid,
								   COERCE_EXPLICIT_CALL));
}
