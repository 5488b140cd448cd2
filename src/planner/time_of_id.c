/*
 * time_of_id.c
 *		Is an expression the time of an id in one of a query's relations?
 *
 * It is if it calls get_ts() on a column with a constant layout, or is a stored column that is
 * generated so.  A column of a UNION ALL is, if it is in every arm, with one layout and with an
 * id that the union puts out in one column.  A yes promises that in every row the expression
 * equals get_ts(id, layout), and so is NULL exactly when the id is.  All else rests on that.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"

#include "base/compat.h"
#include "planner/time_of_id.h"

static TimeOfId column_source(const TimeSearch *search, const Var *time);

static Var *
as_column(Node *node)
{
	if (node != NULL && IsA(node, RelabelType))
		node = (Node *) ((RelabelType *) node)->arg;
	return node != NULL && IsA(node, Var) && ((Var *) node)->varlevelsup == 0 ? (Var *) node : NULL;
}

/* TimescaleDB clears "inh", leaves a name that no table has, and adds the children itself. */
static bool
has_children(const RangeTblEntry *entry)
{
	return entry->inh || entry->ctename != NULL;
}

/*
 * What an arm puts out in each column of the union, seen from inside the query that the arm
 * still is, as one with a WHERE clause or a LIMIT is.  The union's columns are not that query's:
 * they may be constants, or computed from its columns, or in another order.  Only a column that
 * is passed on as it is can be followed, and the others are NULL in the list.
 */
static List *
outputs_within(const AppendRelInfo *arm, const Query *query)
{
	List *outputs = NIL;
	ListCell *cell;

	foreach (cell, arm->translated_vars)
	{
		const Var *passed = as_column(lfirst(cell));
		const TargetEntry *target = NULL;

		if (passed != NULL && (Index) passed->varno == arm->child_relid)
			target = get_tle_by_resno(query->targetList, passed->varattno);
		outputs = lappend(outputs, target != NULL ? target->expr : NULL);
	}
	return outputs;
}

/* The same time, of the union's column in which the arm puts out the id. */
static TimeOfId
as_union_column(const AppendRelInfo *arm, const List *outputs, TimeOfId source)
{
	ListCell *cell;

	if (source.id == NULL)
		return source;
	foreach (cell, outputs)
	{
		int index = foreach_current_index(cell);

		if (!equal(as_column(lfirst(cell)), source.id))
			continue;
		source.id = makeVar((int) arm->parent_relid, (AttrNumber) (index + 1),
							exprType(list_nth(arm->translated_vars, index)), -1, InvalidOid, 0);
		return source;
	}
	return (TimeOfId){0};
}

/* A rewrite must not excuse the query from its right to a function that it calls. */
static bool
may_call(const TimeSearch *search, const FuncExpr *call)
{
	/* A prepared statement is then planned again for another role. */
	search->root->glob->dependsOnRole = true;
	return compat_may_execute(call->funcid, GetUserId());
}

/* Unlike a generated column, an arm makes its call for the query. */
static TimeOfId
computed_in_arm(const TimeSearch *search, Node *expression)
{
	TimeOfId source = exact_time_of_id(expression);

	return source.id != NULL && may_call(search, (FuncExpr *) expression) ? source : (TimeOfId){0};
}

static TimeOfId
arm_source(const TimeSearch *search, const AppendRelInfo *arm, AttrNumber column)
{
	const RangeTblEntry *entry = planner_rt_fetch(arm->child_relid, search->root);
	List *outputs = arm->translated_vars;
	Node *time;
	const Var *passed;

	if (column < 1 || column > list_length(outputs))
		return (TimeOfId){0};
	time = list_nth(outputs, column - 1);
	passed = as_column(time);
	if (passed == NULL)
		return as_union_column(arm, outputs, computed_in_arm(search, time));
	if ((Index) passed->varno != arm->child_relid)
		return (TimeOfId){0};
	if (entry->rtekind != RTE_SUBQUERY || entry->inh)
		return as_union_column(arm, outputs, column_source(search, passed));

	/* Grouping sets could make just one of the two NULL. */
	if (entry->subquery->groupingSets != NIL)
		return (TimeOfId){0};
	outputs = outputs_within(arm, entry->subquery);
	return as_union_column(arm, outputs, computed_in_arm(search, list_nth(outputs, column - 1)));
}

static TimeOfId
union_source(const TimeSearch *search, Index relid, AttrNumber column)
{
	TimeOfId common = {0};
	ListCell *cell;

	foreach (cell, search->root->append_rel_list)
	{
		const AppendRelInfo *arm = lfirst_node(AppendRelInfo, cell);
		TimeOfId source;

		if (arm->parent_relid != relid)
			continue;
		source = arm_source(search, arm, column);
		if (source.id == NULL || (common.id != NULL && !(equal(source.id, common.id) &&
														 equal(source.layout, common.layout))))
			return (TimeOfId){0};
		common = source;
	}
	return common;
}

