/*
 * time_rewrite.c
 *		Where the time rewrite meets the planner.
 *
 * Without preload, planner_hook would miss a connection's first query.  But the
 * planner calls get_ts()'s support function, which loads the library, before it
 * calls get_relation_info_hook.  At that point a table's quals are simplified and
 * still sit in the join tree, so they can be rewritten before they are given
 * security levels, used for pruning, or estimated.
 */
#include "postgres.h"

#include "catalog/pg_am.h"
#include "executor/spi.h"
#include "optimizer/plancat.h"

#include "base/compat.h"
#include "base/settings.h"
#include "planner/time_quals.h"
#include "planner/time_rewrite.h"
#include "planner/time_usage.h"

static get_relation_info_hook_type previous_hook;
static bool hook_was_called;

/* Does a table behind this entry, or behind any arm if it is a UNION ALL, use get_ts()? */
static bool
entry_uses_get_ts(PlannerInfo *root, Index relid)
{
	const RangeTblEntry *entry = root->simple_rte_array[relid];
	ListCell *cell;

	if (entry->rtekind == RTE_RELATION)
		return table_uses_get_ts(entry->relid, entry->inh);

	foreach (cell, root->append_rel_list)
	{
		const AppendRelInfo *arm = lfirst_node(AppendRelInfo, cell);

		if (arm->parent_relid == relid && entry_uses_get_ts(root, arm->child_relid))
			return true;
	}
	return false;
}

static void
rewrite_join_tree(TimeRewrite *rewrite, Node *node)
{
	Node **quals;
	ListCell *cell;

	check_stack_depth();
	if (node == NULL)
		return; /* CLUSTER and CREATE INDEX plan without a join tree */
	if (IsA(node, FromExpr))
	{
		quals = &((FromExpr *) node)->quals;
		foreach (cell, ((FromExpr *) node)->fromlist)
			rewrite_join_tree(rewrite, lfirst(cell));
	}
	else if (IsA(node, JoinExpr))
	{
		quals = &((JoinExpr *) node)->quals;
		rewrite_join_tree(rewrite, ((JoinExpr *) node)->larg);
		rewrite_join_tree(rewrite, ((JoinExpr *) node)->rarg);
	}
	else
		return;

	if (*quals != NULL && IsA(*quals, List) && time_quals_prepare(rewrite, (List *) *quals))
	{
		rewrite->keep_both = entry_uses_get_ts(rewrite->root, rewrite->relid);
		*quals = (Node *) time_quals_rewrite(rewrite, (List *) *quals);
	}
}

/* Is this the first arm of the UNION ALL that is a table, and so reaches the hook? */
static bool
is_first_table_arm(PlannerInfo *root, const AppendRelInfo *wanted)
{
	ListCell *cell;

	foreach (cell, root->append_rel_list)
	{
		const AppendRelInfo *arm = lfirst_node(AppendRelInfo, cell);

		if (arm->parent_relid == wanted->parent_relid &&
			root->simple_rte_array[arm->child_relid]->rtekind == RTE_RELATION)
			return arm == wanted;
	}
	return false;
}

/*
 * A UNION ALL is no table, so the hook first hears of it through an arm.  By then
 * its quals have left the join tree, but the arms have yet to copy them.
 */
static void
rewrite_union(TimeRewrite *rewrite, RelOptInfo *parent)
{
	List *siblings = extract_actual_clauses(parent->baserestrictinfo, false);
	List *result = NIL;
	ListCell *cell;

	if (!time_quals_prepare(rewrite, siblings))
		return;
	rewrite->keep_both = entry_uses_get_ts(rewrite->root, rewrite->relid);

	foreach (cell, parent->baserestrictinfo)
	{
		RestrictInfo *original = lfirst_node(RestrictInfo, cell);
		ListCell *qual;

		foreach (qual, time_qual_rewrite(rewrite, original->clause, siblings))
			result = lappend(result,
							 lfirst(qual) == original->clause
								 ? original
								 : compat_restriction_like(rewrite->root, lfirst(qual), original));
	}
	parent->baserestrictinfo = result;
}

/*
 * The expressions that lead a whole btree index.  Such an index serves a comparison
 * as it stands and has its own statistics, which a second, equivalent qual would
 * only spoil.
 */
static List *
indexed_expressions(const RelOptInfo *rel)
{
	List *expressions = NIL;
	ListCell *cell;

	foreach (cell, rel->indexlist)
	{
		const IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);

		if (index->relam == BTREE_AM_OID && index->indexkeys[0] == 0 && index->indpred == NIL)
			expressions = lappend(expressions, linitial(index->indexprs));
	}
	return expressions;
}

static void
on_relation_info(PlannerInfo *root, Oid table, bool inhparent, RelOptInfo *rel)
{
	TimeRewrite rewrite = {.root = root, .relid = rel->relid};
	const AppendRelInfo *arm;

	hook_was_called = true;
	if (previous_hook != NULL)
		previous_hook(root, table, inhparent, rel);
	if (!settings.enable_time_rewrite)
		return;

	if (rel->reloptkind == RELOPT_BASEREL)
	{
		rewrite.indexed = inhparent ? NIL : indexed_expressions(rel);
		rewrite_join_tree(&rewrite, (Node *) root->parse->jointree);
		return;
	}

	/* A partition inherits quals that were rewritten for its parent. */
	arm = root->append_rel_array[rel->relid];
	if (root->simple_rte_array[arm->parent_relid]->rtekind == RTE_SUBQUERY &&
		is_first_table_arm(root, arm))
	{
		rewrite.relid = arm->parent_relid;
		rewrite_union(&rewrite, root->simple_rel_array[arm->parent_relid]);
	}
}

/*
 * Until this process plans a call of get_ts(), the hook has nothing to look for.  And if
 * it were set at preload, Citus would replace it without ever calling it.
 */
void
time_rewrite_wake(void)
{
	static bool awake;

	if (awake)
		return;
	awake = true;
	time_usage_init();
	previous_hook = get_relation_info_hook;
	get_relation_info_hook = on_relation_info;
}

/* A library that is loaded later may take the hook and not pass calls on.  Only a query tells. */
bool
time_rewrite_is_hooked(void)
{
	time_rewrite_wake();
	hook_was_called = false;
	SPI_connect();
	SPI_execute("SELECT FROM pg_catalog.pg_am", true, 1);
	SPI_finish();
	return hook_was_called;
}
