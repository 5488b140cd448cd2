/*
 * time_quals.c
 *		Turns the conditions on the time of an id, in a list of quals, into ranges of id.
 *
 * The input is an implicitly ANDed list of preprocessed quals, so NOT has been
 * pushed down and BETWEEN expanded.  Only AND and OR are entered.  There NULL and
 * false select the same rows, which lets a bound be NULL where no id qualifies.
 * Every range is closed at both ends, so it never takes in a value that is no id
 * of the layout, such as a negative one.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"

#include "planner/table_facts.h"
#include "planner/time_quals.h"

/* The sides on which an ANDed list bounds one id. */
typedef struct Bounded
{
	IdTime id_time;
	bool sides[2]; /* below, above */
} Bounded;

static bool
has_null_test(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_null_test, context, 0);
	if (IsA(node, NullTest))
		return true; /* IS NULL too: in an arm that is not yet simplified, NOT may turn it round */
	return expression_tree_walker(node, has_null_test, context);
}

/*
 * Some releases of PostgreSQL miss a DEFAULT partition for "id IS NOT NULL AND (id < 5 OR
 * id > 7)".  min() and max() add that test, and so does the bound of a partition.
 */
static bool
may_misprune(PlannerInfo *root, uint32 facts)
{
	return (facts & TABLE_HAS_INNER_DEFAULT) ||
		   ((facts & TABLE_HAS_DEFAULT) && has_null_test((Node *) root->parse, NULL));
}

/* Put off until there is a condition, so that other queries pay nothing. */
static void
prepare(TimeRewrite *rewrite)
{
	PlannerInfo *root = rewrite->search.root;

	if (rewrite->prepared)
		return;
	rewrite->prepared = true;
	rewrite->facts = relation_facts(root, rewrite->search.relid);
	rewrite->may_misprune = may_misprune(root, rewrite->facts);
	rewrite->options.prunes = planner_rt_fetch(rewrite->search.relid, root)->inh;
	rewrite->options.reads_few =
		root->parse->limitCount != NULL && !(rewrite->facts & TABLE_IS_FOREIGN);
}

/*
 * A chain's range is slow to work out for each row of a join, so the qual had better test first.
 * And between the times of two relations, it must stay for the other to be given a range too.
 */
static bool
join_needs_original(PlannerInfo *root, Node *qual, const Condition *condition)
{
	Relids others = pull_varnos(root, (Node *) condition->operands);

	for (int relid = -1; (relid = bms_next_member(others, relid)) >= 0;)
		if (!condition_is_bare(condition) ||
			condition_match(&(IdTimeSearch){.root = root, .relid = (Index) relid}, qual,
							&(Condition){0}))
			return true;
	return false;
}

/* If there is a condition that may be rewritten, this sets the options for it. */
static bool
find_condition(TimeRewrite *rewrite, Node *qual, Condition *condition)
{
	bool bare;

	if (!condition_match(&rewrite->search, qual, condition) ||
		list_member(rewrite->indexed, condition->subject))
		return false;
	prepare(rewrite);
	bare = condition_is_bare(condition);
	rewrite->found[bare] = rewrite->found[bare] || time_functions_find(&condition->id_time, bare,
																	   &rewrite->options.functions);

	/* Another server could be sent the chain, but not the range. */
	rewrite->options.keep_original = rewrite->only_adds || (rewrite->facts & TABLE_USES_TIME) ||
									 (!bare && (rewrite->facts & TABLE_IS_FOREIGN)) ||
									 join_needs_original(rewrite->search.root, qual, condition);
	return id_time_may_be_replaced(rewrite->search.root, &condition->id_time) &&
		   rewrite->found[bare];
}

static Bounded *
bounds_on(List **all, const IdTime *id_time)
{
	Bounded *bounded;
	ListCell *cell;

	foreach (cell, *all)
	{
		bounded = lfirst(cell);
		if (equal(bounded->id_time.id, id_time->id) &&
			equal(bounded->id_time.layout, id_time->layout))
			return bounded;
	}
	bounded = palloc(sizeof(Bounded));
	*bounded = (Bounded){.id_time = *id_time};
	*all = lappend(*all, bounded);
	return bounded;
}

