/*
 * hooks.c
 *		Where the planner calls us.
 *
 * The hooks see every query.  Each passes the call on, and does nothing more unless the gate has
 * found that the query involves us.  All the rest of our planning is reached from here.
 *
 * Without preload, planner_hook would miss a connection's first query.  But the planner
 * calls get_ts()'s support function, or looks up a partition key's hash function, before
 * it reaches any of the hooks below.  Either loads the library.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "miscadmin.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "parser/analyze.h"

#include "base/compat.h"
#include "planner/gate.h"
#include "planner/hooks.h"
#include "planner/shard_prune.h"
#include "planner/table_facts.h"
#include "planner/time_estimate.h"
#include "planner/time_order.h"
#include "planner/time_range.h"
#include "planner/time_rewrite.h"

static post_parse_analyze_hook_type previous_parse_hook;
static CompatRelationHook previous_relation_hook;
static set_rel_pathlist_hook_type previous_paths_hook;
static set_join_pathlist_hook_type previous_join_hook;
static create_upper_paths_hook_type previous_upper_hook;

static bool hooks_are_set;
static bool hook_was_called;

/* Is this the first arm of the UNION ALL that is a table, and so reaches the hook? */
static bool
is_first_table_arm(PlannerInfo *root, const RelOptInfo *parent, const RelOptInfo *child)
{
	ListCell *cell;

	foreach (cell, root->append_rel_list)
	{
		const AppendRelInfo *arm = lfirst_node(AppendRelInfo, cell);

		if (arm->parent_relid == parent->relid &&
			root->simple_rte_array[arm->child_relid]->rtekind == RTE_RELATION)
			return arm->child_relid == child->relid;
	}
	return false;
}

/* A UNION ALL is no table, so the hook first hears of it through an arm. */
static void
on_child(PlannerInfo *root, RelOptInfo *child)
{
	RelOptInfo *parent = compat_parent_rel(root, child);

	if (parent == NULL)
		return;
	if (parent->rtekind == RTE_SUBQUERY)
	{
		if (!is_first_table_arm(root, parent, child))
			return;
		time_rewrite_union(root, parent);
	}
	if (parent->reloptkind == RELOPT_BASEREL)
		time_order_for_children(root, parent);
	if (parent->part_scheme != NULL && !root->simple_rte_array[child->relid]->inh)
		range_forget_pruning(parent);
	shard_prune(root, parent, child);
}

static void
on_relation_info(PlannerInfo *root, COMPAT_RELATION_PARAMETERS(rel))
{
	hook_was_called = true;
	if (previous_relation_hook != NULL)
		previous_relation_hook(root, COMPAT_RELATION_ARGUMENTS(rel));
	if (rel->rtekind != RTE_RELATION)
		return;
	gate_examine(root, rel);
	if (gate_own_query(root) == NULL)
		return;

	if (rel->reloptkind == RELOPT_BASEREL)
		time_rewrite_table(root, rel);
	else
		on_child(root, rel);
}

static void
on_relation_paths(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *entry)
{
	if (previous_paths_hook != NULL)
		previous_paths_hook(root, rel, relid, entry);
	if (gate_own_query(root) == NULL || IS_DUMMY_REL(rel))
		return;

	time_estimate_correct(root, rel);
	time_order_for_table(root, rel);
}

static void
on_join_paths(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner,
			  JoinType type, JoinPathExtraData *extra)
{
	if (previous_join_hook != NULL)
		previous_join_hook(root, join, outer, inner, type, extra);
	if (gate_own_query(root) == NULL)
		return;

	time_order_for_join(root, join);
}

static void
on_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
			   void *extra)
{
	const OwnQuery *query = gate_own_query(root);

	/* We go first, as another hook may free the input's paths. */
	if (query != NULL && stage == UPPERREL_ORDERED)
		time_order_finish(root, input, output);
	if (query != NULL && stage == UPPERREL_FINAL && root->parent_root == NULL)
		table_depend_on_children(root->glob, query->generating_alike);
	if (previous_upper_hook != NULL)
		previous_upper_hook(root, stage, input, output, extra);
}

static void
set_hooks(void)
{
	hooks_are_set = true;
	previous_relation_hook = compat_relation_hook;
	compat_relation_hook = on_relation_info;
	previous_paths_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = on_relation_paths;
	previous_join_hook = set_join_pathlist_hook;
	set_join_pathlist_hook = on_join_paths;
	previous_upper_hook = create_upper_paths_hook;
	create_upper_paths_hook = on_upper_paths;
}

static void
on_parse(ParseState *state, Query *query, COMPAT_JUMBLE_STATE *jumble)
{
	if (previous_parse_hook != NULL)
		previous_parse_hook(state, query, jumble);
	if (!hooks_are_set)
		set_hooks();
}

/* At preload, Citus would replace the hooks without ever calling them.  So wait for a query. */
void
planner_hooks_init(void)
{
	if (!process_shared_preload_libraries_in_progress)
	{
		set_hooks();
		return;
	}
	previous_parse_hook = post_parse_analyze_hook;
	post_parse_analyze_hook = on_parse;
}

/* A library that is loaded later may take the hook and not pass calls on.  Only a query tells. */
bool
planner_hooks_are_called(void)
{
	hook_was_called = false;
	SPI_connect();
	SPI_execute("SELECT FROM pg_catalog.pg_am", true, 1);
	SPI_finish();
	return hook_was_called;
}
