/*
 * stored_expressions.c
 *		What a DEFAULT, a function's body or a partition key computes, found without running it.
 *
 * The reader may be a superuser, and constant folding would run the writer's code: even a built-in
 * operator can reach a cast of theirs.  So we work out only a constant, a numeric cast, integer
 * arithmetic, make_shard(), current_shard() and get_shard().  The rest is unknown, as is whatever
 * would fail.  The SQL functions tell only what anyone can read, so they check no right.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "admin/stored_expressions.h"
#include "base/clock.h"
#include "base/sql_values.h"
#include "safeguards/assumptions.h"
#include "shards/citus.h"
#include "shards/holdings.h"

PG_FUNCTION_INFO_V1(snowflake_layout_constant);
PG_FUNCTION_INFO_V1(snowflake_rival_layout);
PG_FUNCTION_INFO_V1(snowflake_expression_uses);

#define PG_GETARG_TREE(n) stored_tree(PG_GETARG_DATUM(n))

typedef struct LayoutSearch
{
	Oid type;				/* of a layout */
	AttrNumber column;		/* for a rival: whose get_ts() to look at, */
	const Layout *expected; /* and what it should use */
	const Layout *found;
} LayoutSearch;

typedef struct Uses
{
	ArrayBuildState *columns;
	ArrayBuildState *functions;
} Uses;

/* Only whole numbers that fit an integer are known, so no cast ever has to round. */
static bool
as_integer(float8 number, int32 *value)
{
	if (!FLOAT8_FITS_IN_INT32(number))
		return false;
	*value = (int32) number;
	return *value == number;
}

static bool
arithmetic_value(const OpExpr *op, Bindings bindings, int32 *value)
{
	int32 a;
	int32 b;

	if (list_length(op->args) != 2 || !integer_value(linitial(op->args), bindings, &a) ||
		!integer_value(lsecond(op->args), bindings, &b))
		return false;

	switch (op->opfuncid)
	{
		case F_INT4PL:
			return as_integer((float8) a + b, value);
		case F_INT4MI:
			return as_integer((float8) a - b, value);
		case F_INT4MUL:
			return as_integer((float8) a * b, value);
		case F_INT4DIV:
			*value = b > 0 ? a / b : 0;
			return b > 0;
		case F_INT4MOD:
			*value = b > 0 ? a % b : 0;
			return b > 0;
		default:
			return false;
	}
}

static bool
is_number_type(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID || type == FLOAT8OID ||
		   type == NUMERICOID;
}

static bool
constant_value(const Const *constant, int32 *value)
{
	return is_number_type(constant->consttype) &&
		   as_integer(number_as_float(constant->consttype, constant->constvalue), value);
}

/* Nobody but a superuser can create a cast between two of these types. */
bool
is_numeric_cast(const FuncExpr *call)
{
	return (call->funcformat == COERCE_EXPLICIT_CAST || call->funcformat == COERCE_IMPLICIT_CAST) &&
		   list_length(call->args) == 1 && is_number_type(call->funcresulttype) &&
		   is_number_type(exprType(linitial(call->args)));
}

static bool
make_shard_value(const FuncExpr *call, Bindings bindings, int32 *shard)
{
	const Layout *layout = layout_argument(call_argument(call, 2), bindings.wrapper);
	int32 datacenter;
	int32 worker;

	if (layout == NULL || layout->datacenter_bits == 0 ||
		!integer_value(call_argument(call, 0), bindings, &datacenter) ||
		!integer_value(call_argument(call, 1), bindings, &worker) || datacenter < 0 ||
		datacenter > layout_max_datacenter(layout) || worker < 0 ||
		worker > layout_max_worker(layout))
		return false;
	*shard = layout_make_shard(layout, datacenter, worker);
	return true;
}

static bool
get_shard_value(const FuncExpr *call, Bindings bindings, int32 *shard)
{
	const Layout *layout = layout_argument(call_argument(call, 1), bindings.wrapper);
	Node *id = resolve_argument(call_argument(call, 0), &bindings.wrapper);

	if (layout == NULL || id == NULL || !IsA(id, Var) || bindings.id_column == InvalidAttrNumber ||
		((Var *) id)->varattno != bindings.id_column || !layout_holds_id(layout, bindings.id))
		return false;
	*shard = layout_shard(layout, bindings.id);
	return true;
}