/* Each arm is itself an AND list, which keeps the tree as flat as the planner needs. */
static Expr *
rewrite_or(TimeRewrite *rewrite, BoolExpr *qual)
{
	List *arms = NIL;
	bool changed = false;
	ListCell *cell;

	foreach (cell, qual->args)
	{
		List *conjuncts = is_andclause(lfirst(cell)) ? lfirst_node(BoolExpr, cell)->args
													 : list_make1(lfirst(cell));
		List *rewritten = time_quals_rewrite(rewrite, conjuncts);
		Expr *arm = make_ands_explicit(rewritten);

		changed |= rewritten != conjuncts;
		arms = is_orclause(arm) ? list_concat(arms, ((BoolExpr *) arm)->args) : lappend(arms, arm);
	}
	return changed && !rewrite->may_misprune ? make_orclause(arms) : (Expr *) qual;
}

/*
 * min() and max() add this, and only on the id can an index skip the NULLs.  That test passes a
 * value that is no id, so the query must be like theirs, and put out the time of what it finds.
 */
static List *
rewrite_not_null(TimeRewrite *rewrite, NullTest *qual)
{
	const Query *query = rewrite->search.root->parse;
	NullTest *on_id;
	IdTime id_time;

	if (qual->nulltesttype != IS_NOT_NULL || query->hasAggs ||
		list_length(query->targetList) != 1 ||
		!equal(qual->arg, linitial_node(TargetEntry, query->targetList)->expr) ||
		!id_time_find(&rewrite->search, (Node *) qual->arg, &id_time))
		return list_make1(qual);
	prepare(rewrite);
	if ((rewrite->facts & (TABLE_USES_TIME | TABLE_HAS_DEFAULT)) ||
		!id_time_may_be_replaced(rewrite->search.root, &id_time))
		return list_make1(qual);
	on_id = copyObject(qual);
	on_id->arg = copyObject(id_time.id);
	return list_make1(on_id);
}

/* The ANDed quals that stand for this one. */
static List *
rewrite_qual(TimeRewrite *rewrite, Node *qual, List **all_bounded)
{
	Condition condition;
	Replacement range;
	Bounded *bounded;
	Expr *equalities;

	if (is_orclause(qual))
		return list_make1(rewrite_or(rewrite, (BoolExpr *) qual));
	if (IsA(qual, NullTest))
		return rewrite_not_null(rewrite, (NullTest *) qual);
	if (!find_condition(rewrite, qual, &condition))
		return list_make1(qual);

	equalities = rewrite->may_misprune ? NULL : condition_as_equalities(qual);
	if (equalities != NULL)
		return time_quals_rewrite(rewrite, list_make1(equalities));

	range = range_replace(&rewrite->options, &condition, (Expr *) qual);
	bounded = bounds_on(all_bounded, &condition.id_time);
	bounded->sides[0] |= range.lower != NULL;
	bounded->sides[1] |= range.upper != NULL;
	if (range.upper != NULL)
		range.rest = lcons(range.upper, range.rest);
	return range.lower != NULL ? lcons(range.lower, range.rest) : range.rest;
}

/* Returns the very list if nothing changes, and otherwise keeps the very quals that do not. */
List *
time_quals_rewrite(TimeRewrite *rewrite, List *quals)
{
	List *all_bounded = NIL;
	List *result = NIL;
	bool changed = false;
	ListCell *cell;

	check_stack_depth();
	foreach (cell, quals)
	{
		List *rewritten = rewrite_qual(rewrite, lfirst(cell), &all_bounded);

		CHECK_FOR_INTERRUPTS();
		changed |= linitial(rewritten) != lfirst(cell);
		result = list_concat(result, rewritten);
	}

	foreach (cell, all_bounded)
		for (int upper = 0; upper < 2; upper++)
		{
			const Bounded *bounded = lfirst(cell);
			Expr *end = bounded->sides[upper]
							? NULL
							: range_end(&rewrite->options, &bounded->id_time, upper);

			if (end != NULL)
				result = upper ? lappend(result, end) : lcons(end, result);
		}
	return changed ? result : quals;
}
