/*
 * ranges.c
 *		Turning the conditions on the time of an id, in a list of quals, into ranges of the id.
 *
 * The input is an implicitly ANDed list of preprocessed quals, so NOT has been pushed down and
 * BETWEEN expanded.  Only AND and OR are entered.  There NULL and false select the same rows, which
 * lets a bound be NULL where no id qualifies.  A range takes in every id that passes its condition.
 * Where it may take in more, the condition stays beside it.  Every range is closed at both ends, so
 * it never takes in a value that is no id of the layout, such as a negative one.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "partitioning/partbounds.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "base/sql_values.h"
#include "planner/bounds.h"
#include "planner/conditions.h"
#include "planner/ranges.h"

typedef enum Side
{
	LOWER,
	UPPER
} Side;

/* The work on one list of quals.  What follows the first two is looked up when first needed. */
typedef struct Rewrite
{
	TimeSearch *search;
	bool only_adds; /* every condition stays as it is, beside its range */

	bool has_traits;
	uint32 traits;
	bool may_misprune;

	Oid compare[2];	 /* >= and <= on bigint */
	bool has_bounds; /* the next three, which serve a bare comparison */
	Oid bound[2];
	Oid date_instant;
	Oid timestamp_instant;
	bool has_matches; /* the next two, which serve any formula */
	Oid match[2];
	Oid range_decides;
} Rewrite;

/* The sides on which an ANDed list bounds one id. */
typedef struct BoundedId
{
	TimeOfId time;
	bool sides[2];
} BoundedId;

static List *rewrite_list(Rewrite *rewrite, List *quals);

/* Is the time itself compared with one value? */
static bool
is_bare(const Condition *condition)
{
	return condition->is_comparison && condition->link_count == 0;
}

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
 * Some releases of PostgreSQL miss a DEFAULT partition for "id IS NOT NULL AND (id < 5 OR id > 7)".
 * min() and max() add that test, and so does the bound of a partition.  There we must make no OR.
 */
static void
look_up_traits(Rewrite *rewrite)
{
	PlannerInfo *root = rewrite->search->root;

	if (rewrite->has_traits)
		return;
	rewrite->has_traits = true;
	rewrite->traits = relation_traits(root, rewrite->search->relid);
	rewrite->may_misprune =
		(rewrite->traits & TABLE_HAS_INNER_DEFAULT) ||
		((rewrite->traits & TABLE_HAS_DEFAULT) && has_null_test((Node *) root->parse, NULL));
}

static bool
find_operator(Oid *op, int16 strategy)
{
	*op = get_opfamily_member(INTEGER_BTREE_FAM_OID, INT8OID, INT8OID, strategy);
	return compat_may_execute(get_opcode(*op), GetUserId());
}

/* Anyone may have made a function, or even a schema, of that name.  So check that it is ours. */
static bool
find_function(Oid *function, Oid schema, const char *name, const Oid *types, int count)
{
	OwnFunction found;

	*function = function_named(schema, name, types, count);
	found = own_function(*function);
	return (found == OWN_BOUND || found == OWN_RANGE_DECIDES) &&
		   compat_may_execute(*function, GetUserId());
}

static bool
find_bounds(Rewrite *rewrite, Oid layout_type)
{
	const Oid types[] = {TIMESTAMPTZOID, BOOLOID, layout_type};
	Oid schema = type_schema(layout_type);

	rewrite->has_bounds =
		find_function(&rewrite->bound[LOWER], schema, "snowflake_lower_bound", types, 3) &&
		find_function(&rewrite->bound[UPPER], schema, "snowflake_upper_bound", types, 3) &&
		find_function(&rewrite->date_instant, schema, "snowflake_instant", &(Oid){DATEOID}, 1) &&
		find_function(&rewrite->timestamp_instant, schema, "snowflake_instant",
					  &(Oid){TIMESTAMPOID}, 1);
	return rewrite->has_bounds;
}

static bool
find_matches(Rewrite *rewrite, Oid layout_type)
{
	const Oid types[] = {INT8OID, layout_type, TEXTOID, ANYOID};
	Oid schema = get_namespace_oid("snowflake_internal", true);

	rewrite->has_matches =
		find_function(&rewrite->match[LOWER], schema, "first_match", types + 1, 3) &&
		find_function(&rewrite->match[UPPER], schema, "last_match", types + 1, 3) &&
		find_function(&rewrite->range_decides, schema, "range_decides", types, 4);
	return rewrite->has_matches;
}

