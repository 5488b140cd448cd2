/*
 * time_rewrite.c
 *		Finds the lists of quals that bear on a table, and has them rewritten.
 *
 * When the planner first looks at a table, its quals are simplified and still sit in the
 * join tree.  So they can be rewritten before they are given security levels, used for
 * pruning, or estimated.  A partition inherits quals that were rewritten for its parent.
 */
#include "postgres.h"

#include "optimizer/appendinfo.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/planmain.h"

#include "base/compat.h"
#include "planner/gate.h"
#include "planner/time_estimate.h"
#include "planner/time_quals.h"
#include "planner/time_rewrite.h"

static void
rewrite_join_tree(TimeRewrite *rewrite, Node *node)
{
	Node **quals;
	ListCell *cell;

	check_stack_depth();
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

	if (*quals != NULL && IsA(*quals, List))
		*quals = (Node *) time_quals_rewrite(rewrite, (List *) *quals);
}

/* Each list keeps its place, and so its security level. */
static void
rewrite_policies(TimeRewrite *rewrite)
{
	ListCell *cell;

	foreach (cell, rewrite->search.root->simple_rte_array[rewrite->search.relid]->securityQuals)
		lfirst(cell) = time_quals_rewrite(rewrite, lfirst(cell));
}

/* Some releases start again after they remove a join, and so meet the other tables twice. */
void
time_rewrite_table(PlannerInfo *root, const RelOptInfo *rel)
{
	OwnQuery *query = gate_own_query(root);
	RangeTblEntry *entry = root->simple_rte_array[rel->relid];
	TimeRewrite rewrite = {.search = {.root = root, .relid = rel->relid},
						   .indexed = entry->inh ? NIL : time_estimate_indexed(rel)};

	if (list_member_ptr(query->rewritten, entry))
		return;
	query->rewritten = lappend(query->rewritten, entry);
	rewrite_join_tree(&rewrite, (Node *) root->parse->jointree);
	rewrite_policies(&rewrite);
}

static bool
puts_out_time(IdTimeSearch *search, const AppendRelInfo *arm)
{
	IdTime id_time;
	ListCell *cell;

	foreach (cell, arm->translated_vars)
		if (lfirst(cell) != NULL && id_time_find(search, lfirst(cell), &id_time))
			return true;
	return false;
}

/*
 * An arm gets a copy of the union's quals and its own policies, and nothing else.  So a range
 * that is for one arm alone goes in as a last policy, which follows from the quals.
 */
static void
add_ranges_to_arm(PlannerInfo *root, AppendRelInfo *arm, List *union_quals)
{
	RangeTblEntry *entry = root->simple_rte_array[arm->child_relid];
	TimeRewrite rewrite = {.search = {.root = root, .relid = arm->child_relid}, .only_adds = true};
	List *quals = NIL;
	List *ranges;
	ListCell *cell;

	if (entry->rtekind != RTE_RELATION || !puts_out_time(&rewrite.search, arm))
		return;
	foreach (cell, union_quals)
	{
		Node *qual = adjust_appendrel_attrs(root, lfirst(cell), 1, &arm);

		if (!contain_volatile_functions(qual) && !contain_subplans(qual))
			quals = lappend(quals, qual);
	}
	ranges = list_difference_ptr(time_quals_rewrite(&rewrite, quals), quals);
	if (ranges == NIL)
		return;
	entry->securityQuals = lappend(entry->securityQuals, ranges);
	root->qual_security_level =
		Max(root->qual_security_level, (Index) list_length(entry->securityQuals));
}

/* A range with the same place as a join's qual lets the arms be scanned for each row of the other
 * side. */
static void
add_ranges_to_joins(PlannerInfo *root, const RelOptInfo *parent)
{
	TimeRewrite rewrite = {.search = {.root = root, .relid = parent->relid}, .only_adds = true};
	List *joins = list_copy(parent->joininfo);
	ListCell *join;
	ListCell *cell;

	foreach (join, joins)
	{
		const RestrictInfo *model = lfirst_node(RestrictInfo, join);
		List *quals = list_make1(model->clause);
		List *ranges;

		if (!IsA(model->clause, OpExpr))
			continue;
		ranges = list_difference_ptr(time_quals_rewrite(&rewrite, quals), quals);
		foreach (cell, ranges)
		{
			compat_need_columns(root, lfirst(cell), model->required_relids);
			distribute_restrictinfo_to_rels(root,
											compat_restriction_like(root, lfirst(cell), model));
		}
	}
}

/* Its quals have left the join tree, but the arms have yet to copy them.  It has no policies. */
void
time_rewrite_union(PlannerInfo *root, RelOptInfo *parent)
{
	TimeRewrite rewrite = {.search = {.root = root, .relid = parent->relid}};
	List *quals = NIL;
	List *gates = NIL;
	const RestrictInfo *model = NULL;
	List *rewritten;
	ListCell *cell;

	foreach (cell, parent->baserestrictinfo)
	{
		RestrictInfo *restriction = lfirst_node(RestrictInfo, cell);

		if (restriction->pseudoconstant)
			gates = lappend(gates, restriction);
		else
			quals = lappend(quals, restriction->clause);
		if (model == NULL || restriction->security_level > model->security_level)
			model = restriction;
	}
	rewritten = time_quals_rewrite(&rewrite, quals);
	add_ranges_to_joins(root, parent);

	foreach (cell, root->append_rel_list)
	{
		AppendRelInfo *arm = lfirst_node(AppendRelInfo, cell);

		if (arm->parent_relid != parent->relid)
			continue;
		rewrite_policies(&(TimeRewrite){.search = {.root = root, .relid = arm->child_relid}});
		if (rewritten == quals && quals != NIL)
			add_ranges_to_arm(root, arm, quals);
	}
	if (model == NULL || rewritten == quals)
		return;

	parent->baserestrictinfo = gates;
	foreach (cell, rewritten)
		parent->baserestrictinfo =
			lappend(parent->baserestrictinfo, compat_restriction_like(root, lfirst(cell), model));
}
