/*
 * conditions.c
 *		Recognising a condition on the time of an id, and writing it down as a formula.
 *
 * A condition is a comparison, an IN list, a range's containment or a row comparison.  Its subject
 * is the time, wrapped in any chain of the functions in the table below.  Each of those is made
 * of steps that keep or reverse order, or nearly so, and that undo_steps.c can undo.  Only the
 * server's own functions and operators are recognised, since we must know what they compute.
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "base/compat.h"
#include "planner/bounds.h"
#include "planner/conditions.h"

/* A longer IN list is only bounded by its least and greatest values. */
#define MAX_EQUALITIES 100

typedef struct Link
{
	Oid function;
	int position;	   /* of the argument that comes from the time */
	const char *steps; /* a digit gives the step before it that argument to work with */
	int field;		   /* what extract() must be asked for */
} Link;

static const Link links[] = {
	{F_DATE_TIMESTAMPTZ, 0, .steps = "local day "},
	{F_DATE_TIMESTAMP, 0, .steps = "day "},
	{F_TIMESTAMP_TIMESTAMPTZ, 0, .steps = "local "},
	{F_TIMESTAMP_DATE, 0, .steps = ""},
	{F_TIMESTAMPTZ_TIMESTAMP, 0, .steps = "instant "},
	{F_TIMESTAMPTZ_DATE, 0, .steps = "instant "},
	{F_TIMESTAMP_TIMESTAMP_INT4, 0, .steps = "precision1 "},
	{F_TIMESTAMPTZ_TIMESTAMPTZ_INT4, 0, .steps = "precision1 "},

	{F_TIMEZONE_TEXT_TIMESTAMPTZ, 1, .steps = "local_in0 "},
	{F_TIMEZONE_INTERVAL_TIMESTAMPTZ, 1, .steps = "local_in0 "},
	{F_TIMEZONE_TEXT_TIMESTAMP, 1, .steps = "instant_in0 "},
	{F_TIMEZONE_INTERVAL_TIMESTAMP, 1, .steps = "instant_in0 "},

	{F_DATE_TRUNC_TEXT_TIMESTAMP, 1, .steps = "trunc0 "},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ, 1, .steps = "local trunc0 instant "},
	{F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT, 1, .steps = "local_in2 trunc0 instant_in2 "},
	{F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP, 1, .steps = "minus2 bin0 plus2 "},
	{F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ, 1, .steps = "minus2 bin0 plus2 "},

	{F_TIMESTAMPTZ_PL_INTERVAL, 0, .steps = "later1 "},
	{F_TIMESTAMPTZ_MI_INTERVAL, 0, .steps = "earlier1 "},
	{F_TIMESTAMP_PL_INTERVAL, 0, .steps = "plus1 "},
	{F_TIMESTAMP_MI_INTERVAL, 0, .steps = "minus1 "},
	{F_DATE_PL_INTERVAL, 0, .steps = "plus1 "},
	{F_DATE_MI_INTERVAL, 0, .steps = "minus1 "},
	{F_DATE_PLI, 0, .steps = "plus1 "},
	{F_DATE_MII, 0, .steps = "minus1 "},

	{F_TIMESTAMPTZ_MI, 0, .steps = "minus1 "},
	{F_TIMESTAMPTZ_MI, 1, .steps = "negate plus0 "},
	{F_TIMESTAMP_MI, 0, .steps = "minus1 "},
	{F_TIMESTAMP_MI, 1, .steps = "negate plus0 "},
	{F_DATE_MI, 0, .steps = "minus1 day_count "},
	{F_DATE_MI, 1, .steps = "negate plus0 day_count "},

	{F_EXTRACT_TEXT_TIMESTAMPTZ, 1, .steps = "epoch ", .field = DTK_EPOCH},
	{F_EXTRACT_TEXT_TIMESTAMP, 1, .steps = "epoch ", .field = DTK_EPOCH},
	{F_EXTRACT_TEXT_DATE, 1, .steps = "epoch ", .field = DTK_EPOCH},
	{F_EXTRACT_TEXT_INTERVAL, 1, .steps = "", .field = DTK_EPOCH},
	{F_EXTRACT_TEXT_TIMESTAMPTZ, 1, .steps = "local year ", .field = DTK_YEAR},
	{F_EXTRACT_TEXT_TIMESTAMP, 1, .steps = "year ", .field = DTK_YEAR},
	{F_EXTRACT_TEXT_DATE, 1, .steps = "year ", .field = DTK_YEAR},
	{F_DATE_PART_TEXT_TIMESTAMPTZ, 1, .steps = "epoch float ", .field = DTK_EPOCH},
	{F_DATE_PART_TEXT_TIMESTAMP, 1, .steps = "epoch float ", .field = DTK_EPOCH},
	{F_DATE_PART_TEXT_INTERVAL, 1, .steps = "float ", .field = DTK_EPOCH},
	{F_DATE_PART_TEXT_TIMESTAMPTZ, 1, .steps = "local year ", .field = DTK_YEAR},
	{F_DATE_PART_TEXT_TIMESTAMP, 1, .steps = "year ", .field = DTK_YEAR},

	{F_FLOAT8_NUMERIC, 0, .steps = "float "},
	{F_FLOOR_NUMERIC, 0, .steps = "floor "},
	{F_FLOOR_FLOAT8, 0, .steps = "floor "},
	{F_INT4_NUMERIC, 0, .steps = "round "},
	{F_INT8_NUMERIC, 0, .steps = "round "},
	{F_INT4_FLOAT8, 0, .steps = "round "},
	{F_INT8_FLOAT8, 0, .steps = "round "},
};