/* A rewrite must need no right that the query does not.  False if a function is out of reach. */
static bool
find_functions(Rewrite *rewrite, const Condition *condition)
{
	Oid layout_type;

	if (is_bare(condition) ? rewrite->has_bounds : rewrite->has_matches)
		return true;
	rewrite->search->root->glob->dependsOnRole = true;
	layout_type = getBaseType(condition->time.layout->consttype);
	return find_operator(&rewrite->compare[LOWER], BTGreaterEqualStrategyNumber) &&
		   find_operator(&rewrite->compare[UPPER], BTLessEqualStrategyNumber) &&
		   (is_bare(condition) ? find_bounds : find_matches)(rewrite, layout_type);
}

/* Does the planner have a use for the condition as it is written, even if its range is exact? */
static bool
original_is_wanted(const Rewrite *rewrite, Node *qual, const Condition *condition)
{
	Relids others = pull_varnos(rewrite->search->root, (Node *) condition->operands);

	if (rewrite->only_adds || (rewrite->traits & TABLE_USES_TIME))
		return true;

	/* A chain's range cannot be sent to a foreign server, and is slow for each row of a join. */
	if (!is_bare(condition))
		return (rewrite->traits & TABLE_IS_FOREIGN) || !bms_is_empty(others);

	/* Between the times of two relations, it gives the other one a range too. */
	for (int relid = -1; (relid = bms_next_member(others, relid)) >= 0;)
	{
		TimeSearch other = {
			.root = rewrite->search->root, .relid = (Index) relid, .notes = rewrite->search->notes};

		if (condition_match(&other, qual, &(Condition){0}))
			return true;
	}
	return false;
}

static Expr *
make_call(Oid function, Oid result_type, List *args)
{
	return (Expr *) makeFuncExpr(function, result_type, copyObject(args), InvalidOid, InvalidOid,
								 COERCE_EXPLICIT_CALL);
}

static Expr *
make_id(int64 id, bool isnull)
{
	return (Expr *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(id), isnull,
							  FLOAT8PASSBYVAL);
}

static Expr *
compare_id(const Rewrite *rewrite, const TimeOfId *time, Side side, Expr *bound)
{
	Expr *qual = make_opclause(rewrite->compare[side], BOOLOID, false, time_of_id_bigint(time),
							   bound, InvalidOid, InvalidOid);

	set_opfuncid((OpExpr *) qual);
	return qual;
}

/* A bare comparison has functions of its own, which postgres_fdw can send to any release. */
static Expr *
bare_bound(const Rewrite *rewrite, const Condition *condition, Side side)
{
	bool inclusive = condition->strategy != BTLessStrategyNumber &&
					 condition->strategy != BTGreaterStrategyNumber;
	Expr *time = linitial(condition->operands);
	Oid type = getBaseType(exprType((Node *) time));
	Expr *bound;

	if (type != TIMESTAMPTZOID)
		time = make_call(type == DATEOID ? rewrite->date_instant : rewrite->timestamp_instant,
						 TIMESTAMPTZOID, list_make1(time));
	bound = make_call(rewrite->bound[side], INT8OID,
					  list_make3(time, makeBoolConst(inclusive, false), condition->time.layout));
	return IsA(time, Const) ? (Expr *) eval_const_expressions(NULL, (Node *) bound) : bound;
}

static List *
formula_arguments(const Condition *condition)
{
	Const *words = makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1,
							 CStringGetTextDatum(condition->words.data), false, false);

	return list_concat(list_make2(condition->time.layout, words), condition->operands);
}

/* A cached plan outlives a change of zone, so this answer is for any.  False if it must wait. */
static bool
solve_now(const Condition *condition, MatchingIds *matches)
{
	Operand operands[MAX_STEPS + 2];
	Formula formula = {condition->words.data, operands, 0};
	ListCell *cell;

	foreach (cell, condition->operands)
	{
		const Const *operand = lfirst(cell);

		if (!IsA(operand, Const))
			return false;
		operands[formula.operand_count++] =
			(Operand){getBaseType(operand->consttype), operand->constisnull, operand->constvalue};
	}
	*matches = formula_solve(&formula, DatumGetLayout(condition->time.layout->constvalue), true);
	return true;
}

static bool
bounds_side(const Condition *condition, Side side)
{
	return side == LOWER ? condition->strategy >= BTEqualStrategyNumber
						 : condition->strategy <= BTEqualStrategyNumber;
}

/* One or two comparisons of the id: with the given ids, or else with what is found at run time. */
static List *
make_range(const Rewrite *rewrite, const Condition *condition, const IdRange *ids)
{
	List *range = NIL;

	for (Side side = LOWER; side <= UPPER; side++)
	{
		Expr *bound;

		if (!bounds_side(condition, side))
			continue;
		if (ids != NULL)
			bound = make_id(side == LOWER ? ids->first : ids->last, ids->first > ids->last);
		else if (is_bare(condition))
			bound = bare_bound(rewrite, condition, side);
		else
			bound = make_call(rewrite->match[side], INT8OID, formula_arguments(condition));
		range = lappend(range, compare_id(rewrite, &condition->time, side, bound));
	}
	return range;
}

