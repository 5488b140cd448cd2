/*
 * set_inlining.c
 *		Inlining a bound schema's next_ids().
 *
 * That is a SQL function around an alias, which is one around ours.  The server inlines neither,
 * since they are volatile and return sets, and so resumes two executors for each id.  Its reason
 * is that such a body is due a snapshot of its own.  One that only hands its arguments on to
 * next_ids() has no use for that, so we inline it on the server's other terms.
 *
 * The alias has a support function.  Only a superuser could restore a bound function that had
 * one, so that takes planner_hook.  The statement that loads the library is past the hook by then.
 * It runs the bound function as it is written, which is only slower.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/planmain.h"
#include "optimizer/planner.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "planner/own_calls.h"
#include "planner/set_inlining.h"

PG_FUNCTION_INFO_V1(snowflake_next_ids_alias_support);

static planner_hook_type previous_planner;

static bool
may_inline(HeapTuple row)
{
	Form_pg_proc function = (Form_pg_proc) GETSTRUCT(row);

	return function->provolatile == PROVOLATILE_VOLATILE && !function->proisstrict &&
		   !function->prosecdef && heap_attisnull(row, Anum_pg_proc_proconfig, NULL) &&
		   compat_may_execute(function->oid, GetUserId()) && !FmgrHookIsNeeded(function->oid);
}

/* A dump from the SQL edition has each layout as text with a cast. */
static bool
is_literal(Node *node)
{
	return is_constant(IsA(node, CoerceViaIO) ? (Node *) ((CoerceViaIO *) node)->arg : node);
}

/* The f(...) of a body that is RETURN f($1, $2, $3) or RETURN f($1, $2, 'layout'), or NULL. */
static FuncExpr *
forwarded_call(const FuncExpr *wrapper, int parameters)
{
	FuncExpr *call = returned_call(
		stored_tree_of(PROCOID, wrapper->funcid, Anum_pg_proc_prosqlbody), (const Node *) wrapper);
	ListCell *cell;

	if (call == NULL || !call->funcretset || list_length(call->args) != 3 || parameters < 2 ||
		parameters > 3)
		return NULL;
	foreach (cell, call->args)
	{
		Node *argument = lfirst(cell);
		int number = foreach_current_index(cell) + 1;

		if (number <= parameters ? !IsA(argument, Param) || ((Param *) argument)->paramid != number
								 : !is_literal(argument))
			return NULL;
	}
	return call;
}

/* What the function's body calls, with the arguments of this call in place, or NULL. */
static FuncExpr *
one_level_down(const FuncExpr *call)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(call->funcid));
	FuncExpr *inner = NULL;
	const FuncExpr *given;

	if (!HeapTupleIsValid(row))
		return NULL;
	if (may_inline(row))
		inner = forwarded_call(call, ((Form_pg_proc) GETSTRUCT(row))->pronargs);
	ReleaseSysCache(row);

	if (inner == NULL || (given = with_arguments_in_order(call)) == NULL)
		return NULL;
	inner->args =
		list_concat_copy(given->args, list_copy_tail(inner->args, list_length(given->args)));
	return inner;
}

/* The call of next_ids() that this one comes to, or NULL.  Notes what the plan then relies on. */
static FuncExpr *
inlined(PlannerInfo *root, const FuncExpr *call)
{
	FuncExpr *inner = one_level_down(call);
	FuncExpr *ours = inner;

	if (inner != NULL && own_function(inner->funcid) == OWN_NONE)
		ours = one_level_down(inner);
	if (ours == NULL || own_function(ours->funcid) != OWN_WITH_LAYOUT)
		return NULL;
	record_plan_function_dependency(root, call->funcid);
	record_plan_function_dependency(root, inner->funcid);
	root->glob->dependsOnRole = true;
	return ours;
}

Datum
snowflake_next_ids_alias_support(PG_FUNCTION_ARGS)
{
	const SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);

	if (!IsA(request, SupportRequestSimplify) || request->root == NULL ||
		request->root->glob == NULL)
		PG_RETURN_POINTER(NULL);
	PG_RETURN_POINTER(inlined(request->root, request->fcall));
}

/* In place, as the planner may.  Most queries have no expression that could hold such a call. */
static bool
inline_within(Node *node, PlannerInfo *root)
{
	Query *query = (Query *) node;
	FuncExpr *call = (FuncExpr *) node;

	if (node == NULL)
		return false;
	check_stack_depth();
	if (IsA(node, Query) && (query->hasTargetSRFs || query->hasSubLinks))
		return query_tree_walker(query, inline_within, root, 0);
	if (IsA(node, Query))
		return inline_within((Node *) query->cteList, root) ||
			   range_table_walker(query->rtable, inline_within, root, QTW_IGNORE_JOINALIASES);

	if (IsA(node, FuncExpr) && call->funcretset && call->funcresulttype == INT8OID &&
		call->funcid >= FirstNormalObjectId)
	{
		const FuncExpr *ours = inlined(root, call);

		if (ours != NULL)
			*call = *ours;
	}
	return expression_tree_walker(node, inline_within, root);
}

static PlannedStmt *
on_plan(Query *query, COMPAT_PLANNER_PARAMETERS)
{
	PlannerGlobal relied_on = {.type = T_PlannerGlobal};
	PlannedStmt *plan;

	(void) inline_within((Node *) query, &(PlannerInfo){.type = T_PlannerInfo, .glob = &relied_on});
	plan = (previous_planner != NULL ? previous_planner
									 : standard_planner)(query, COMPAT_PLANNER_ARGUMENTS);
	plan->invalItems = list_concat(plan->invalItems, relied_on.invalItems);
	plan->dependsOnRole |= relied_on.dependsOnRole;
	return plan;
}

void
set_inlining_init(void)
{
	previous_planner = planner_hook;
	planner_hook = on_plan;
}
