/*
 * counted_tests.c
 *		Rewriting a list of quals so that it takes no counted row for older than it can be.
 *
 * A counted row's true time lies between the epoch and its youngest, as counted_rows.c has it.  The
 * quals as written judge it at the epoch.  So they are asked again, with at_youngest() around each
 * value that is used as a time, and an answer that differs is an error.  "id < $1" gets
 *
 *		refuse_counted(id is counted AND id < $1 AND (at_youngest(id, $1) < $1) IS NOT TRUE)
 *
 * That holds for a test of any shape, and costs any other row one comparison.  The key of our calls
 * also marks a list that has been seen to, since the planner brings us to a level many times.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/namespace.h"
#include "catalog/pg_language.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "base/compat.h"
#include "planner/own_calls.h"
#include "safeguards/counted_origins.h"
#include "safeguards/counted_rows.h"
#include "safeguards/counted_tests.h"

/* An id or its time, which the quals use as a time. */
typedef struct Subject
{
	Node *value;
	Origin origin;
} Subject;

typedef struct Guarding
{
	PlannerInfo *root;
	List *subjects;
	bool is_having;
	bool is_guarded; /* by an earlier visit */
} Guarding;

/* "lesser < greater", or "<=", of two integers. */
typedef struct Inequality
{
	Node *lesser;
	Node *greater;
} Inequality;

static const Oid at_youngest_types[] = {INTERNALOID, ANYELEMENTOID, INT8OID, REGCLASSOID, INT2OID};
static const Oid refuse_types[] = {INTERNALOID, BOOLOID, REGCLASSOID, INT2OID, BOOLOID};

/* InvalidOid until the database is updated.  Only a superuser can make a function in C. */
static Oid
internal_function(const char *name, const Oid types[5])
{
	HeapTuple row = SearchSysCacheCopy3(
		PROCNAMEARGSNSP, CStringGetDatum(name), PointerGetDatum(buildoidvector(types, 5)),
		ObjectIdGetDatum(get_namespace_oid("snowflake_internal", true)));
	Form_pg_proc function = HeapTupleIsValid(row) ? (Form_pg_proc) GETSTRUCT(row) : NULL;

	return function != NULL && function->prolang == ClanguageId ? function->oid : InvalidOid;
}

static Const *
constant(Oid type, Datum value)
{
	return makeConst(type, -1, InvalidOid, get_typlen(type), value, false, get_typbyval(type));
}

/* The arguments get the key in front. */
static Node *
internal_call(const char *name, const Oid *types, List *arguments)
{
	return (Node *) makeFuncExpr(internal_function(name, types), exprType(linitial(arguments)),
								 lcons(makeNullConst(INTERNALOID, -1, InvalidOid), arguments),
								 InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL);
}

static Expr *
is_less(void *lesser, void *greater)
{
	return make_opclause(lookup_type_cache(exprType(lesser), TYPECACHE_LT_OPR)->lt_opr, BOOLOID,
						 false, copyObjectImpl(lesser), copyObjectImpl(greater), InvalidOid,
						 InvalidOid);
}

static Expr *
is_not_true(Expr *test)
{
	BooleanTest *negation = makeNode(BooleanTest);

	negation->arg = test;
	negation->booltesttype = IS_NOT_TRUE;
	negation->location = -1;
	return (Expr *) negation;
}

static bool
is_inequality(Node *node, Inequality *sides)
{
	const OpExpr *test = (OpExpr *) node;
	int strategy = IsA(node, OpExpr) ? get_op_opfamily_strategy(test->opno, INTEGER_BTREE_FAM_OID)
									 : InvalidStrategy;

	if (strategy == InvalidStrategy || strategy == BTEqualStrategyNumber)
		return false;
	sides->lesser = list_nth(test->args, strategy > BTEqualStrategyNumber);
	sides->greater = list_nth(test->args, strategy < BTEqualStrategyNumber);
	return true;
}

/* Is the value one of our ids, and the bound perhaps a time?  Another row's id is not. */
static bool
may_bound_time(const Guarding *guarding, Node *value, Node *bound, Origin *origin)
{
	Origin other;

	return exprType(value) == INT8OID && exprType(bound) == INT8OID &&
		   origin_find(guarding->root, value, origin) &&
		   (is_constant(bound)
				? bound_is_time(&origin->layout, DatumGetInt64(((Const *) bound)->constvalue))
				: !origin_find(guarding->root, bound, &other));
}

static Node *
at_youngest(Guarding *guarding, Node *value, Node *bound, const Origin *origin)
{
	Subject *subject = NULL;
	ListCell *cell;

	if (guarding->is_having && !IsA(value, Aggref))
		return value; /* it may be a mere part of what is grouped by */
	foreach (cell, guarding->subjects)
		if (equal(((Subject *) lfirst(cell))->value, value))
			subject = lfirst(cell);
	if (subject == NULL)
	{
		subject = palloc(sizeof(Subject));
		*subject = (Subject){value, *origin};
		guarding->subjects = lappend(guarding->subjects, subject);
	}
	return internal_call("at_youngest", at_youngest_types,
						 list_make4(copyObject(value),
									bound != NULL ? copyObject(bound)
												  : (Node *) makeNullConst(INT8OID, -1, InvalidOid),
									constant(REGCLASSOID, ObjectIdGetDatum(origin->table)),
									constant(INT2OID, Int16GetDatum(origin->column))));
}

/* The place of the id in get_ts(id) or (decode_id(id)).ts, and otherwise NULL. */
static ListCell *
decoded_id(Node *node)
{
	OwnFunction wanted = OWN_GET_TS;

	if (IsA(node, FieldSelect) && exprType(node) == TIMESTAMPTZOID)
	{
		node = (Node *) ((FieldSelect *) node)->arg;
		wanted = OWN_READS_ID;
	}
	return is_own_call(node, wanted) ? list_head(((FuncExpr *) node)->args) : NULL;
}

