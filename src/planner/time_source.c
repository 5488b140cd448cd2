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
#include "planner/gate.h"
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
static TimeColumn
as_union_column(const AppendRelInfo *arm, const List *outputs, TimeColumn source)
{
	ListCell *cell;

	if (source.id == NULL)
		return source;
	foreach (cell, outputs)
	{
		int index = foreach_current_index(cell);

		if (equal(as_column(lfirst(cell)), source.id))
			return (TimeColumn){makeVar((int) arm->parent_relid, (AttrNumber) (index + 1),
										exprType(list_nth(arm->translated_vars, index)), -1,
										InvalidOid, 0),
								source.layout};
	}
	return (TimeColumn){0};
}

static TimeColumn
arm_source(PlannerInfo *root, const AppendRelInfo *arm, AttrNumber column)
{
	const RangeTblEntry *entry = planner_rt_fetch(arm->child_relid, root);
	List *outputs = arm->translated_vars;
	Node *time;
	const Var *passed;

	if (column < 1 || column > list_length(outputs))
		return (TimeColumn){0};
	time = list_nth(outputs, column - 1);
	passed = as_column(time);
	if (passed == NULL)
		return as_union_column(arm, outputs, exact_time_column(time));
	if ((Index) passed->varno != arm->child_relid)
		return (TimeColumn){0};
	if (entry->rtekind != RTE_SUBQUERY || entry->inh)
		return as_union_column(arm, outputs, column_source(root, passed));

	/* Grouping sets could make just one of the two NULL. */
	if (entry->subquery->groupingSets != NIL)
		return (TimeColumn){0};
	outputs = outputs_within(arm, entry->subquery);
	return as_union_column(arm, outputs, exact_time_column(list_nth(outputs, column - 1)));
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
	OwnQuery *query = gate_own_query(root);
	TimeColumn source = {0};
	Var *id;

	check_stack_depth();
	if (entry->rtekind == RTE_RELATION)
		source = table_time_column(entry->relid, has_children(entry), time->varattno);
	else if (entry->rtekind == RTE_SUBQUERY && entry->inh)
		source = union_source(root, time->varno, time->varattno);
	if (source.id == NULL)
		return source;
	if (entry->rtekind == RTE_RELATION && has_children(entry))
		query->generating_alike = list_append_unique_oid(query->generating_alike, entry->relid);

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

	if (list_length(call->args) != 2 ||
		(call->funcid != search->get_ts && own_function(call->funcid) != OWN_GET_TS))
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
	return IsA(expression, Var) && column->varlevelsup == 0 && column->vartype == TIMESTAMPTZOID &&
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

	check_stack_depth();
	if (entry->rtekind == RTE_RELATION)
		return table_facts(entry->relid, has_children(entry));
	if (!entry->inh)
		return TABLE_HAS_DEFAULT;

	foreach (cell, root->append_rel_list)
		if (lfirst_node(AppendRelInfo, cell)->parent_relid == relid)
			facts |= relation_facts(root, lfirst_node(AppendRelInfo, cell)->child_relid);
	return facts;
}
