/*
 * time_range.c
 *		One condition on the time of an id, as a range of ids.
 *
 * Where the range may be too wide, the condition stays, behind a cheap test for the ids that
 * are in no doubt.  So it runs only for rows near an end of the range.  A bound is NULL where
 * no id qualifies, and is otherwise an id of the layout.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "base/sql_values.h"
#include "planner/time_range.h"
#include "planner/time_steps.h"

/* Marks for a bound.  They go in OpExpr.location, which equal() ignores and copies keep. */
#define FOR_PRUNING (-2)
#define BESIDE_ORIGINAL (-3)

static bool
is_marked(const Expr *qual, int mark)
{
	return IsA(qual, OpExpr) && ((const OpExpr *) qual)->location == mark;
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
compare_id(const RangeOptions *options, const IdTime *id_time, bool upper, Expr *bound)
{
	Expr *qual =
		make_opclause(upper ? options->functions.at_most : options->functions.at_least, BOOLOID,
					  false, copyObject(id_time->id), bound, InvalidOid, InvalidOid);

	set_opfuncid((OpExpr *) qual);
	return qual;
}

/* GREATEST(id, -1) <> -1.  To estimate "id >= 0", the planner would read each partition's index. */
static Expr *
make_sign_test(const IdTime *id_time)
{
	MinMaxExpr *greatest = makeNode(MinMaxExpr);
	Expr *qual =
		make_opclause(get_negator(lookup_type_cache(INT8OID, TYPECACHE_EQ_OPR)->eq_opr), BOOLOID,
					  false, (Expr *) greatest, make_id(-1, false), InvalidOid, InvalidOid);

	greatest->minmaxtype = INT8OID;
	greatest->op = IS_GREATEST;
	greatest->args = list_make2(copyObject(id_time->id), make_id(-1, false));
	greatest->location = -1;
	set_opfuncid((OpExpr *) qual);
	return qual;
}

/* Keeps out what is no id of the layout.  NULL if every bigint on that side is one. */
Expr *
range_end(const RangeOptions *options, const IdTime *id_time, bool upper)
{
	const Layout *layout = DatumGetLayout(id_time->layout->constvalue);
	int64 id = upper ? layout_last_id(layout) : layout_first_id(layout);

	if (id == (upper ? PG_INT64_MAX : PG_INT64_MIN))
		return NULL;
	if (!upper && options->reads_few)
		return make_sign_test(id_time);
	return compare_id(options, id_time, upper, make_id(id, false));
}

/* Through functions that postgres_fdw can send to any version. */
static Expr *
bare_bound(const TimeFunctions *functions, const Condition *condition, bool upper)
{
	bool inclusive = condition->strategy != BTLessStrategyNumber &&
					 condition->strategy != BTGreaterStrategyNumber;
	Expr *time = linitial(condition->operands);
	Oid type = getBaseType(exprType((Node *) time));
	Expr *bound;

	if (type != TIMESTAMPTZOID)
		time = make_call(type == DATEOID ? functions->date_instant : functions->timestamp_instant,
						 TIMESTAMPTZOID, list_make1(time));
	bound = make_call(upper ? functions->upper_bound : functions->lower_bound, INT8OID,
					  list_make3(time, makeBoolConst(inclusive, false), condition->id_time.layout));
	return IsA(time, Const) ? (Expr *) eval_const_expressions(NULL, (Node *) bound) : bound;
}

static List *
formula_arguments(const Condition *condition)
{
	Const *words = makeConst(TEXTOID, -1, DEFAULT_COLLATION_OID, -1,
							 CStringGetTextDatum(condition->words.data), false, false);

	return list_concat(list_make2(condition->id_time.layout, words), condition->operands);
}

/* A cached plan outlives a change of zone, so this answer is for any.  False if it must wait. */
static bool
solve_now(const Condition *condition, Matches *matches)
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
	*matches = formula_solve(&formula, DatumGetLayout(condition->id_time.layout->constvalue), true);
	return true;
}

/* The comparison for one side, or NULL if the condition leaves it open. */
static Expr *
make_side(const RangeOptions *options, const Condition *condition, bool upper, const Matches *known)
{
	const TimeFunctions *functions = &options->functions;
	Expr *bound;

	if (upper ? condition->strategy > BTEqualStrategyNumber
			  : condition->strategy < BTEqualStrategyNumber)
		return NULL;
	if (condition_is_bare(condition))
		bound = bare_bound(functions, condition, upper);
	else if (known != NULL)
		bound = make_id(upper ? known->possible.last : known->possible.first,
						known->possible.first > known->possible.last);
	else
		bound = make_call(upper ? functions->last_match : functions->first_match, INT8OID,
						  formula_arguments(condition));
	bound = compare_id(options, &condition->id_time, upper, bound);
	if (options->keep_original)
		castNode(OpExpr, bound)->location = BESIDE_ORIGINAL;
	return bound;
}

static Expr *
make_recheck(const RangeOptions *options, const Condition *condition, Expr *qual)
{
	Expr *decides = make_call(options->functions.range_decides, BOOLOID,
							  lcons(condition->id_time.id, formula_arguments(condition)));

	return make_orclause(list_make2(decides, qual));
}

Replacement
range_replace(const RangeOptions *options, const Condition *condition, Expr *qual)
{
	Matches matches;
	bool solved = !condition_is_bare(condition) && solve_now(condition, &matches);
	const Matches *known = solved && !matches.depends_on_zone ? &matches : NULL;
	bool exact =
		known != NULL ? known->exact : condition_is_bare(condition) || condition->step_count == 0;
	Replacement result = {make_side(options, condition, false, known),
						  make_side(options, condition, true, known), NIL};

	if (options->keep_original || condition->is_weaker)
		result.rest = list_make1(qual);
	else if (!exact)
		result.rest = list_make1(make_recheck(options, condition, qual));

	for (int upper = 0; upper < 2 && solved && known == NULL && options->prunes; upper++)
		if ((upper ? result.upper : result.lower) != NULL)
		{
			result.rest = lappend(result.rest, make_side(options, condition, upper, &matches));
			llast_node(OpExpr, result.rest)->location = FOR_PRUNING;
		}
	return result;
}

/* Once partitions are chosen, such bounds would only be estimated and tested for each. */
void
range_forget_pruning(RelOptInfo *parent)
{
	ListCell *cell;

	foreach (cell, parent->baserestrictinfo)
		if (is_marked(lfirst_node(RestrictInfo, cell)->clause, FOR_PRUNING))
			parent->baserestrictinfo = foreach_delete_current(parent->baserestrictinfo, cell);
}

/* Is it a bound that says again what another qual says? */
bool
range_repeats_condition(const RestrictInfo *qual)
{
	return is_marked(qual->clause, BESIDE_ORIGINAL);
}
