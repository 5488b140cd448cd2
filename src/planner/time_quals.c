/*
 * time_quals.c
 *		Turns comparisons on get_ts(id) into ranges of id.
 *
 * The input is an implicitly ANDed list of preprocessed quals, so NOT has been
 * pushed down and BETWEEN expanded.  Only AND and OR are entered.  There NULL and
 * false select the same rows, which lets a bound be NULL where no id qualifies.
 * Every range is closed at both ends, so it never takes in a value that is no id
 * of the layout, such as a negative one.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "base/sql_values.h"
#include "planner/calls.h"
#include "planner/time_quals.h"

/* "get_ts(id, layout) <strategy> time", whichever way round it was written. */
typedef struct Comparison
{
	FuncExpr *call;
	int strategy;
	Expr *time;
} Comparison;

static bool
bounds_below(const Comparison *comparison)
{
	return comparison->strategy >= BTEqualStrategyNumber;
}

static bool
bounds_above(const Comparison *comparison)
{
	return comparison->strategy <= BTEqualStrategyNumber;
}

/* Once we know the function, there is no need to look it up. */
static bool
is_get_ts(const TimeRewrite *rewrite, Oid function)
{
	if (OidIsValid(rewrite->functions.get_ts))
		return function == rewrite->functions.get_ts;
	return own_function(function) == OWN_GET_TS;
}

/* Is it get_ts() of one of the relation's columns, with a constant layout? */
static bool
is_our_call(const TimeRewrite *rewrite, Node *node)
{
	Node *id;
	Node *layout;

	if (!IsA(node, FuncExpr) || !is_get_ts(rewrite, ((FuncExpr *) node)->funcid))
		return false;
	if (list_member(rewrite->indexed, node))
		return false;
	id = linitial(((FuncExpr *) node)->args);
	layout = lsecond(((FuncExpr *) node)->args);
	if (IsA(id, RelabelType))
		id = (Node *) ((RelabelType *) id)->arg;
	return IsA(id, Var) && (Index) ((Var *) id)->varno == rewrite->relid && IsA(layout, Const) &&
		   !((Const *) layout)->constisnull;
}

/*
 * The time may come from another relation, which allows a parameterized scan.
 * But such an equality is left alone, since it could be a hash or merge join.
 */
static bool
is_usable_time(const TimeRewrite *rewrite, const Comparison *comparison)
{
	Node *time = (Node *) comparison->time;
	Relids relations = pull_varnos(rewrite->root, time);

	if (comparison->strategy == BTEqualStrategyNumber
			? !bms_is_empty(relations)
			: bms_is_member((int) rewrite->relid, relations))
		return false;
	return !contain_volatile_functions(time) && !contain_subplans(time);
}

static Oid
btree_family(Oid type)
{
	return lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
}

static bool
match_comparison(const TimeRewrite *rewrite, Node *qual, Comparison *comparison)
{
	OpExpr *op = (OpExpr *) qual;
	bool call_on_left;

	if (!IsA(qual, OpExpr) || list_length(op->args) != 2)
		return false;
	call_on_left = is_our_call(rewrite, linitial(op->args));
	if (!call_on_left && !is_our_call(rewrite, lsecond(op->args)))
		return false;

	/* The family compares timestamptz with itself, timestamp and date. */
	comparison->strategy = get_op_opfamily_strategy(op->opno, btree_family(TIMESTAMPTZOID));
	if (comparison->strategy == InvalidStrategy)
		return false;
	if (!call_on_left)
		comparison->strategy = BTCommuteStrategyNumber(comparison->strategy);
	comparison->call = list_nth(op->args, call_on_left ? 0 : 1);
	comparison->time = list_nth(op->args, call_on_left ? 1 : 0);
	return is_usable_time(rewrite, comparison);
}

