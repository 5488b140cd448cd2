/*
 * counted_tests.c
 *		Guarding a list of quals, so that it takes no counted row for older than it can be.
 *
 * "id < $1" gets the qual below.  That serves a test of any shape, and costs any other row one
 * comparison.
 *
 *		refuse_counted(id is counted AND id < $1 AND (at_youngest(id, $1) < $1) IS NOT TRUE)
 *
 * "id >= $1" never reads a counted row, which is wrong where the rows that pass may be the ones
 * that are kept.  So it is asked of a counted value once, or if it has other columns, widened.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"

#include "safeguards/counted_asking.h"
#include "safeguards/counted_rows.h"
#include "safeguards/counted_tests.h"

/* Not in arithmetic on ids, which could fail for a value that no row has. */
static Node *
with_last_counted(Node *node, Subject *subject)
{
	if (node != NULL && IsA(node, OpExpr) && exprType(node) == INT8OID)
		return node;
	if (equal(node, subject->value))
		return (Node *) subject_constant(
			subject, counted_values(&subject->origin.layout, exprType(node)).last);
	return expression_tree_mutator(node, with_last_counted, subject);
}

static bool
is_same_for_all_rows(Node *node)
{
	return !contain_var_clause(node) && !contain_subplans(node) &&
		   !contain_volatile_functions(node);
}

/* Quals without a column, which hold if a counted row would pass at its youngest.  NIL if none. */
static List *
would_be_kept(Subject *subject, List *as_written, List *as_youngest)
{
	List *written = NIL;
	List *youngest = NIL;
	ListCell *old;
	ListCell *new;

	forboth(old, as_written, new, as_youngest)
	{
		Node *asked = with_last_counted(lfirst(new), subject);
		bool is_changed = !equal(lfirst(old), lfirst(new));

		if (is_changed && !is_same_for_all_rows(asked))
			return NIL;
		if (is_changed)
		{
			written = lappend(written, with_last_counted(lfirst(old), subject));
			youngest = lappend(youngest, asked);
		}
	}
	return lcons(is_not_true(make_ands_explicit(written)), youngest);
}

/* A counted row that would be kept at its youngest must now be met, and an index can find it. */
static List *
widen(List *quals, const List *changed, List *arms)
{
	List *widened = NIL;
	ListCell *cell;

	foreach (cell, quals)
	{
		Expr *qual = lfirst(cell);

		if (list_member_ptr(changed, qual))
			qual = make_orclause(
				list_concat_copy(is_orclause(qual) ? ((BoolExpr *) qual)->args : list_make1(qual),
								 copyObject(arms)));
		widened = lappend(widened, qual);
	}
	return widened;
}

/* Quals that hold unless a plain lower bound leaves every counted row out. */
static List *
is_within_bounds(PlannerInfo *root, Subject *subject, List *quals)
{
	List *bounds = NIL;
	ListCell *cell;

	foreach (cell, quals)
	{
		Asking asking = {.root = root};
		Subject bounded;

		if (lower_bound(root, lfirst(cell), &bounded) != NULL &&
			equal(ask_at_youngest(lfirst(cell), &asking), lfirst(cell)) &&
			is_same_for_all_rows(with_last_counted(lfirst(cell), subject)))
			bounds = lappend(bounds, with_last_counted(lfirst(cell), subject));
	}
	return bounds;
}

/* The same list, unless it uses one of our ids as a time.  "level" may be NULL. */
List *
counted_guard_quals(PlannerInfo *root, List *quals, Level *level, Effect effect)
{
	Asking asking = {.root = root, .is_having = quals == (List *) root->parse->havingQual};
	bool may_keep = effect == EFFECT_EITHER;
	List *around = level != NULL ? level->quals : quals;
	List *changed = NIL;
	List *as_written = NIL;
	List *as_youngest = NIL;
	List *guards = NIL;
	List *arms = NIL;
	ListCell *cell;

	foreach (cell, quals)
	{
		Node *qual = lfirst(cell);
		Subject bounded;
		Node *asked = !may_keep && lower_bound(root, qual, &bounded) != NULL
						  ? qual
						  : ask_at_youngest(qual, &asking);

		/* The other quals are repeated, so that no row is refused that they leave out. */
		if (asking.subjects != NIL && !equal(asked, qual))
			changed = lappend(changed, qual);
		else if (contain_volatile_functions(qual))
			continue;
		as_written = lappend(as_written, qual);
		as_youngest = lappend(as_youngest, asked);
	}
	foreach (cell, asking.remote)
		check_remote(root, lfirst(cell), around);
	if (changed == NIL || asking.is_guarded || !can_refuse())
		return quals;

	foreach (cell, asking.subjects)
	{
		Subject *subject = lfirst(cell);
		List *is_misjudged = is_counted_unasked(root, subject, around);
		List *is_kept =
			may_keep && level != NULL && !asking.is_having && contain_var_clause(subject->value)
				? would_be_kept(subject, as_written, as_youngest)
				: NIL;

		if (is_kept != NIL)
			level->guards = list_append_unique(
				level->guards,
				stable_refusal(subject,
							   list_concat(is_within_bounds(root, subject, around), is_kept),
							   REFUSE_KEEPING));
		else if (may_keep)
			arms = lappend(arms, make_andclause(lappend(
									 is_counted_unasked(root, subject, NIL),
									 is_not_true(refusal(subject, as_youngest, REFUSE_KEEPING)))));
		if (is_misjudged == NIL)
			continue;
		is_misjudged = lappend(list_concat(is_misjudged, as_written),
							   is_not_true(make_ands_explicit(as_youngest)));
		guards = lappend(guards, effect == EFFECT_VISIBLE
									 ? is_not_true(make_andclause(copyObject(is_misjudged)))
									 : refusal(subject, is_misjudged, REFUSE_TAKING));
	}
	return list_concat_copy(arms != NIL ? widen(quals, changed, arms) : quals, guards);
}
