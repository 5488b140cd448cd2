/*
 * counted_uses.c
 *		Guarding the times of ids that a query works out anywhere but in its quals.
 *
 * A test there, as in CASE or FILTER, is asked again as a qual is.  Any other time may go anywhere:
 * into an aggregate, a group, a column or an outer query.  We do not follow it, but refuse to
 *decode a counted row, unless the quals have tested that row's time already.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"

#include "base/compat.h"
#include "planner/own_calls.h"
#include "safeguards/counted_asking.h"
#include "safeguards/counted_uses.h"

typedef struct Uses
{
	PlannerInfo *root;
	List *quals;	 /* those that can be repeated in the WHERE clause */
	List *all_quals; /* those of the whole level */
	List *tested;	 /* their subjects */
	bool is_late;	 /* a qual could not see the value, or can no longer be added */
	List *guards;
} Uses;

static bool
is_tested(const Uses *uses, const Subject *subject)
{
	ListCell *cell;

	foreach (cell, uses->tested)
		if (origin_equal(&((Subject *) lfirst(cell))->origin, &subject->origin))
			return true;
	return false;
}

static bool
is_checked(Node *operand)
{
	return IsA(operand, CaseExpr) &&
		   is_stable_refusal((Node *) linitial_node(CaseWhen, ((CaseExpr *) operand)->args)->expr);
}

/* A WHERE clause cannot see every value.  Such a one is checked where it is an operand. */
static void
guard_operand(List *operands, const Subject *subject, List *is_misjudged)
{
	ListCell *cell;

	foreach (cell, operands)
		if (equal(lfirst(cell), subject->value) && !is_checked(lfirst(cell)))
		{
			CaseWhen *when = makeNode(CaseWhen);
			CaseExpr *checked = makeNode(CaseExpr);

			when->expr = stable_refusal(subject, is_misjudged, REFUSE_READING);
			when->result = lfirst(cell);
			checked->casetype = exprType(subject->value);
			checked->args = list_make1(when);
			checked->defresult = (Expr *) makeNullConst(checked->casetype, -1, InvalidOid);
			when->location = checked->location = -1;
			lfirst(cell) = checked;
		}
}

static void
guard(Uses *uses, List *operands, const Subject *subject, Expr *differs)
{
	Subject in_row = {compat_before_grouping(uses->root, subject->value), subject->origin};
	bool is_in_place = uses->is_late || contain_agg_clause(subject->value) ||
					   contain_window_function(subject->value);
	List *is_misjudged;

	if (!can_refuse())
		return;
	if (subject->origin.is_remote)
	{
		check_remote(uses->root, subject, uses->all_quals);
		return;
	}
	is_misjudged = is_counted_unasked(uses->root, &in_row, uses->all_quals);
	if (is_misjudged == NIL || (differs == NULL && is_tested(uses, subject)))
		return;
	if (is_in_place)
	{
		is_misjudged = is_counted_unasked(uses->root, subject, uses->all_quals);
		guard_operand(operands, subject, differs ? lappend(is_misjudged, differs) : is_misjudged);
		return;
	}
	is_misjudged = list_concat(is_misjudged, uses->quals);
	if (differs != NULL)
		is_misjudged = lappend(is_misjudged, compat_before_grouping(uses->root, (Node *) differs));
	uses->guards = lappend(uses->guards, refusal(subject, is_misjudged, REFUSE_READING));
}

/* Is this a test that can be asked again where its subjects are checked? */
static bool
guard_test(Uses *uses, Node *node)
{
	Asking asking = {.root = uses->root, .is_having = contain_agg_clause(node)};
	Node *asked = ask_at_youngest(node, &asking);
	List *operands = IsA(node, OpExpr) ? ((OpExpr *) node)->args : NIL;
	Expr *differs;
	ListCell *cell;

	foreach (cell, asking.remote)
		guard(uses, NIL, lfirst(cell), NULL);
	if (asking.subjects == NIL || contain_window_function(node) ||
		((asking.is_having || uses->is_late) &&
		 !list_member(operands, ((Subject *) linitial(asking.subjects))->value)))
		return false;
	differs = make_opclause(BooleanNotEqualOperator, BOOLOID, false, is_not_true((Expr *) node),
							is_not_true((Expr *) asked), InvalidOid, InvalidOid);
	foreach (cell, asking.subjects)
		guard(uses, operands, lfirst(cell), differs);
	return true;
}