static Expr *
make_call(Oid function, Oid result_type, List *args)
{
	return (Expr *) makeFuncExpr(function, result_type, args, InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

static Expr *
make_bound(const TimeRewrite *rewrite, const Comparison *comparison, Oid function)
{
	bool inclusive = comparison->strategy != BTLessStrategyNumber &&
					 comparison->strategy != BTGreaterStrategyNumber;
	Expr *time = copyObject(comparison->time);
	Oid type = getBaseType(exprType((Node *) time));
	Expr *bound;

	if (type != TIMESTAMPTZOID)
		time = make_call(type == DATEOID ? rewrite->functions.date_instant
										 : rewrite->functions.timestamp_instant,
						 TIMESTAMPTZOID, list_make1(time));
	bound = make_call(
		function, INT8OID,
		list_make3(time, makeBoolConst(inclusive, false), lsecond(comparison->call->args)));
	return IsA(time, Const) ? (Expr *) eval_const_expressions(rewrite->root, (Node *) bound)
							: bound;
}

static Expr *
make_id_const(int64 id)
{
	return (Expr *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(id), false,
							  FLOAT8PASSBYVAL);
}

static Expr *
compare_id(const Comparison *comparison, Oid op, Expr *bound)
{
	Expr *qual = make_opclause(op, BOOLOID, false, copyObject(linitial(comparison->call->args)),
							   bound, InvalidOid, InvalidOid);

	set_opfuncid((OpExpr *) qual);
	return qual;
}

/* Will one of the quals bound the same id on the side that this comparison leaves open? */
static bool
is_closed_by(const TimeRewrite *rewrite, const Comparison *comparison, List *quals)
{
	ListCell *cell;

	foreach (cell, quals)
	{
		Comparison other;

		if (match_comparison(rewrite, lfirst(cell), &other) &&
			equal(other.call, comparison->call) &&
			(bounds_below(comparison) ? bounds_above(&other) : bounds_below(&other)))
			return true;
	}
	return false;
}

static List *
make_range(const TimeRewrite *rewrite, const Comparison *comparison, List *siblings)
{
	const Layout *layout = DatumGetLayout(lsecond_node(Const, comparison->call->args)->constvalue);
	bool open = !is_closed_by(rewrite, comparison, siblings);
	Expr *lower = NULL;
	Expr *upper = NULL;
	List *range = NIL;

	if (bounds_below(comparison))
		lower = make_bound(rewrite, comparison, rewrite->functions.lower_bound);
	else if (open && layout_first_id(layout) != PG_INT64_MIN)
		lower = make_id_const(layout_first_id(layout));

	if (bounds_above(comparison))
		upper = make_bound(rewrite, comparison, rewrite->functions.upper_bound);
	else if (open && layout_last_id(layout) != PG_INT64_MAX)
		upper = make_id_const(layout_last_id(layout));

	if (lower != NULL)
		range = lappend(range, compare_id(comparison, rewrite->functions.at_least, lower));
	if (upper != NULL)
		range = lappend(range, compare_id(comparison, rewrite->functions.at_most, upper));
	return range;
}

static bool
find_comparison(const TimeRewrite *rewrite, List *quals, Comparison *comparison)
{
	ListCell *cell;

	check_stack_depth();
	foreach (cell, quals)
	{
		Node *qual = lfirst(cell);

		if (is_orclause(qual) || is_andclause(qual)
				? find_comparison(rewrite, ((BoolExpr *) qual)->args, comparison)
				: match_comparison(rewrite, qual, comparison))
			return true;
	}
	return false;
}

/* Is there anything to rewrite, and may this role have it rewritten? */
bool
time_quals_prepare(TimeRewrite *rewrite, List *quals)
{
	Comparison first;

	if (!find_comparison(rewrite, quals, &first))
		return false;

	/* A prepared statement is then planned again for another role. */
	rewrite->root->glob->dependsOnRole = true;
	return time_functions_find(first.call->funcid, getBaseType(exprType(lsecond(first.call->args))),
							   &rewrite->functions);
}

/* Each arm is itself an AND list, which keeps the tree as flat as the planner needs. */
static Expr *
rewrite_or(const TimeRewrite *rewrite, const BoolExpr *qual)
{
	List *arms = NIL;
	ListCell *cell;

	foreach (cell, qual->args)
	{
		List *conjuncts = is_andclause(lfirst(cell)) ? lfirst_node(BoolExpr, cell)->args
													 : list_make1(lfirst(cell));

		arms = lappend(arms, make_ands_explicit(time_quals_rewrite(rewrite, conjuncts)));
	}
	return make_orclause(arms);
}

/*
 * The ANDed quals that stand for this one, which is returned as it is if there
 * is nothing to rewrite.  The siblings are all the quals that it is ANDed with.
 */
List *
time_qual_rewrite(const TimeRewrite *rewrite, Expr *qual, List *siblings)
{
	Comparison comparison;
	List *range;

	if (is_orclause(qual) && find_comparison(rewrite, ((BoolExpr *) qual)->args, &comparison))
		return list_make1(rewrite_or(rewrite, (BoolExpr *) qual));
	if (!match_comparison(rewrite, (Node *) qual, &comparison))
		return list_make1(qual);
	range = make_range(rewrite, &comparison, siblings);
	return rewrite->keep_both ? lappend(range, qual) : range;
}

List *
time_quals_rewrite(const TimeRewrite *rewrite, List *quals)
{
	List *result = NIL;
	ListCell *cell;

	foreach (cell, quals)
		result = list_concat(result, time_qual_rewrite(rewrite, lfirst(cell), quals));
	return result;
}