static Oid
base_type(Node *expression)
{
	return getBaseType(exprType(expression));
}

static bool
asks_for_field(List *args, int field)
{
	Const *name = linitial(args);

	return IsA(name, Const) && !name->constisnull && calendar_unit(name->constvalue) == field;
}

static void
add_steps(Condition *condition, const char *steps, List *args)
{
	for (const char *next = steps; *next != '\0'; next++)
	{
		if (isdigit((unsigned char) *next))
			condition->operands = lappend(condition->operands, list_nth(args, *next - '0'));
		else
			appendStringInfoChar(&condition->words, *next);
		condition->step_count += *next == ' ';
	}
	if (strstr(steps, "negate") != NULL)
		condition->strategy = BTCommuteStrategyNumber(condition->strategy);
}

static bool
match_chain(TimeSearch *search, Node *node, Condition *condition, int depth)
{
	Oid function;
	List *args;

	node = time_of_id_unwrap(search, node);
	if (time_of_id_find(search, node, &condition->time))
	{
		initStringInfo(&condition->words);
		return true;
	}
	if ((!IsA(node, FuncExpr) && !IsA(node, OpExpr)) || depth >= (MAX_STEPS - 1) / 3)
		return false;
	function = IsA(node, FuncExpr) ? ((FuncExpr *) node)->funcid : ((OpExpr *) node)->opfuncid;
	args = IsA(node, FuncExpr) ? ((FuncExpr *) node)->args : ((OpExpr *) node)->args;

	for (const Link *link = links; link < links + lengthof(links); link++)
		if (link->function == function && (link->field == 0 || asks_for_field(args, link->field)) &&
			compat_may_execute(function, GetUserId()) &&
			match_chain(search, list_nth(args, link->position), condition, depth + 1))
		{
			add_steps(condition, link->steps, args);
			condition->link_count++;
			return true;
		}
	return false;
}

static bool
match_subject(TimeSearch *search, Node *subject, Condition *condition)
{
	/* Left as "less", the strategy says that the chain keeps order. */
	*condition = (Condition){.subject = subject, .strategy = BTLessStrategyNumber};
	return match_chain(search, subject, condition, 0);
}

/* A time is compared with a date or a local time in the session's zone. */
static void
add_test(Condition *condition, const char *word, int strategy, Node *value, Oid value_type)
{
	bool subject_has_zone = base_type(condition->subject) == TIMESTAMPTZOID;

	if (subject_has_zone != (value_type == TIMESTAMPTZOID))
	{
		appendStringInfoString(&condition->words, subject_has_zone ? "local " : "instant ");
		condition->step_count++;
	}
	appendStringInfoString(&condition->words, word);
	condition->operands = lappend(condition->operands, value);
	condition->strategy =
		condition->strategy == BTLessStrategyNumber ? strategy : BTCommuteStrategyNumber(strategy);
}

/* InvalidStrategy, unless it is one of PostgreSQL's own comparisons for the subject's type. */
static int
strategy_of(Oid op, Node *subject)
{
	if (op >= FirstNormalObjectId)
		return InvalidStrategy;
	return get_op_opfamily_strategy(
		op, lookup_type_cache(base_type(subject), TYPECACHE_BTREE_OPFAMILY)->btree_opf);
}

static bool
match_comparison(TimeSearch *search, Oid op, Node *left, Node *right, Condition *condition)
{
	bool on_left = match_subject(search, left, condition);
	Node *value = on_left ? right : left;
	int strategy;

	if (!on_left && !match_subject(search, right, condition))
		return false;
	strategy = strategy_of(op, condition->subject);
	if (strategy == InvalidStrategy)
		return false;
	if (!on_left)
		strategy = BTCommuteStrategyNumber(strategy);
	condition->is_comparison = true;
	add_test(condition, test_word(strategy), strategy, value, base_type(value));
	return true;
}

static bool
match_range(TimeSearch *search, Node *subject, Node *range, Condition *condition)
{
	Oid type = base_type(range);

	if ((type != TSTZRANGEOID && type != TSRANGEOID && type != DATERANGEOID) ||
		!match_subject(search, subject, condition))
		return false;
	add_test(condition, "within", BTEqualStrategyNumber, range, base_type(subject));
	return true;
}