static bool
guard_within(Node *node, Uses *uses)
{
	Subject subject;

	if (node == NULL || IsA(node, PlaceHolderVar))
		return false;
	if ((IsA(node, OpExpr) || IsA(node, ScalarArrayOpExpr) || IsA(node, RowCompareExpr)) &&
		exprType(node) == BOOLOID && guard_test(uses, node))
		return false;

	/* Of decode_id()'s fields, only the time matters. */
	if (IsA(node, FieldSelect) && decoded_id(node) == NULL &&
		is_own_call((Node *) ((FieldSelect *) node)->arg, OWN_READS_ID))
		return false;
	if ((is_own_call(node, OWN_GET_TS) ||
		 (is_own_call(node, OWN_READS_ID) && exprType(node) == RECORDOID)) &&
		origin_find(uses->root, linitial(((FuncExpr *) node)->args), &subject.origin))
	{
		subject.value = linitial(((FuncExpr *) node)->args);
		guard(uses, ((FuncExpr *) node)->args, &subject, NULL);
		return false;
	}
	return expression_tree_walker(node, guard_within, uses);
}

/* Counted rows are rightly the first in an order by time. */
static bool
only_orders(const Query *query, const TargetEntry *output)
{
	Index key = output->ressortgroupref;

	return output->resjunk && get_sortgroupref_clause_noerr(key, query->sortClause) != NULL &&
		   get_sortgroupref_clause_noerr(key, query->groupClause) == NULL &&
		   get_sortgroupref_clause_noerr(key, query->distinctClause) == NULL;
}

/* False if there is nothing to do. */
static bool
begin_uses(Uses *uses, PlannerInfo *root, List *quals, List *all_quals)
{
	Asking asking = {.root = root};
	ListCell *cell;

	(void) ask_at_youngest((Node *) all_quals, &asking);
	*uses = (Uses){.root = root, .all_quals = all_quals, .tested = asking.subjects};
	foreach (cell, quals)
		if (!contain_volatile_functions(lfirst(cell)))
			uses->quals = lappend(uses->quals, lfirst(cell));
	return !asking.is_guarded;
}

/* Returns what to add to the quals of an action of MERGE. */
List *
counted_guard_assignments(PlannerInfo *root, List *assignments, List *quals)
{
	Uses uses;

	if (begin_uses(&uses, root, quals, quals))
		(void) guard_within((Node *) assignments, &uses);
	return uses.guards;
}

static void
guard_functions_in_from(Uses *uses)
{
	ListCell *cell;

	uses->is_late = true;
	foreach (cell, uses->root->parse->rtable)
		(void) guard_within((Node *) lfirst_node(RangeTblEntry, cell)->functions, uses);
}

/* For a level whose paths are made.  What they sort or group by must stay as it is. */
void
counted_guard_in_place(PlannerInfo *root, List *all_quals)
{
	Uses uses;
	ListCell *cell;

	if (!begin_uses(&uses, root, NIL, all_quals))
		return;
	guard_functions_in_from(&uses);
	if (root->parse->hasAggs || root->parse->hasWindowFuncs || root->parse->hasTargetSRFs ||
		root->parse->groupClause != NIL)
		return;
	foreach (cell, root->parse->targetList)
		if (lfirst_node(TargetEntry, cell)->ressortgroupref == 0)
			(void) guard_within(lfirst(cell), &uses);
}

/* Returns what to add to the level's WHERE clause. */
List *
counted_guard_uses(PlannerInfo *root, List *quals, List *all_quals)
{
	Query *query = root->parse;
	Uses uses;
	Origin origin;
	ListCell *cell;

	if (!begin_uses(&uses, root, quals, all_quals))
		return NIL;
	foreach (cell, query->targetList)
		if (!only_orders(query, lfirst(cell)))
			(void) guard_within(lfirst(cell), &uses);

	/* Those that are an id or its time are subjects of the HAVING clause. */
	foreach (cell,
			 pull_var_clause(query->havingQual, PVC_INCLUDE_AGGREGATES | PVC_INCLUDE_PLACEHOLDERS))
		if (!origin_find(root, lfirst(cell), &origin))
			(void) guard_within(lfirst(cell), &uses);

	guard_functions_in_from(&uses);
	return uses.guards;
}