/* A copy, with at_youngest() around each value that is used as a time. */
static Node *
ask_at_youngest(Node *node, Guarding *guarding)
{
	Inequality sides;
	Origin origin;

	if (node == NULL)
		return NULL;
	if (IsA(node, Const) && ((Const *) node)->consttype == INTERNALOID)
		guarding->is_guarded = true;
	if (decoded_id(node) != NULL && origin_find(guarding->root, lfirst(decoded_id(node)), &origin))
	{
		Node *copy = copyObject(node);

		lfirst(decoded_id(copy)) = at_youngest(guarding, lfirst(decoded_id(node)), NULL, &origin);
		return copy;
	}
	if (origin_may_be_time(node) && origin_find(guarding->root, node, &origin))
		return at_youngest(guarding, node, NULL, &origin);

	for (int side = 0; side < 2 && is_inequality(node, &sides); side++)
	{
		List *operands = ((OpExpr *) node)->args;
		Node *value = list_nth(operands, side);
		Node *bound = list_nth(operands, 1 - side);

		if (may_bound_time(guarding, value, bound, &origin))
		{
			OpExpr *test = copyObject((OpExpr *) node);

			lfirst(list_nth_cell(test->args, side)) = at_youngest(guarding, value, bound, &origin);
			return (Node *) test;
		}
	}

	/* The columns within these are not at hand where the quals are tested. */
	if (IsA(node, Aggref) || IsA(node, GroupingFunc) || IsA(node, PlaceHolderVar))
		return node;
	return expression_tree_mutator(node, ask_at_youngest, guarding);
}

/* The number with which the qual bounds an id from below, or NULL. */
static Node *
lower_bound(const PlannerInfo *root, Node *qual, Subject *bounded)
{
	Inequality sides;

	if (!is_inequality(qual, &sides) || contain_var_clause(sides.lesser) ||
		!origin_find(root, sides.greater, &bounded->origin))
		return NULL;
	bounded->value = sides.greater;
	return sides.lesser;
}

/*
 * Quals that hold if the subject is counted, and the user has not chosen to take such rows by
 * bounding the id from below.  A bigint of 0 is no such choice: min_id() gives that before the
 * epoch.
 */
static List *
is_counted_unasked(PlannerInfo *root, const Subject *subject, List *quals)
{
	Oid type = exprType(subject->value);
	IdRange counted = counted_values(&subject->origin.layout, type);
	List *tests =
		list_make2(is_less(subject->value, constant(type, Int64GetDatum(counted.last + 1))),
				   is_less(constant(type, Int64GetDatum(counted.first - 1)), subject->value));
	ListCell *cell;

	foreach (cell, quals)
	{
		Subject bounded;
		Node *bound = lower_bound(root, lfirst(cell), &bounded);

		if (bound == NULL || bounded.origin.table != subject->origin.table ||
			bounded.origin.column != subject->origin.column ||
			!bms_equal(pull_varnos(root, bounded.value), pull_varnos(root, subject->value)))
			continue;
		if (exprType(bound) != INT8OID)
			return NIL;
		tests = lappend(tests, is_not_true(is_less(constant(INT8OID, Int64GetDatum(0)), bound)));
	}
	return tests;
}

static Expr *
refusal(const Subject *subject, List *is_misjudged, bool is_keeping)
{
	return (Expr *) internal_call(
		"refuse_counted", refuse_types,
		list_make4(make_ands_explicit(copyObject(is_misjudged)),
				   constant(REGCLASSOID, ObjectIdGetDatum(subject->origin.table)),
				   constant(INT2OID, Int16GetDatum(subject->origin.column)),
				   makeBoolConst(is_keeping, false)));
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

/* The same list, unless it uses one of our ids as a time. */
List *
counted_guard_quals(PlannerInfo *root, List *quals, Effect effect)
{
	Guarding guarding = {.root = root, .is_having = quals == (List *) root->parse->havingQual};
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
		Node *asked = effect != EFFECT_EITHER && lower_bound(root, qual, &bounded) != NULL
						  ? qual
						  : ask_at_youngest(qual, &guarding);

		/* The other quals are repeated, so that no row is refused that they leave out. */
		if (guarding.subjects != NIL && !equal(asked, qual))
			changed = lappend(changed, qual);
		else if (contain_volatile_functions(qual))
			continue;
		as_written = lappend(as_written, qual);
		as_youngest = lappend(as_youngest, asked);
	}
	if (changed == NIL || guarding.is_guarded ||
		!OidIsValid(internal_function("refuse_counted", refuse_types)))
		return quals;

	foreach (cell, guarding.subjects)
	{
		const Subject *subject = lfirst(cell);
		List *is_misjudged = is_counted_unasked(root, subject, quals);

		if (effect == EFFECT_EITHER)
			arms = lappend(
				arms, make_andclause(lappend(is_counted_unasked(root, subject, NIL),
											 is_not_true(refusal(subject, as_youngest, true)))));
		if (is_misjudged == NIL)
			continue;
		is_misjudged = lappend(list_concat(is_misjudged, as_written),
							   is_not_true(make_ands_explicit(as_youngest)));
		guards = lappend(guards, effect == EFFECT_VISIBLE
									 ? is_not_true(make_andclause(copyObject(is_misjudged)))
									 : refusal(subject, is_misjudged, false));
	}
	return list_concat_copy(arms != NIL ? widen(quals, changed, arms) : quals, guards);
}