static bool
call_value(FuncExpr *call, Bindings bindings, int32 *value)
{
	OwnCall own;

	if (is_numeric_cast(call))
		return integer_value(linitial(call->args), bindings, value) &&
			   (call->funcresulttype != INT2OID || *value == (int16) *value);
	if (own_function(call->funcid) == OWN_MAKE_SHARD)
		return own_call_is((Node *) call, OWN_MAKE_SHARD, &own) &&
			   make_shard_value(own.call, bindings, value);
	if (own_function(call->funcid) == OWN_CURRENT_SHARD)
	{
		*value = holdings_own_shard();
		return *value != NO_SHARD;
	}
	if (own_function(call->funcid) == OWN_NODE_SHARD)
	{
		*value = citus_node_shard();
		return true;
	}
	if (bindings.wrapper != NULL || !own_call_is((Node *) call, OWN_GET_SHARD, &own))
		return false;
	bindings.wrapper = own.wrapper;
	return get_shard_value(own.call, bindings, value);
}

bool
integer_value(Node *expression, Bindings bindings, int32 *value)
{
	Node *node = resolve_argument(expression, &bindings.wrapper);

	if (node == NULL)
		return false;
	if (IsA(node, OpExpr))
		return arithmetic_value((OpExpr *) node, bindings, value);
	if (IsA(node, FuncExpr))
		return call_value((FuncExpr *) node, bindings, value);
	return is_constant(node) && constant_value((Const *) node, value);
}

static bool
find_constant(Node *node, LayoutSearch *search)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_constant, search, 0);
	if (!(IsA(node, Const) || IsA(node, CoerceViaIO)) || exprType(node) != search->type)
		return expression_tree_walker(node, find_constant, search);
	search->found = layout_argument(node, NULL);
	return search->found != NULL;
}

/* The first layout that is written in the expression. */
Datum
snowflake_layout_constant(PG_FUNCTION_ARGS)
{
	LayoutSearch search = {.type = get_func_rettype(fcinfo->flinfo->fn_oid)};

	if (!find_constant(PG_GETARG_TREE(0), &search))
		PG_RETURN_NULL();
	PG_RETURN_POINTER(search.found);
}

/* The layout, if the expression is get_ts() of that column. */
const Layout *
time_of_column_layout(Node *expression, AttrNumber column)
{
	TimeOfId time = stored_time_of_id(expression);

	return time.id != NULL && time.id->varattno == column ? DatumGetLayout(time.layout->constvalue)
														  : NULL;
}

static bool
find_rival(Node *node, LayoutSearch *search)
{
	int64 now_ms = clock_now_ms();

	/* An omitted layout has a finding of its own. */
	if (node == NULL || (IsA(node, FuncExpr) && assumed_layout((FuncExpr *) node) != NULL))
		return false;
	search->found = time_of_column_layout(node, search->column);
	if (search->found != NULL &&
		layout_min_id(search->found, now_ms) != layout_min_id(search->expected, now_ms))
		return true;
	return expression_tree_walker(node, find_rival, search);
}

/* A layout in which the expression reads the column's time, and gets another than the expected. */
Datum
snowflake_rival_layout(PG_FUNCTION_ARGS)
{
	LayoutSearch search = {.column = PG_GETARG_INT16(1), .expected = PG_GETARG_LAYOUT(2)};

	if (!find_rival(PG_GETARG_TREE(0), &search))
		PG_RETURN_NULL();
	PG_RETURN_POINTER(search.found);
}

static void
add_use(ArrayBuildState *list, Datum value)
{
	(void) accumArrayResult(list, value, false, list->element_type, CurrentMemoryContext);
}

static bool
collect_uses(Node *node, Uses *uses)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, collect_uses, uses, 0);
	if (IsA(node, Var))
		add_use(uses->columns, Int16GetDatum(((Var *) node)->varattno));
	else if (IsA(node, FuncExpr))
		add_use(uses->functions, ObjectIdGetDatum(((FuncExpr *) node)->funcid));
	else if (IsA(node, OpExpr))
		add_use(uses->functions, ObjectIdGetDatum(((OpExpr *) node)->opfuncid));
	return expression_tree_walker(node, collect_uses, uses);
}

/* The columns and functions in it.  One too large to read uses the whole row, and function 0. */
Datum
snowflake_expression_uses(PG_FUNCTION_ARGS)
{
	Node *expression = PG_GETARG_TREE(0);
	Uses uses = {initArrayResult(INT2OID, CurrentMemoryContext, false),
				 initArrayResult(REGPROCEDUREOID, CurrentMemoryContext, false)};

	if (expression == NULL)
	{
		add_use(uses.columns, Int16GetDatum(0));
		add_use(uses.functions, ObjectIdGetDatum(InvalidOid));
	}
	(void) collect_uses(expression, &uses);
	return record_result(fcinfo,
						 (Datum[]){makeArrayResult(uses.columns, CurrentMemoryContext),
								   makeArrayResult(uses.functions, CurrentMemoryContext)},
						 (bool[]){false, false});
}
