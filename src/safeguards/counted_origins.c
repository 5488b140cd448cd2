/*
 * counted_origins.c
 *		Which column of ids does a value in a statement come from?
 *
 * A bigint comes from a column that it is a copy of, and a timestamptz from the column whose time
 * it is.  Both are followed through subqueries, CTEs, min(), max(), window functions and choices
 * such as COALESCE.  A choice has the origin of its first value that has one, and a union that of
 * its first arm.
 */
#include "postgres.h"

#include "catalog/pg_statistic_ext.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "base/id_types.h"
#include "planner/time_in_tables.h"
#include "safeguards/column_layouts.h"
#include "safeguards/counted_origins.h"

/* "scope" is the query that the value is in, and then those around that one. */
static bool follow(List *scope, Node *value, Origin *found);

static bool
follow_output(List *scope, Query *query, AttrNumber column, Origin *found)
{
	const TargetEntry *output = get_tle_by_resno(
		query->commandType == CMD_SELECT ? query->targetList : query->returningList, column);

	return output != NULL && follow(lcons(query, list_copy(scope)), (Node *) output->expr, found);
}

static bool
follow_cte(List *scope, const RangeTblEntry *entry, AttrNumber column, Origin *found)
{
	ListCell *cell;

	scope = list_copy_tail(scope, (int) entry->ctelevelsup);
	if (scope == NIL || entry->self_reference)
		return false;
	foreach (cell, linitial_node(Query, scope)->cteList)
	{
		const CommonTableExpr *cte = lfirst(cell);

		if (strcmp(cte->ctename, entry->ctename) == 0)
			return follow_output(scope, (Query *) cte->ctequery, column, found);
	}
	return false;
}

/* Citus rejects a guard in a statement that it sends on.  A worker adds its own, for each shard. */
bool
is_managed_by_citus(Oid table)
{
	Oid tables = get_relname_relid("pg_dist_partition", PG_CATALOG_NAMESPACE);
	Oid index = get_relname_relid("pg_dist_partition_logical_relid_index", PG_CATALOG_NAMESPACE);
	CatalogScan scan;
	bool is_listed = false;

	if (!OidIsValid(index))
		return false;
	scan = catalog_scan(tables, index, get_attnum(tables, "logicalrelid"), table);
	while (catalog_next(&scan))
		is_listed = true;
	return is_listed;
}

static bool
is_column_of_ids(Oid table, const Var *value, Origin *found)
{
	const Layout *layout;

	if (value->vartype == TIMESTAMPTZOID)
		value = table_generated_time(table, false, value->varattno).id;
	if (value == NULL || (layout = column_layout(table, value->varattno)) == NULL)
		return false;
	*found = (Origin){table, value->varattno, *layout, is_managed_by_citus(table)};
	return true;
}

static bool
follow_column(List *scope, const Var *value, Origin *found)
{
	const RangeTblEntry *entry;
	List *aliased;

	scope = list_copy_tail(scope, (int) value->varlevelsup);
	if (scope == NIL || value->varattno <= 0)
		return false;
	entry = rt_fetch(value->varno, linitial_node(Query, scope)->rtable);
	if (entry->rtekind == RTE_RELATION)
		return is_column_of_ids(entry->relid, value, found);
	if (entry->rtekind == RTE_CTE)
		return follow_cte(scope, entry, value->varattno, found);
	if (entry->rtekind == RTE_SUBQUERY && entry->subquery != NULL)
		return follow_output(scope, entry->subquery, value->varattno, found);
	aliased = entry->rtekind == RTE_JOIN ? entry->joinaliasvars : compat_grouped_expressions(entry);
	return aliased != NIL && value->varattno <= list_length(aliased) &&
		   follow(scope, list_nth(aliased, value->varattno - 1), found);
}

static bool
is_min_or_max(const Aggref *call)
{
	return call->aggfnoid == F_MIN_INT8 || call->aggfnoid == F_MIN_TIMESTAMPTZ ||
		   call->aggfnoid == F_MAX_INT8 || call->aggfnoid == F_MAX_TIMESTAMPTZ;
}

