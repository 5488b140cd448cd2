/*
 * counted_asking.c
 *		Asking an expression again, with each counted row as young as it can be.
 *
 * A counted row's true time lies between the epoch and its youngest, as counted_rows.c has it.  An
 * expression as written judges it at the epoch.  So it is asked again, with at_youngest() around
 * each value that is used as a time, and an answer that differs is an error.  The key of our calls
 * also marks what has been seen to, since the planner brings us to a level many times.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/stratnum.h"
#include "catalog/namespace.h"
#include "catalog/pg_language.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "base/compat.h"
#include "base/id_types.h"
#include "planner/own_calls.h"
#include "safeguards/counted_asking.h"
#include "safeguards/counted_rows.h"

/* "lesser < greater", or "<=", of two integers. */
typedef struct Inequality
{
	Node *lesser;
	Node *greater;
} Inequality;

static const Oid at_youngest_types[] = {INTERNALOID, ANYELEMENTOID, INT8OID, REGCLASSOID, INT2OID};
static const Oid refuse_types[] = {INTERNALOID, BOOLOID, REGCLASSOID, INT2OID, INT2OID};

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

Const *
subject_constant(const Subject *subject, int64 value)
{
	return make_constant(exprType(subject->value), Int64GetDatum(value));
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

Expr *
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
may_bound_time(const Asking *asking, Node *value, Node *bound, Origin *origin)
{
	Origin other;

	return exprType(value) == INT8OID && exprType(bound) == INT8OID &&
		   origin_find(asking->root, value, origin) &&
		   (is_constant(bound)
				? bound_is_time(&origin->layout, DatumGetInt64(((Const *) bound)->constvalue))
				: !origin_find(asking->root, bound, &other));
}

static List *
with_subject(List *subjects, Node *value, const Origin *origin)
{
	Subject *subject;
	ListCell *cell;

	foreach (cell, subjects)
		if (equal(((Subject *) lfirst(cell))->value, value))
			return subjects;
	subject = palloc(sizeof(Subject));
	*subject = (Subject){value, *origin};
	return lappend(subjects, subject);
}

static Node *
at_youngest(Asking *asking, Node *value, Node *bound, const Origin *origin)
{
	if (origin->is_remote)
	{
		asking->remote = with_subject(asking->remote, value, origin);
		return value;
	}
	if (asking->is_having && !contain_agg_clause(value))
		return value; /* it may be a mere part of what is grouped by */
	asking->subjects = with_subject(asking->subjects, value, origin);
	return internal_call("at_youngest", at_youngest_types,
						 list_make4(copyObject(value),
									bound != NULL ? copyObject(bound)
												  : (Node *) makeNullConst(INT8OID, -1, InvalidOid),
									make_constant(REGCLASSOID, ObjectIdGetDatum(origin->table)),
									make_constant(INT2OID, Int16GetDatum(origin->column))));
}

/* The place of the id in get_ts(id) or (decode_id(id)).ts, and otherwise NULL. */
ListCell *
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

static bool
builds_id(Node *node, void *unused)
{
	return node != NULL &&
		   (is_own_call(node, OWN_BUILDS_ID) || expression_tree_walker(node, builds_id, NULL));
}

/* "id < least(a, b)" as a test for each, since only one may be a time.  NULL for any other node. */
static Node *
split_least(Node *node)
{
	List *tests = NIL;
	Inequality sides;
	ListCell *cell;

	if (!is_inequality(node, &sides) || !IsA(sides.greater, MinMaxExpr) ||
		((MinMaxExpr *) sides.greater)->op != IS_LEAST)
		return NULL;
	foreach (cell, ((MinMaxExpr *) sides.greater)->args)
	{
		OpExpr *test = copyObject((OpExpr *) node);

		lfirst(list_nth_cell(test->args, sides.greater != linitial(((OpExpr *) node)->args))) =
			lfirst(cell);
		tests = lappend(tests, test);
	}
	return (Node *) make_ands_explicit(tests);
}

/* A copy, with at_youngest() around each value that is used as a time. */
Node *
ask_at_youngest(Node *node, Asking *asking)
{
	Inequality sides;
	Origin origin;
	Node *split;

	if (node == NULL)
		return NULL;
	if (IsA(node, Const) && ((Const *) node)->consttype == INTERNALOID)
		asking->is_guarded = true;
	if (decoded_id(node) != NULL && origin_find(asking->root, lfirst(decoded_id(node)), &origin))
	{
		Node *copy = copyObject(node);

		lfirst(decoded_id(copy)) = at_youngest(asking, lfirst(decoded_id(node)), NULL, &origin);
		return copy;
	}
	if ((origin_may_be_time(node) ||
		 (asking->is_beside_bound && IsA(node, Var) && is_id_type(exprType(node)))) &&
		origin_find(asking->root, node, &origin))
		return at_youngest(asking, node, NULL, &origin);

	if ((split = split_least(node)) != NULL)
	{
		Node *asked = ask_at_youngest(split, asking);

		return equal(asked, split) ? node : asked;
	}
	for (int side = 0; side < 2 && is_inequality(node, &sides); side++)
	{
		List *operands = ((OpExpr *) node)->args;
		Node *value = list_nth(operands, side);
		Node *bound = list_nth(operands, 1 - side);

		if (may_bound_time(asking, value, bound, &origin))
		{
			OpExpr *test = copyObject((OpExpr *) node);

			lfirst(list_nth_cell(test->args, side)) = at_youngest(asking, value, bound, &origin);
			return (Node *) test;
		}
	}

	/* The columns within these are not at hand where the quals are tested. */
	if (IsA(node, Aggref) || IsA(node, GroupingFunc) || IsA(node, PlaceHolderVar))
		return node;

	/* A test of any other shape, such as of a row or a range, is known by its call of min_id(). */
	if (!asking->is_beside_bound && (IsA(node, OpExpr) || IsA(node, RowCompareExpr)) &&
		exprType(node) == BOOLOID && builds_id(node, NULL))
	{
		asking->is_beside_bound = true;
		node = expression_tree_mutator(node, ask_at_youngest, asking);
		asking->is_beside_bound = false;
		return node;
	}
	return expression_tree_mutator(node, ask_at_youngest, asking);
}

/* The number with which the qual bounds an id from below, or NULL. */
Node *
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
List *
is_counted_unasked(PlannerInfo *root, const Subject *subject, List *quals)
{
	IdRange counted = counted_values(&subject->origin.layout, exprType(subject->value));
	List *tests = list_make2(is_less(subject->value, subject_constant(subject, counted.last + 1)),
							 is_less(subject_constant(subject, counted.first - 1), subject->value));
	ListCell *cell;

	foreach (cell, quals)
	{
		Subject bounded;
		Node *bound = lower_bound(root, lfirst(cell), &bounded);

		if (bound == NULL || !origin_equal(&bounded.origin, &subject->origin) ||
			!bms_equal(pull_varnos(root, bounded.value), pull_varnos(root, subject->value)))
			continue;
		if (exprType(bound) != INT8OID)
			return NIL;
		tests =
			lappend(tests, is_not_true(is_less(make_constant(INT8OID, Int64GetDatum(0)), bound)));
	}
	return tests;
}

/*
 * A Citus worker guards the table that a statement changes, but may be sent any other as a plain
 * query.  There we cannot look at the rows, so the user must bound the id.
 */
void
check_remote(PlannerInfo *root, const Subject *subject, List *quals)
{
	const Origin *origin = &subject->origin;
	ListCell *cell;

	if (bms_equal(pull_varnos(root, subject->value),
				  bms_make_singleton(root->parse->resultRelation)))
		return;
	foreach (cell, quals)
	{
		Subject bounded;
		Node *bound = lower_bound(root, lfirst(cell), &bounded);

		if (bound != NULL && !builds_id(bound, NULL) && origin_equal(&bounded.origin, origin))
			return;
	}
	if (origin_has_time_statistics(origin))
		counted_refuse(origin->table, origin->column, REFUSE_REMOTE);
}

bool
can_refuse(void)
{
	return OidIsValid(internal_function("refuse_counted", refuse_types));
}

bool
is_stable_refusal(const Node *node)
{
	return IsA(node, FuncExpr) && ((const FuncExpr *) node)->funcid ==
									  internal_function("refuse_any_counted", refuse_types);
}

static Expr *
refusal_call(const char *name, const Subject *subject, List *is_misjudged, Refusal why)
{
	return (Expr *) internal_call(
		name, refuse_types,
		list_make4(make_ands_explicit(copyObject(is_misjudged)),
				   make_constant(REGCLASSOID, ObjectIdGetDatum(subject->origin.table)),
				   make_constant(INT2OID, Int16GetDatum(subject->origin.column)),
				   make_constant(INT2OID, Int16GetDatum(why))));
}

Expr *
refusal(const Subject *subject, List *is_misjudged, Refusal why)
{
	return refusal_call("refuse_counted", subject, is_misjudged, why);
}

/* As a qual without a column, this is tested before any row is read.  It can also be sorted by. */
Expr *
stable_refusal(const Subject *subject, List *is_misjudged, Refusal why)
{
	return refusal_call("refuse_any_counted", subject, is_misjudged, why);
}
