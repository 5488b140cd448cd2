/*
 * gate.c
 *		Does the query that is being planned involve our functions?
 *
 * It does if it calls get_ts() or get_shard(), or reads a generated time, where that could
 * matter: in a condition, a policy, the columns of a UNION ALL, or what it sorts.  By the time the
 * planner meets a table, views are expanded and SQL functions inlined, so one walk tells.
 *
 * The walk changes nothing, and follows no column anywhere.  Only a yes is remembered.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

#include "base/settings.h"
#include "planner/gate.h"
#include "planner/table_facts.h"

static dlist_head own_queries = DLIST_STATIC_INIT(own_queries);

static bool
is_generated_time(const PlannerInfo *root, const Var *column)
{
	const RangeTblEntry *entry;

	if (column->vartype != TIMESTAMPTZOID || column->varlevelsup != 0 ||
		(Index) column->varno >= (Index) root->simple_rel_array_size)
		return false;
	entry = root->simple_rte_array[column->varno];
	return entry != NULL && entry->rtekind == RTE_RELATION &&
		   table_generates_time(entry->relid, column->varattno);
}

static bool
involves_us(Node *node, PlannerInfo *root)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return is_generated_time(root, (Var *) node);
	if (IsA(node, FuncExpr))
	{
		OwnFunction function = own_function(((FuncExpr *) node)->funcid);

		if (function == OWN_GET_TS || function == OWN_GET_SHARD)
			return true;
	}
	return expression_tree_walker(node, involves_us, root);
}

/* Of one level of the query.  A subquery that was not pulled up is examined when it is planned. */
static bool
level_involves_us(PlannerInfo *root)
{
	ListCell *cell;

	foreach (cell, root->parse->rtable)
		if (involves_us((Node *) lfirst_node(RangeTblEntry, cell)->securityQuals, root))
			return true;
	return involves_us((Node *) root->parse->jointree, root) ||
		   involves_us((Node *) root->append_rel_list, root) ||
		   (root->parse->sortClause != NIL && involves_us((Node *) root->processed_tlist, root));
}

/* A level may have thousands of partitions and arms, and they can add nothing to its first table.
 */
static bool
was_examined(const PlannerInfo *root, const RelOptInfo *table)
{
	if (table->reloptkind == RELOPT_BASEREL)
		return false; /* this one may have loaded the library */
	for (Index relid = table->relid - 1; relid > 0; relid--)
		if (root->simple_rel_array[relid] != NULL &&
			root->simple_rel_array[relid]->rtekind == RTE_RELATION)
			return true;
	return false;
}

static void
forget(void *query)
{
	dlist_delete(&((OwnQuery *) query)->link);
}

/* For each table that the planner meets. */
void
gate_examine(PlannerInfo *root, const RelOptInfo *table)
{
	MemoryContext memory;
	OwnQuery *query;

	if (!settings.enable_time_rewrite || gate_own_query(root) != NULL ||
		was_examined(root, table) || !level_involves_us(root))
		return;

	elog(DEBUG1, "snowflake takes part in planning this query");
	memory = GetMemoryChunkContext(root->glob);
	query = MemoryContextAlloc(memory, sizeof(OwnQuery));
	*query = (OwnQuery){.planning = root->glob, .on_reset = {.func = forget, .arg = query}};
	MemoryContextRegisterResetCallback(memory, &query->on_reset);
	dlist_push_head(&own_queries, &query->link);
}

/* NULL, unless the query has been found to involve us. */
OwnQuery *
gate_own_query(const PlannerInfo *root)
{
	dlist_iter each;

	dlist_foreach(each, &own_queries)
	{
		OwnQuery *query = dlist_container(OwnQuery, link, each.cur);

		if (query->planning == root->glob)
			return query;
	}
	return NULL;
}