/* The condition, behind a cheap test that passes the ids which are in no doubt. */
static Expr *
make_recheck(const Rewrite *rewrite, const Condition *condition, Node *qual)
{
	List *arguments = lcons(time_of_id_bigint(&condition->time), formula_arguments(condition));

	return make_orclause(list_make2(make_call(rewrite->range_decides, BOOLOID, arguments), qual));
}

static bool
is_recheck(const BoolExpr *qual)
{
	const FuncExpr *first = linitial(qual->args);

	return IsA(first, FuncExpr) && own_function(first->funcid) == OWN_RANGE_DECIDES;
}

/* The ANDed quals that stand for one condition: its range, and what is left to test within that. */
static List *
derive_range(const Rewrite *rewrite, const Condition *condition, Node *qual, bool keeps_original)
{
	QueryNotes *notes = rewrite->search->notes;
	MatchingIds ids;
	bool is_solved = !is_bare(condition) && solve_now(condition, &ids);
	bool is_fixed = is_solved && !ids.depends_on_zone;
	bool is_exact = is_fixed ? memcmp(&ids.possible, &ids.certain, sizeof(IdRange)) == 0
							 : is_bare(condition) || condition->step_count == 0;
	List *range = make_range(rewrite, condition, is_fixed ? &ids.possible : NULL);
	List *needed = list_make1(qual);
	List *for_pruning = NIL;

	if (keeps_original)
		for_pruning = range;
	else if (condition->is_weaker)
		needed = lappend(range, qual);
	else
		needed = is_exact ? range : lappend(range, make_recheck(rewrite, condition, qual));

	/* Only constants keep partitions from being planned, so add the range that suits any zone. */
	if (is_solved && !is_fixed && (rewrite->traits & TABLE_HAS_CHILDREN))
		for_pruning = list_concat(for_pruning, make_range(rewrite, condition, &ids.possible));
	if (!rewrite->only_adds)
		notes->pruning_bounds = list_concat(notes->pruning_bounds, for_pruning);
	return list_concat(for_pruning, needed);
}

static void
note_sides(List **bounded_ids, const Condition *condition)
{
	BoundedId *bounded = NULL;
	ListCell *cell;

	foreach (cell, *bounded_ids)
		if (equal(((BoundedId *) lfirst(cell))->time.id, condition->time.id) &&
			equal(((BoundedId *) lfirst(cell))->time.layout, condition->time.layout))
			bounded = lfirst(cell);
	if (bounded == NULL)
	{
		bounded = palloc(sizeof(BoundedId));
		*bounded = (BoundedId){.time = condition->time};
		*bounded_ids = lappend(*bounded_ids, bounded);
	}
	bounded->sides[LOWER] |= bounds_side(condition, LOWER);
	bounded->sides[UPPER] |= bounds_side(condition, UPPER);
}

/* Is the table partitioned by ranges of this id, so that it can hold none below "first"? */
static bool
partitions_begin_at(const RelOptInfo *rel, const TimeOfId *time, int64 first)
{
	const PartitionBoundInfoData *bounds = rel->boundinfo;

	return bounds != NULL && rel->part_scheme->strategy == PARTITION_STRATEGY_RANGE &&
		   rel->part_scheme->partopfamily[0] == INTEGER_BTREE_FAM_OID &&
		   time_of_id_is_of(time, linitial(rel->partexprs[0])) &&
		   !partition_bound_has_default(bounds) &&
		   bounds->kind[0][0] == PARTITION_RANGE_DATUM_VALUE &&
		   DatumGetInt64(bounds->datums[0][0]) >= first;
}

/*
 * Closes an open side with the layout's first or last id, unless no other value can be there.  To
 * estimate a needless "id >= 0", the planner would read the index of every partition.
 */
static List *
close_open_side(const Rewrite *rewrite, const BoundedId *bounded, List *quals)
{
	const Layout *layout = DatumGetLayout(bounded->time.layout->constvalue);
	int64 first = layout_first_id(layout);
	int64 last = layout_last_id(layout);

	if (!bounded->sides[LOWER] && first != PG_INT64_MIN &&
		!partitions_begin_at(rewrite->search->rel, &bounded->time, first))
		return lcons(compare_id(rewrite, &bounded->time, LOWER, make_id(first, false)), quals);
	if (!bounded->sides[UPPER] && last != PG_INT64_MAX)
		return lappend(quals, compare_id(rewrite, &bounded->time, UPPER, make_id(last, false)));
	return quals;
}