static TimeOfId
column_source(const TimeSearch *search, const Var *time)
{
	const RangeTblEntry *entry = planner_rt_fetch(time->varno, search->root);
	TimeOfId source = {0};
	Var *id;

	check_stack_depth();
	if (entry->rtekind == RTE_RELATION)
		source = table_generated_time(entry->relid, has_children(entry), time->varattno);
	else if (entry->rtekind == RTE_SUBQUERY && entry->inh)
		source = union_source(search, time->varno, time->varattno);
	if (source.id == NULL)
		return source;
	if (entry->rtekind == RTE_RELATION && has_children(entry))
		search->notes->parents_relied_on =
			list_append_unique_oid(search->notes->parents_relied_on, entry->relid);

	/* A copy of the time's Var keeps the outer joins that can make it NULL. */
	id = copyObject((Var *) time);
	id->varnosyn = id->varno;
	id->varattnosyn = id->varattno = source.id->varattno;
	id->vartype = source.id->vartype;
	id->vartypmod = -1;
	return (TimeOfId){id, source.layout};
}

/*
 * Under grouping sets, each column of a view is in a placeholder.  We may look inside one that no
 * outer join can make NULL by itself.
 */
Node *
time_of_id_unwrap(const TimeSearch *search, Node *expression)
{
	const PlaceHolderVar *placeholder = (PlaceHolderVar *) expression;

	if (search->root->parse->groupingSets == NIL)
		return expression;
	if (IsA(expression, RelabelType))
	{
		RelabelType *cast = copyObject((RelabelType *) expression);

		cast->arg = (Expr *) time_of_id_unwrap(search, (Node *) cast->arg);
		return (Node *) cast;
	}
	if (!IsA(expression, PlaceHolderVar) || placeholder->phlevelsup != 0 ||
		compat_is_nulled(placeholder) || !bms_is_member((int) search->relid, placeholder->phrels))
		return expression;
	return time_of_id_unwrap(search, (Node *) placeholder->phexpr);
}

static TimeOfId
call_source(TimeSearch *search, const FuncExpr *call)
{
	Var *id;

	if (list_length(call->args) != 2 ||
		(call->funcid != search->get_ts &&
		 (own_function(call->funcid) != OWN_GET_TS || !may_call(search, call))))
		return (TimeOfId){0};
	search->get_ts = call->funcid;
	id = as_column(time_of_id_unwrap(search, linitial(call->args)));
	if (id == NULL || (Index) id->varno != search->relid || !is_constant(lsecond(call->args)))
		return (TimeOfId){0};
	return (TimeOfId){id, lsecond(call->args)};
}

/* The expression has been simplified, so wrappers are inlined and the layout is given. */
bool
time_of_id_find(TimeSearch *search, Node *expression, TimeOfId *found)
{
	const Var *column = as_column(expression);

	*found = (TimeOfId){0};
	if (IsA(expression, FuncExpr))
		*found = call_source(search, (FuncExpr *) expression);
	else if (column != NULL && column->vartype == TIMESTAMPTZOID &&
			 (Index) column->varno == search->relid)
	{
		if (!equal(column, search->column))
			search->column_source = column_source(search, column);
		search->column = column;
		*found = search->column_source;
	}
	return found->id != NULL;
}

/* Is the expression the very id that this is the time of? */
bool
time_of_id_is_of(const TimeOfId *time, Node *expression)
{
	return equal(as_column(expression), time->id);
}

/* A copy of the id as an operand for the operators of bigint.  The column may be of a domain. */
Expr *
time_of_id_bigint(const TimeOfId *time)
{
	Expr *id = (Expr *) copyObject(time->id);

	if (time->id->vartype == INT8OID)
		return id;
	return (Expr *) makeRelabelType(id, INT8OID, -1, InvalidOid, COERCE_IMPLICIT_CAST);
}

/* Of the table, or of all arms.  One that is still a query could have a DEFAULT partition. */
uint32
relation_traits(PlannerInfo *root, Index relid)
{
	const RangeTblEntry *entry = planner_rt_fetch(relid, root);
	uint32 traits = 0;
	ListCell *cell;

	check_stack_depth();
	if (entry->rtekind == RTE_RELATION)
		return table_traits(entry->relid, has_children(entry));
	if (!entry->inh)
		return TABLE_HAS_DEFAULT;

	foreach (cell, root->append_rel_list)
		if (lfirst_node(AppendRelInfo, cell)->parent_relid == relid)
			traits |= relation_traits(root, lfirst_node(AppendRelInfo, cell)->child_relid);
	return traits;
}