static bool
match_array(TimeSearch *search, const ScalarArrayOpExpr *qual, Condition *condition)
{
	Node *array = lsecond(qual->args);

	if (!qual->useOr || !match_subject(search, linitial(qual->args), condition) ||
		strategy_of(qual->opno, condition->subject) != BTEqualStrategyNumber ||
		!is_on_line(get_element_type(base_type(array))))
		return false;
	add_test(condition, "in", BTEqualStrategyNumber, array, get_element_type(base_type(array)));
	condition->is_weaker = true;
	return true;
}

/* Paging by (get_ts(id), id) is a range of ids.  Of any other row, only the time is of use. */
static bool
match_row(TimeSearch *search, const RowCompareExpr *qual, Condition *condition)
{
	bool on_left;
	Node *id;
	Node *tie;

	if (!match_comparison(search, linitial_oid(qual->opnos), linitial(qual->largs),
						  linitial(qual->rargs), condition))
		return false;
	on_left = condition->subject == linitial(qual->largs);
	id = lsecond(on_left ? qual->largs : qual->rargs);
	tie = lsecond(on_left ? qual->rargs : qual->largs);
	condition->is_comparison = false;

	if (condition->step_count == 0 && list_length(qual->opnos) == 2 &&
		time_of_id_is_of(&condition->time, id) &&
		strategy_of(lsecond_oid(qual->opnos), id) != InvalidStrategy)
	{
		if (base_type(tie) != INT8OID)
			tie = eval_const_expressions(
				NULL, (Node *) makeFuncExpr(base_type(tie) == INT4OID ? F_INT8_INT4 : F_INT8_INT2,
											INT8OID, list_make1(tie), InvalidOid, InvalidOid,
											COERCE_EXPLICIT_CAST));
		condition->operands = lappend(condition->operands, tie);
		return true;
	}
	if (condition->words.data[condition->words.len - 1] != '=')
		appendStringInfoChar(&condition->words, '=');
	condition->is_weaker = true;
	return true;
}

static bool
match_shape(TimeSearch *search, Node *qual, Condition *condition)
{
	const OpExpr *op = (OpExpr *) qual;

	if (IsA(qual, ScalarArrayOpExpr))
		return match_array(search, (ScalarArrayOpExpr *) qual, condition);
	if (IsA(qual, RowCompareExpr))
		return match_row(search, (RowCompareExpr *) qual, condition);
	if (!IsA(qual, OpExpr) || list_length(op->args) != 2)
		return false;
	if (op->opfuncid == F_ELEM_CONTAINED_BY_RANGE)
		return match_range(search, linitial(op->args), lsecond(op->args), condition);
	if (op->opfuncid == F_RANGE_CONTAINS_ELEM)
		return match_range(search, lsecond(op->args), linitial(op->args), condition);
	return match_comparison(search, op->opno, linitial(op->args), lsecond(op->args), condition);
}

/*
 * An operand may come from another relation, which allows a parameterized scan.  But such
 * an equality is left alone, since it could be a hash or merge join.
 */
bool
condition_match(TimeSearch *search, Node *qual, Condition *condition)
{
	Node *operands;
	Relids relations;

	if (!match_shape(search, qual, condition))
		return false;
	operands = (Node *) condition->operands;
	relations = pull_varnos(search->root, operands);
	if (condition->is_comparison && condition->strategy == BTEqualStrategyNumber
			? !bms_is_empty(relations)
			: bms_is_member((int) search->relid, relations))
		return false;
	return !contain_volatile_functions(operands) && !contain_subplans(operands);
}

static List *
array_elements(Node *array)
{
	Const *constant = (Const *) array;
	List *elements = NIL;
	ArrayIterator iterator;
	Oid type = get_element_type(base_type(array));
	Datum value;
	bool isnull;

	if (IsA(array, ArrayExpr) && !((ArrayExpr *) array)->multidims)
		return ((ArrayExpr *) array)->elements;
	if (!IsA(array, Const) || constant->constisnull)
		return NIL;
	iterator = array_create_iterator(DatumGetArrayTypeP(constant->constvalue), 0, NULL);
	while (list_length(elements) <= MAX_EQUALITIES && array_iterate(iterator, &value, &isnull))
		if (!isnull)
			elements = lappend(elements, makeConst(type, -1, InvalidOid, get_typlen(type), value,
												   false, get_typbyval(type)));
	return elements;
}

/* A short IN list as an OR, or NULL. */
Expr *
condition_as_equalities(Node *qual)
{
	const ScalarArrayOpExpr *in = (ScalarArrayOpExpr *) qual;
	List *elements = IsA(qual, ScalarArrayOpExpr) ? array_elements(lsecond(in->args)) : NIL;
	List *arms = NIL;
	ListCell *cell;

	if (elements == NIL || list_length(elements) > MAX_EQUALITIES)
		return NULL;
	foreach (cell, elements)
	{
		arms = lappend(arms, make_opclause(in->opno, BOOLOID, false, copyObject(linitial(in->args)),
										   lfirst(cell), InvalidOid, in->inputcollid));
		set_opfuncid(llast(arms));
	}
	return list_length(arms) == 1 ? linitial(arms) : make_orclause(arms);
}
