/*
 * time_estimate.c
 *		Keeps a condition and its range of ids from being counted twice.
 *
 * Both stay where the user's own index, partition key or CHECK may need the condition.  Each
 * must then keep its selectivity, to price its index.  So the rows are corrected afterwards.
 */
#include "postgres.h"

#include "catalog/pg_am.h"
#include "optimizer/optimizer.h"

#include "base/compat.h"
#include "planner/time_estimate.h"
#include "planner/time_range.h"

/* What leads a whole btree index.  That serves a comparison as it stands, and has statistics. */
List *
time_estimate_indexed(const RelOptInfo *rel)
{
	List *expressions = NIL;
	ListCell *cell;

	foreach (cell, rel->indexlist)
	{
		const IndexOptInfo *index = lfirst_node(IndexOptInfo, cell);

		if (index->relam == BTREE_AM_OID && index->indpred == NIL)
			expressions = lappend(expressions, linitial_node(TargetEntry, index->indextlist)->expr);
	}
	return expressions;
}

static double
rows_by_ranges(PlannerInfo *root, const RelOptInfo *rel)
{
	IdTimeSearch search = {.root = root, .relid = rel->relid};
	List *without_range = rel->reloptkind == RELOPT_BASEREL ? time_estimate_indexed(rel) : NIL;
	List *counted = NIL;
	Condition condition;
	ListCell *cell;

	foreach (cell, rel->baserestrictinfo)
		if (!condition_match(&search, (Node *) lfirst_node(RestrictInfo, cell)->clause,
							 &condition) ||
			condition.is_weaker || list_member(without_range, condition.subject))
			counted = lappend(counted, lfirst(cell));
	return clamp_row_est(rel->tuples * clauselist_selectivity(root, counted, 0, JOIN_INNER, NULL));
}

static bool
has_repeat(List *quals)
{
	ListCell *cell;

	foreach (cell, quals)
		if (range_repeats_condition(lfirst(cell)))
			return true;
	return false;
}

static void
correct_rows(PlannerInfo *root, RelOptInfo *rel)
{
	double factor;
	double missed;
	ListCell *cell;

	factor = rows_by_ranges(root, rel) / rel->rows;
	missed = rel->rows * (factor - 1);

	foreach (cell, list_concat_copy(rel->pathlist, rel->partial_pathlist))
		((Path *) lfirst(cell))->rows = clamp_row_est(((Path *) lfirst(cell))->rows * factor);
	foreach (cell, rel->ppilist)
		lfirst_node(ParamPathInfo, cell)->ppi_rows *= factor;
	for (; rel != NULL; rel = compat_parent_rel(root, rel))
		rel->rows += missed;
}

/* For a relation whose paths have just been made.  Those of its parents and joins have not. */
void
time_estimate_correct(PlannerInfo *root, RelOptInfo *rel)
{
	ListCell *cell;

	/* These are read for the size of a join, and not to price an index. */
	foreach (cell, rel->joininfo)
		if (range_repeats_condition(lfirst(cell)))
			lfirst_node(RestrictInfo, cell)->norm_selec =
				lfirst_node(RestrictInfo, cell)->outer_selec = 1;

	if (rel->rtekind == RTE_RELATION && !root->simple_rte_array[rel->relid]->inh &&
		rel->fdwroutine == NULL && has_repeat(rel->baserestrictinfo))
		correct_rows(root, rel);
}
