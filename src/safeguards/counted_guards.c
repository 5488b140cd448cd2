/*
 * counted_guards.c
 *		Finding the quals by which a DELETE, UPDATE or MERGE picks its rows.
 *
 * They are those of the statement and of every query within it.  Each list is handed to
 * counted_tests.c as the planner meets it, when views are expanded and functions inlined.  What is
 * added holds no verdict, so a cached plan stays right.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"

#include "base/compat.h"
#include "safeguards/counted_guards.h"
#include "safeguards/counted_tests.h"

static bool
changes_rows(const Query *query)
{
	return query->commandType != CMD_SELECT && query->commandType != CMD_INSERT;
}

/* A CTE that only reads may do so for another that writes. */
static bool
picks_rows(const PlannerInfo *root)
{
	ListCell *cell;

	if (changes_rows(root->parse))
		return true;
	if (root->parent_root == NULL)
		return false;
	foreach (cell, root->parent_root->parse->cteList)
		if (changes_rows((Query *) lfirst_node(CommonTableExpr, cell)->ctequery))
			return true;
	return picks_rows(root->parent_root);
}

/* The planner works on a copy of a subquery, so we guess it by the first table that it names. */
static bool
negates(Node *node, Query *subquery)
{
	const SubLink *link = NULL;

	if (node == NULL)
		return false;
	if (is_notclause(node))
		link = (SubLink *) get_notclausearg(node);
	else if (IsA(node, SubLink) && ((SubLink *) node)->subLinkType == ALL_SUBLINK)
		link = (SubLink *) node;
	if (link != NULL && IsA(link, SubLink) && ((Query *) link->subselect)->rtable != NIL &&
		equal(rt_fetch(1, ((Query *) link->subselect)->rtable)->eref,
			  rt_fetch(1, subquery->rtable)->eref))
		return true;
	return expression_tree_walker(node, negates, subquery);
}

/* May this level be under EXCEPT, NOT IN, ALL, or a NOT EXISTS that has not become a join? */
static bool
is_negated(const PlannerInfo *root)
{
	const PlannerInfo *parent = root->parent_root;
	const SetOperationStmt *operation;

	if (parent == NULL || root->parse->rtable == NIL)
		return false;
	operation = (SetOperationStmt *) parent->parse->setOperations;
	return (operation != NULL && operation->op == SETOP_EXCEPT) ||
		   negates((Node *) parent->parse->jointree, root->parse) || is_negated(parent);
}

static Node *
guarded(PlannerInfo *root, Node *quals, bool may_keep)
{
	if (quals == NULL || !IsA(quals, List))
		return quals;
	return (Node *) counted_guard_quals(root, (List *) quals,
										may_keep ? EFFECT_EITHER : EFFECT_TAKEN);
}

static void
guard_join_tree(PlannerInfo *root, Node *node, bool may_keep)
{
	ListCell *cell;

	check_stack_depth();
	if (IsA(node, FromExpr))
	{
		FromExpr *from = (FromExpr *) node;

		foreach (cell, from->fromlist)
			guard_join_tree(root, lfirst(cell), may_keep);
		from->quals = guarded(root, from->quals, may_keep);
	}
	else if (IsA(node, JoinExpr))
	{
		JoinExpr *join = (JoinExpr *) node;
		bool right_may_keep = may_keep || join->jointype == JOIN_ANTI;

		guard_join_tree(root, join->larg, may_keep);
		guard_join_tree(root, join->rarg, right_may_keep);
		join->quals = guarded(root, join->quals, right_may_keep);
	}
}

static bool
has_table(const PlannerInfo *root)
{
	for (int relid = 1; relid < root->simple_rel_array_size; relid++)
	{
		const RelOptInfo *rel = root->simple_rel_array[relid];

		if (rel != NULL && rel->reloptkind == RELOPT_BASEREL && rel->rtekind == RTE_RELATION)
			return true;
	}
	return false;
}

/* In a level that has no table, we first hear of the quals when they have left the join tree. */
static void
guard_restrictions(PlannerInfo *root, RelOptInfo *rel)
{
	List *quals;
	ListCell *cell;

	if (rel->reloptkind != RELOPT_BASEREL || rel->baserestrictinfo == NIL || !picks_rows(root) ||
		has_table(root))
		return;
	quals = extract_actual_clauses(rel->baserestrictinfo, false);
	for_each_from(cell, counted_guard_quals(root, quals, EFFECT_TAKEN), list_length(quals))
		rel->baserestrictinfo =
		lappend(rel->baserestrictinfo,
				compat_restriction_like(root, lfirst(cell), least_trusted(rel->baserestrictinfo)));
}

static void
before_table(PlannerInfo *root, RelOptInfo *table)
{
	Query *query = root->parse;
	RelOptInfo *parent = compat_parent_rel(root, table);
	ListCell *cell;

	if (parent != NULL && parent->rtekind == RTE_SUBQUERY)
		guard_restrictions(root, parent);
	if (table->reloptkind != RELOPT_BASEREL || query->jointree == NULL || !picks_rows(root))
		return;

	guard_join_tree(root, (Node *) query->jointree, is_negated(root));
	query->havingQual = guarded(root, query->havingQual, is_negated(root));
	foreach (cell, compat_merge_actions(query))
	{
		MergeAction *action = lfirst(cell);

		if (action->commandType != CMD_INSERT)
			action->qual = guarded(root, action->qual, action->commandType == CMD_NOTHING);
	}
	if (table->relid == (Index) query->resultRelation)
		foreach (cell, root->simple_rte_array[table->relid]->securityQuals)
			lfirst(cell) = counted_guard_quals(root, lfirst(cell), EFFECT_VISIBLE);
}

static void
after_paths(PlannerInfo *root, RelOptInfo *rel)
{
	if (rel->rtekind != RTE_RELATION && !root->simple_rte_array[rel->relid]->inh)
		guard_restrictions(root, rel);
}

const PlannerGuards counted_guards = {before_table, after_paths};
