/*
 * known.c
 *		Reads the shard and the layout out of an expression that a user wrote.
 *
 * The reader may be a superuser, and the server's constant folding would run the
 * user's code: even a built-in operator can reach a cast of theirs.  So nothing is
 * evaluated.  We know a constant, a numeric cast, integer arithmetic, make_shard(),
 * current_shard() and get_shard().  The rest is unknown, as is whatever would fail.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"

#include "base/sql_values.h"
#include "shards/holdings.h"
#include "planner/known.h"
#include "id/layout_text.h"

/* Look through relabelling and a wrapper's parameters. */
static Node *
resolve(Node *node, Scope *scope)
{
	while (node != NULL)
	{
		if (IsA(node, RelabelType))
			node = (Node *) ((RelabelType *) node)->arg;
		else if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXTERN &&
				 scope->wrapper != NULL)
		{
			node = call_argument(scope->wrapper, ((Param *) node)->paramid - 1);
			scope->wrapper = NULL;
		}
		else
			break;
	}
	return node;
}

static bool
is_constant(const Node *node)
{
	return node != NULL && IsA(node, Const) && !((const Const *) node)->constisnull;
}

/* A dump from the SQL edition has each layout as text with a cast. */
static const Layout *
layout_in_text(const Const *constant)
{
	Layout *layout = palloc0(sizeof(Layout));
	Problem problem;

	return constant->consttype == TEXTOID &&
				   layout_parse(span_of(TextDatumGetCString(constant->constvalue)), layout,
								&problem)
			   ? layout
			   : NULL;
}

/* The argument is one of type layout, or NULL for a form of the function that takes none. */
const Layout *
known_layout(Node *argument, Scope scope)
{
	Node *node = resolve(argument, &scope);

	if (argument == NULL)
		return layout_default;
	if (node != NULL && IsA(node, CoerceViaIO) && is_constant((Node *) ((CoerceViaIO *) node)->arg))
		return layout_in_text((Const *) ((CoerceViaIO *) node)->arg);
	return is_constant(node) ? DatumGetLayout(((Const *) node)->constvalue) : NULL;
}

/* The column and the layout, if the expression is get_ts() of a column. */
TimeColumn
known_time_column(Node *expression)
{
	OwnCall get_ts;
	Scope scope = {0};
	const Layout *layout;
	Node *id;

	if (!own_call_is(expression, OWN_GET_TS, &get_ts) || list_length(get_ts.call->args) != 2)
		return (TimeColumn){0};
	scope.wrapper = get_ts.wrapper;
	layout = known_layout(call_argument(get_ts.call, 1), scope);
	id = resolve(call_argument(get_ts.call, 0), &scope);
	if (layout == NULL || id == NULL || !IsA(id, Var))
		return (TimeColumn){0};

	return (TimeColumn){(Var *) id,
						makeConst(exprType(call_argument(get_ts.call, 1)), -1, InvalidOid,
								  sizeof(Layout), PointerGetDatum(layout), false, false)};
}

/* The layout, if the expression is get_ts() of that column. */
const Layout *
known_time_layout(Node *expression, AttrNumber column)
{
	TimeColumn time = known_time_column(expression);

	return time.id != NULL && time.id->varattno == column ? DatumGetLayout(time.layout->constvalue)
														  : NULL;
}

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
known_constant(const Const *constant, int32 *value)
{
	Datum datum = constant->constvalue;

	switch (constant->consttype)
	{
		case INT2OID:
			return as_integer(DatumGetInt16(datum), value);
		case INT4OID:
			return as_integer(DatumGetInt32(datum), value);
		case INT8OID:
			return as_integer((float8) DatumGetInt64(datum), value);
		case FLOAT8OID:
			return as_integer(DatumGetFloat8(datum), value);
		case NUMERICOID:
			return as_integer(
				DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, datum)), value);
		default:
			return false;
	}
}

static bool
known_arithmetic(const OpExpr *op, Scope scope, int32 *value)
{
	int32 a;
	int32 b;

	if (list_length(op->args) != 2 || !known_integer(linitial(op->args), scope, &a) ||
		!known_integer(lsecond(op->args), scope, &b))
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

/* Nobody but a superuser can create a cast between two of these types. */
static bool
is_numeric_cast(const FuncExpr *call)
{
	return (call->funcformat == COERCE_EXPLICIT_CAST || call->funcformat == COERCE_IMPLICIT_CAST) &&
		   list_length(call->args) == 1 && is_number_type(call->funcresulttype) &&
		   is_number_type(exprType(linitial(call->args)));
}

static bool
known_make_shard(const FuncExpr *call, Scope scope, int32 *shard)
{
	const Layout *layout = known_layout(call_argument(call, 2), scope);
	int32 datacenter;
	int32 worker;

	if (layout == NULL || layout->datacenter_bits == 0 ||
		!known_integer(call_argument(call, 0), scope, &datacenter) ||
		!known_integer(call_argument(call, 1), scope, &worker) || datacenter < 0 ||
		datacenter > layout_max_datacenter(layout) || worker < 0 ||
		worker > layout_max_worker(layout))
		return false;
	*shard = layout_make_shard(layout, datacenter, worker);
	return true;
}

static bool
known_get_shard(const FuncExpr *call, Scope scope, int32 *shard)
{
	const Layout *layout = known_layout(call_argument(call, 1), scope);
	Node *id = resolve(call_argument(call, 0), &scope);

	if (layout == NULL || id == NULL || !IsA(id, Var) || scope.id_column == InvalidAttrNumber ||
		((Var *) id)->varattno != scope.id_column || !layout_holds_id(layout, scope.id))
		return false;
	*shard = layout_shard(layout, scope.id);
	return true;
}

static bool
known_call(FuncExpr *call, Scope scope, int32 *value)
{
	OwnCall own;

	if (is_numeric_cast(call))
		return known_integer(linitial(call->args), scope, value) &&
			   (call->funcresulttype != INT2OID || *value == (int16) *value);
	if (own_function(call->funcid) == OWN_MAKE_SHARD)
		return own_call_is((Node *) call, OWN_MAKE_SHARD, &own) &&
			   known_make_shard(own.call, scope, value);
	if (own_function(call->funcid) == OWN_CURRENT_SHARD)
	{
		*value = holdings_own_shard();
		return *value != NO_SHARD;
	}
	if (scope.wrapper != NULL || !own_call_is((Node *) call, OWN_GET_SHARD, &own))
		return false;
	scope.wrapper = own.wrapper;
	return known_get_shard(own.call, scope, value);
}

bool
known_integer(Node *expression, Scope scope, int32 *value)
{
	Node *node = resolve(expression, &scope);

	if (node == NULL)
		return false;
	if (IsA(node, OpExpr))
		return known_arithmetic((OpExpr *) node, scope, value);
	if (IsA(node, FuncExpr))
		return known_call((FuncExpr *) node, scope, value);
	return is_constant(node) && known_constant((Const *) node, value);
}