/* Each arm is itself an AND list, which keeps the tree as flat as the planner needs. */
static Expr *
rewrite_or(Rewrite *rewrite, BoolExpr *qual)
{
	List *arms = NIL;
	bool changed = false;
	ListCell *cell;

	if (is_recheck(qual))
		return (Expr *) qual;
	foreach (cell, qual->args)
	{
		List *conjuncts = make_ands_implicit(lfirst(cell));
		List *rewritten = rewrite_list(rewrite, conjuncts);
		Expr *arm = make_ands_explicit(rewritten);

		changed |= rewritten != conjuncts;
		arms = is_orclause(arm) ? list_concat(arms, ((BoolExpr *) arm)->args) : lappend(arms, arm);
	}
	return changed && !rewrite->may_misprune ? make_orclause(arms) : (Expr *) qual;
}

static bool
puts_out_only(const Query *query, const Expr *expression)
{
	return !query->hasAggs && list_length(query->targetList) == 1 &&
		   equal(expression, linitial_node(TargetEntry, query->targetList)->expr);
}

/*
 * The time is NULL exactly when the id is, and only on the id can an index find or skip the NULLs.
 * But "id IS NOT NULL" passes a value that is no id.  So for that test the query must put out the
 * time, whose error then shows.  The one that the planner makes for min() or max() does.
 */
static NullTest *
rewrite_null_test(Rewrite *rewrite, NullTest *qual)
{
	NullTest *on_id;
	TimeOfId time;

	if (rewrite->only_adds ||
		(qual->nulltesttype == IS_NOT_NULL &&
		 !puts_out_only(rewrite->search->root->parse, qual->arg)) ||
		!time_of_id_find(rewrite->search, (Node *) qual->arg, &time))
		return qual;
	look_up_traits(rewrite);
	if (rewrite->traits & (TABLE_USES_TIME | TABLE_HAS_DEFAULT))
		return qual;
	on_id = copyObject(qual);
	on_id->arg = time_of_id_bigint(&time);
	return on_id;
}

/* The ANDed quals that stand for this one. */
static List *
rewrite_qual(Rewrite *rewrite, Node *qual, List **bounded_ids)
{
	Condition condition;
	bool keeps_original;
	Expr *equalities;

	if (is_orclause(qual))
		return list_make1(rewrite_or(rewrite, (BoolExpr *) qual));
	if (IsA(qual, NullTest))
		return list_make1(rewrite_null_test(rewrite, (NullTest *) qual));
	if (!condition_match(rewrite->search, qual, &condition) || !find_functions(rewrite, &condition))
		return list_make1(qual);
	look_up_traits(rewrite);

	/*
	 * The planner takes a condition and its range for independent, and expects too few rows of the
	 * two together.  So the range goes beside it only to leave out children or to tell a foreign
	 * server.  Otherwise just the table's indexes get it, through ranges_implied_by().
	 */
	keeps_original = original_is_wanted(rewrite, qual, &condition);
	if (keeps_original && !rewrite->only_adds &&
		!(rewrite->traits & (TABLE_HAS_CHILDREN | TABLE_IS_FOREIGN)))
		return list_make1(qual);

	equalities = rewrite->may_misprune ? NULL : condition_as_equalities(qual);
	if (equalities != NULL)
		return rewrite_list(rewrite, list_make1(equalities));
	note_sides(bounded_ids, &condition);
	return derive_range(rewrite, &condition, qual, keeps_original);
}

/* Returns the very list if nothing changes. */
static List *
rewrite_list(Rewrite *rewrite, List *quals)
{
	List *bounded_ids = NIL;
	List *result = NIL;
	bool changed = false;
	ListCell *cell;

	check_stack_depth();
	foreach (cell, quals)
	{
		List *rewritten = rewrite_qual(rewrite, lfirst(cell), &bounded_ids);

		CHECK_FOR_INTERRUPTS();
		changed |= linitial(rewritten) != lfirst(cell);
		result = list_concat(result, rewritten);
	}
	foreach (cell, bounded_ids)
		result = close_open_side(rewrite, lfirst(cell), result);
	return changed ? result : quals;
}

/* Quals that select the same rows as these, of those with valid ids.  It may be the very list. */
List *
ranges_rewrite(TimeSearch *search, List *quals)
{
	return rewrite_list(&(Rewrite){.search = search}, quals);
}

/* New quals on the id that a row passes if it passes these.  None has a side effect. */
List *
ranges_implied_by(TimeSearch *search, List *quals)
{
	List *both = rewrite_list(&(Rewrite){.search = search, .only_adds = true}, quals);
	List *implied = NIL;
	ListCell *cell;

	if (both == quals)
		return NIL;
	foreach (cell, both)
		if (!list_member(quals, lfirst(cell)) && !contain_volatile_functions(lfirst(cell)) &&
			!contain_subplans(lfirst(cell)))
			implied = lappend(implied, lfirst(cell));
	return implied;
}
