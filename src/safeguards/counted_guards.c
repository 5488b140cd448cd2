/*
 * counted_guards.c
 *		Finding the quals by which a DELETE, UPDATE or MERGE picks its rows.
 *
 * They are those of the statement and of every query within it.  Each list is handed to
 * counted_tests.c as the planner meets it, when views are expanded and functions inlined, and the
 * rest of the query to counted_uses.c.  What is added holds no verdict, so cached plans hold.
 */
#include "postgres.h"

#include "base/compat.h"
#include "safeguards/counted_guards.h"
#include "safeguards/counted_tests.h"
#include "safeguards/counted_uses.h"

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

/* Adds the quals of a join tree.  Without "all", only those that hold for each row of it. */
static List *
gather_quals(List *quals, Node *node, bool all)
{
	Node *own = NULL;
	ListCell *cell;

	check_stack_depth();
	if (IsA(node, FromExpr))
	{
		own = ((FromExpr *) node)->quals;
		foreach (cell, ((FromExpr *) node)->fromlist)
			quals = gather_quals(quals, lfirst(cell), all);
	}
	else if (IsA(node, JoinExpr))
	{
		JoinExpr *join = (JoinExpr *) node;

		if (all || join->jointype != JOIN_FULL)
			quals = gather_quals(quals, join->larg, all);
		if (all || join->jointype == JOIN_INNER)
		{
			own = join->quals;
			quals = gather_quals(quals, join->rarg, all);
		}
	}
	return own != NULL && IsA(own, List) ? list_concat(quals, (List *) own) : quals;
}

static Node *
guarded(PlannerInfo *root, Node *quals, Level *level, Effect effect)
{
	if (quals == NULL || !IsA(quals, List))
		return quals;
	return (Node *) counted_guard_quals(root, (List *) quals, level, effect);
}

static void
guard_join_tree(PlannerInfo *root, Node *node, Level *level, bool may_keep)
{
	ListCell *cell;

	check_stack_depth();
	if (IsA(node, FromExpr))
	{
		FromExpr *from = (FromExpr *) node;

		foreach (cell, from->fromlist)
			guard_join_tree(root, lfirst(cell), level, may_keep);
		from->quals = guarded(root, from->quals, level, may_keep ? EFFECT_EITHER : EFFECT_TAKEN);
	}
	else if (IsA(node, JoinExpr))
	{
		JoinExpr *join = (JoinExpr *) node;
		bool is_outer = IS_OUTER_JOIN(join->jointype);
		Effect effect = may_keep ? EFFECT_EITHER : EFFECT_TAKEN;

		/* A full join gives every row anyway, and cannot be planned with a widened condition. */
		if (is_outer)
			effect = join->jointype == JOIN_FULL ? EFFECT_TAKEN : EFFECT_EITHER;
		guard_join_tree(root, join->larg, level, may_keep || join->jointype == JOIN_FULL);
		guard_join_tree(root, join->rarg, level, may_keep || is_outer);
		join->quals = guarded(root, join->quals, level, effect);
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
	for_each_from(cell, counted_guard_quals(root, quals, NULL, EFFECT_TAKEN), list_length(quals))
		rel->baserestrictinfo =
		lappend(rel->baserestrictinfo,
				compat_restriction_like(root, lfirst(cell), least_trusted(rel->baserestrictinfo)));
}

/* The condition of an action of MERGE, or of ON CONFLICT, with the guards for it and its values. */
static Node *
guarded_action(PlannerInfo *root, Node *quals, List *assignments, Effect effect)
{
	quals = guarded(root, quals, NULL, effect);
	return (Node *) list_concat((List *) quals,
								counted_guard_assignments(root, assignments, (List *) quals));
}

void
counted_before_table(PlannerInfo *root, RelOptInfo *table)
{
	Query *query = root->parse;
	RelOptInfo *parent = compat_parent_rel(root, table);
	Level level;
	ListCell *cell;

	if (parent != NULL && parent->rtekind == RTE_SUBQUERY)
		guard_restrictions(root, parent);
	if (table->reloptkind != RELOPT_BASEREL || query->jointree == NULL || !picks_rows(root))
		return;

	level.quals = gather_quals(NIL, (Node *) query->jointree, true);
	level.guards =
		counted_guard_uses(root, gather_quals(NIL, (Node *) query->jointree, false), level.quals);

	/* What becomes of a subquery's rows is not for it to see. */
	guard_join_tree(root, (Node *) query->jointree, &level, !changes_rows(query));
	query->jointree->quals =
		(Node *) list_concat_unique((List *) query->jointree->quals, level.guards);
	query->havingQual = guarded(root, query->havingQual, &level, EFFECT_EITHER);
	foreach (cell, compat_merge_actions(query))
	{
		MergeAction *action = lfirst(cell);

		if (action->commandType != CMD_INSERT)
			action->qual =
				guarded_action(root, action->qual, action->targetList,
							   action->commandType == CMD_NOTHING ? EFFECT_EITHER : EFFECT_TAKEN);
	}
	if (table->relid == (Index) query->resultRelation)
		foreach (cell, root->simple_rte_array[table->relid]->securityQuals)
			lfirst(cell) = counted_guard_quals(root, lfirst(cell), NULL, EFFECT_VISIBLE);
}

void
counted_after_paths(PlannerInfo *root, RelOptInfo *rel)
{
	if (rel->rtekind != RTE_RELATION && !root->simple_rte_array[rel->relid]->inh)
		guard_restrictions(root, rel);
}

/* For what no table has brought to us.  The plan is yet to be made from these same nodes. */
void
counted_after_level(PlannerInfo *root)
{
	OnConflictExpr *conflict = root->parse->onConflict;

	if (conflict != NULL && conflict->action == ONCONFLICT_UPDATE)
		conflict->onConflictWhere =
			guarded_action(root, conflict->onConflictWhere, conflict->onConflictSet, EFFECT_TAKEN);
	if (root->parse->setOperations == NULL && picks_rows(root) && !has_table(root))
		counted_guard_in_place(root, gather_quals(NIL, (Node *) root->parse->jointree, true));
}