/* The operands of which the result is one, for a bigint. */
static List *
choices_in(Node *value)
{
	List *choices = NIL;
	ListCell *cell;

	if (IsA(value, CoalesceExpr))
		return ((CoalesceExpr *) value)->args;
	if (IsA(value, MinMaxExpr))
		return ((MinMaxExpr *) value)->args;
	if (IsA(value, WindowFunc) && ((WindowFunc *) value)->winfnoid != F_COUNT_ANY)
		return ((WindowFunc *) value)->args;
	if (!IsA(value, CaseExpr))
		return NIL;
	foreach (cell, ((CaseExpr *) value)->args)
		choices = lappend(choices, lfirst_node(CaseWhen, cell)->result);
	return lappend(choices, ((CaseExpr *) value)->defresult);
}

static bool
follow(List *scope, Node *value, Origin *found)
{
	ListCell *cell;

	check_stack_depth();
	if (value == NULL)
		return false;
	if (IsA(value, Var))
		return follow_column(scope, (Var *) value, found);
	if (IsA(value, RelabelType))
		return follow(scope, (Node *) ((RelabelType *) value)->arg, found);
	if (IsA(value, PlaceHolderVar))
		return follow(scope, (Node *) ((PlaceHolderVar *) value)->phexpr, found);
	if (IsA(value, Aggref) && is_min_or_max((Aggref *) value))
		return follow(scope, (Node *) linitial_node(TargetEntry, ((Aggref *) value)->args)->expr,
					  found);
	foreach (cell, choices_in(value))
		if (is_id_type(exprType(lfirst(cell))) && follow(scope, lfirst(cell), found))
			return true;
	return IsA(value, FuncExpr) && exprType(value) == TIMESTAMPTZOID &&
		   follow(scope, (Node *) stored_time_of_id(value).id, found);
}

/* By now, a column of an outer query has become a parameter, of which that query has a list. */
static bool
follow_parameter(const PlannerInfo *root, const Param *value, Origin *found)
{
	ListCell *cell;

	while (value->paramkind == PARAM_EXEC && (root = root->parent_root) != NULL)
		foreach (cell, root->plan_params)
			if (lfirst_node(PlannerParamItem, cell)->paramId == value->paramid)
				return origin_find(root, lfirst_node(PlannerParamItem, cell)->item, found);
	return false;
}

/* For any node of an expression, including those that have no type. */
bool
origin_may_be_time(Node *node)
{
	return (IsA(node, Var) || IsA(node, PlaceHolderVar) || IsA(node, Aggref) ||
			IsA(node, FuncExpr) || IsA(node, Param) || IsA(node, SubPlan)) &&
		   exprType(node) == TIMESTAMPTZOID;
}

/* For a bigint or timestamptz in a level that the planner has simplified. */
bool
origin_find(const PlannerInfo *root, Node *value, Origin *found)
{
	List *scope = NIL;
	ListCell *cell;

	check_stack_depth();
	if (IsA(value, RelabelType))
		value = (Node *) ((RelabelType *) value)->arg;
	foreach (cell, choices_in(value))
		if (is_id_type(exprType(lfirst(cell))) && origin_find(root, lfirst(cell), found))
			return true;
	if (IsA(value, Param))
		return follow_parameter(root, (Param *) value, found);
	if (IsA(value, SubPlan) && ((SubPlan *) value)->subLinkType == EXPR_SUBLINK)
	{
		root = list_nth(root->glob->subroots, ((SubPlan *) value)->plan_id - 1);
		value = (Node *) linitial_node(TargetEntry, root->parse->targetList)->expr;
	}
	for (; root != NULL; root = root->parent_root)
		scope = lappend(scope, root->parse);
	return follow(scope, value, found);
}

/* Adopting leaves this on a Citus table that has old serial values. */
bool
origin_has_time_statistics(const Origin *origin)
{
	CatalogScan scan = catalog_scan(StatisticExtRelationId, StatisticExtRelidIndexId,
									Anum_pg_statistic_ext_stxrelid, origin->table);
	bool has_them = false;
	ListCell *cell;

	while (catalog_next(&scan))
		foreach (cell, (List *) stored_tree_in(&scan, Anum_pg_statistic_ext_stxexprs))
		{
			const Var *id = stored_time_of_id(lfirst(cell)).id;

			has_them |= id != NULL && id->varattno == origin->column;
		}
	return has_them;
}
