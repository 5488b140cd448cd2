/*
 * time_source.c
 *		Is an expression the time of an id in one of a query's relations?
 *
 * It is if it calls get_ts() on a column, or is a stored column that is generated so.  A column
 * of a UNION ALL is, if it is in every arm, with one layout and an id that the union puts out.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"

#include "base/compat.h"
#include "planner/known.h"
#include "planner/table_facts.h"
#include "planner/time_source.h"

typedef struct SeenColumn
{
	const Var *time;
	TimeColumn source;
} SeenColumn;

static TimeColumn column_source(PlannerInfo *root, const Var *time);

static Var *
as_column(Node *node)
{
	if (IsA(node, RelabelType))
		node = (Node *) ((RelabelType *) node)->arg;
	return IsA(node, Var) && ((Var *) node)->varlevelsup == 0 ? (Var *) node : NULL;
}

/* TimescaleDB clears "inh", leaves a name that no table has, and adds the children itself. */
static bool
has_children(const RangeTblEntry *entry)
{
	return entry->inh || entry->ctename != NULL;
}

/* What an arm puts out in a column.  One with a WHERE clause is still a query of its own. */
static Node *
arm_output(PlannerInfo *root, const AppendRelInfo *arm, AttrNumber column)
{
	const RangeTblEntry *entry = planner_rt_fetch(arm->child_relid, root);

	if (entry->rtekind == RTE_SUBQUERY && !entry->inh)
		return (Node *) get_tle_by_resno(entry->subquery->targetList, column)->expr;
	return list_nth(arm->translated_vars, column - 1);
}

/* With the id as a column of the union. */
static TimeColumn
arm_source(PlannerInfo *root, const AppendRelInfo *arm, AttrNumber column)
{
	const Query *query = planner_rt_fetch(arm->child_relid, root)->subquery;
	Node *time = arm_output(root, arm, column);
	TimeColumn source = known_time_column(time);

	if (query != NULL && query->groupingSets != NIL)
		return (TimeColumn){0}; /* they could make just one of the two NULL */
	if (IsA(time, Var) && time == list_nth(arm->translated_vars, column - 1))
		source = column_source(root, (Var *) time);

	for (int i = 1; source.id != NULL && i <= list_length(arm->translated_vars); i++)
	{
		Node *output = arm_output(root, arm, (AttrNumber) i);

		if (equal(as_column(output), source.id))
			return (TimeColumn){makeVar((int) arm->parent_relid, (AttrNumber) i, exprType(output),
										-1, InvalidOid, 0),
								source.layout};
	}
	return (TimeColumn){0};
}

static TimeColumn
union_source(PlannerInfo *root, Index relid, AttrNumber column)
{
	TimeColumn common = {0};
	ListCell *cell;

	foreach (cell, root->append_rel_list)
	{
		const AppendRelInfo *arm = lfirst_node(AppendRelInfo, cell);
		TimeColumn source;

		if (arm->parent_relid != relid)
			continue;
		source = arm_source(root, arm, column);
		if (source.id == NULL || (common.id != NULL && !(equal(source.id, common.id) &&
														 equal(source.layout, common.layout))))
			return (TimeColumn){0};
		common = source;
	}
	return common;
}

static TimeColumn
column_source(PlannerInfo *root, const Var *time)
{
	const RangeTblEntry *entry = planner_rt_fetch(time->varno, root);
	TimeColumn source = {0};
	Var *id;

	check_stack_depth();
	if (entry->rtekind == RTE_RELATION)
		source = table_time_column(entry->relid, has_children(entry), time->varattno);
	else if (entry->rtekind == RTE_SUBQUERY && entry->inh)
		source = union_source(root, time->varno, time->varattno);
	if (source.id == NULL)
		return source;

	/* A copy keeps the outer joins that can make it NULL. */
	id = copyObject((Var *) time);
	id->varnosyn = id->varno;
	id->varattnosyn = id->varattno = source.id->varattno;
	id->vartype = source.id->vartype;
	id->vartypmod = -1;
	return (TimeColumn){id, source.layout};
}

static TimeColumn
remembered_source(IdTimeSearch *search, const Var *time)
{
	SeenColumn *seen;
	ListCell *cell;

	foreach (cell, search->columns)
		if (equal(((SeenColumn *) lfirst(cell))->time, time))
			return ((SeenColumn *) lfirst(cell))->source;

	seen = palloc(sizeof(SeenColumn));
	*seen = (SeenColumn){time, column_source(search->root, time)};
	search->columns = lappend(search->columns, seen);
	return seen->source;
}

static bool
column_id_time(IdTimeSearch *search, const Var *time, IdTime *id_time)
{
	TimeColumn source = remembered_source(search, time);

	*id_time = (IdTime){(Expr *) source.id, source.layout, InvalidOid};
	if (source.id != NULL && source.id->vartype != INT8OID)
		id_time->id =
			(Expr *) makeRelabelType(id_time->id, INT8OID, -1, InvalidOid, COERCE_IMPLICIT_CAST);
	return source.id != NULL;
}

/* Under grouping sets, each column of a view is in a placeholder.  If that is NULL, so is the id.
 */
Node *
id_time_unwrap(const IdTimeSearch *search, Node *expression)
{
	const PlaceHolderVar *placeholder = (PlaceHolderVar *) expression;

	if (search->root->parse->groupingSets == NIL)
		return expression;
	if (IsA(expression, RelabelType))
	{
		RelabelType *cast = copyObject((RelabelType *) expression);

		cast->arg = (Expr *) id_time_unwrap(search, (Node *) cast->arg);
		return (Node *) cast;
	}
	if (!IsA(expression, PlaceHolderVar) || placeholder->phlevelsup != 0 ||
		compat_is_nulled(placeholder) || !bms_is_member((int) search->relid, placeholder->phrels))
		return expression;
	return id_time_unwrap(search, (Node *) placeholder->phexpr);
}

static bool
call_id_time(IdTimeSearch *search, const FuncExpr *call, IdTime *id_time)
{
	Var *id;

	if (call->funcid != search->get_ts &&
		(OidIsValid(search->get_ts) || own_function(call->funcid) != OWN_GET_TS))
		return false;
	search->get_ts = call->funcid;
	*id_time = (IdTime){(Expr *) id_time_unwrap(search, linitial(call->args)), lsecond(call->args),
						call->funcid};
	id = as_column((Node *) id_time->id);
	return id != NULL && (Index) id->varno == search->relid && IsA(id_time->layout, Const) &&
		   !id_time->layout->constisnull;
}

/* The expression has been simplified, so wrappers are inlined and the layout is given. */
bool
id_time_find(IdTimeSearch *search, Node *expression, IdTime *id_time)
{
	const Var *column = (Var *) expression;

	if (IsA(expression, FuncExpr))
		return call_id_time(search, (FuncExpr *) expression, id_time);
	return IsA(expression, Var) && column->vartype == TIMESTAMPTZOID &&
		   (Index) column->varno == search->relid && column_id_time(search, column, id_time);
}

/* A rewrite must not excuse the query from its right to call get_ts(). */
bool
id_time_may_be_replaced(PlannerInfo *root, const IdTime *id_time)
{
	/* A prepared statement is then planned again for another role. */
	root->glob->dependsOnRole = true;
	return !OidIsValid(id_time->get_ts) || compat_may_execute(id_time->get_ts, GetUserId());
}

/* Of the table, or of all arms.  One that is still a query could have a DEFAULT partition. */
uint32
relation_facts(PlannerInfo *root, Index relid)
{
	const RangeTblEntry *entry = planner_rt_fetch(relid, root);
	uint32 facts = 0;
	ListCell *cell;

	if (entry->rtekind == RTE_RELATION)
		return table_facts(entry->relid, has_children(entry));
	if (!entry->inh)
		return TABLE_HAS_DEFAULT;

	foreach (cell, root->append_rel_list)
		if (lfirst_node(AppendRelInfo, cell)->parent_relid == relid)
			facts |= relation_facts(root, lfirst_node(AppendRelInfo, cell)->child_relid);
	return facts;
}
