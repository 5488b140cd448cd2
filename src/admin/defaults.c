/*
 * defaults.c
 *		Which shard and layout a DEFAULT generates ids for, and whether this server would let it.
 *
 * It follows the rules of stored_expressions.c, and so runs nothing.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/syscache.h"

#include "admin/defaults.h"
#include "admin/stored_expressions.h"
#include "base/clock.h"
#include "base/settings.h"
#include "base/sql_values.h"
#include "shards/citus.h"
#include "shards/holdings.h"

PG_FUNCTION_INFO_V1(snowflake_read_default);
PG_FUNCTION_INFO_V1(snowflake_inspect_default);

/* What is known of one call of next_id(). */
typedef struct Arguments
{
	const Layout *layout; /* NULL if unknown */
	bool has_shard;
	int32 shard;
	bool is_allowed; /* for the shard, or for any that it could be */
} Arguments;

/* Lists the calls that could generate something, but not those in their arguments. */
static bool
list_volatile_calls(Node *node, List **calls)
{
	HeapTuple row;
	bool is_volatile;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, list_volatile_calls, calls, 0);
	if (!IsA(node, FuncExpr))
		return expression_tree_walker(node, list_volatile_calls, calls);

	row = SearchSysCache1(PROCOID, ObjectIdGetDatum(((FuncExpr *) node)->funcid));
	if (!HeapTupleIsValid(row))
		return false;
	is_volatile = ((Form_pg_proc) GETSTRUCT(row))->provolatile == PROVOLATILE_VOLATILE;
	ReleaseSysCache(row);
	if (!is_volatile)
		return expression_tree_walker(node, list_volatile_calls, calls);
	*calls = lappend(*calls, node);
	return false;
}

static Node *
only_volatile_call(Node *expression)
{
	List *calls = NIL;

	(void) list_volatile_calls(expression, &calls);
	return list_length(calls) == 1 ? linitial(calls) : NULL;
}

/* Is next_id(), here or one wrapper down, all that the expression can get an id from? */
static bool
own_call_generates(Node *expression, OwnCall *found)
{
	CallSearch search = {.wanted = OWN_NEXT_ID, .found = found};
	Node *source = only_volatile_call(expression);

	if (source == NULL || take_own_call(&search, source))
		return source != NULL;
	search.wrapper = (FuncExpr *) source;
	return take_own_call(&search, only_volatile_call(wrapper_body(&search, source)));
}

/* Its SET clause could give current_shard() another value. */
static bool
has_settings(const FuncExpr *wrapper)
{
	HeapTuple row = wrapper ? SearchSysCache1(PROCOID, ObjectIdGetDatum(wrapper->funcid)) : NULL;
	bool found = HeapTupleIsValid(row) && !heap_attisnull(row, Anum_pg_proc_proconfig, NULL);

	if (HeapTupleIsValid(row))
		ReleaseSysCache(row);
	return found;
}

/*
 * For an argument that we could not work out: is that because it is invalid?  So it is if it is
 * made of constants, by a cast that rounds nothing or by make_shard().
 */
static bool
is_invalid_argument(const OwnCall *next_id, int position)
{
	Bindings bindings = {.wrapper = next_id->wrapper};
	Node *node = resolve_argument(call_argument(next_id->call, position), &bindings.wrapper);
	OwnCall own;

	if (node == NULL)
		return false;
	if (is_own_call(node, OWN_MAKE_SHARD) && own_call_is(node, OWN_MAKE_SHARD, &own))
		return integer_value(call_argument(own.call, 0), bindings, &(int32){0}) &&
			   integer_value(call_argument(own.call, 1), bindings, &(int32){0}) &&
			   layout_argument(call_argument(own.call, 2), bindings.wrapper) != NULL;
	if (IsA(node, CoerceViaIO) && position == 1 &&
		exprType((Node *) ((CoerceViaIO *) node)->arg) == TEXTOID)
		node = (Node *) ((CoerceViaIO *) node)->arg;
	else if (IsA(node, FuncExpr) && is_numeric_cast((FuncExpr *) node) &&
			 exprType(node) == FLOAT8OID)
		node = resolve_argument(linitial(((FuncExpr *) node)->args), &bindings.wrapper);
	return node != NULL && IsA(node, Const);
}

static bool
is_any_shard_permitted(const Layout *layout)
{
	Claims claims = claims_read();
	ShardList *possible = shards_between(0, layout ? layout_max_shard(layout) : PG_INT32_MAX);

	return shards_first_common(shards_combine(holdings_held(&claims), SET_AND, possible),
							   settings.allowed_shards) != NO_SHARD;
}

/* A schema that is bound to shard 0 has a constant shard, except on Citus. */
static bool
asks_shard(Node *expression)
{
	return own_call_within(expression, OWN_CURRENT_SHARD, &(OwnCall){0}) ||
		   (citus_node().group != CITUS_NO_GROUP &&
			own_call_within(expression, OWN_NODE_SHARD, &(OwnCall){0}));
}

static Arguments
read_arguments(Node *expression, const OwnCall *next_id)
{
	Arguments known = {.layout =
						   layout_argument(call_argument(next_id->call, 1), next_id->wrapper)};

	if (known.layout == NULL && is_invalid_argument(next_id, 1))
		return known;
	if (has_settings(next_id->wrapper) && asks_shard(expression))
	{
		known.is_allowed = true;
		return known;
	}
	known.has_shard = integer_value(call_argument(next_id->call, 0),
									(Bindings){.wrapper = next_id->wrapper}, &known.shard);
	if (known.has_shard)
		known.is_allowed = holdings_is_permitted(known.shard);
	else
		known.is_allowed = !is_invalid_argument(next_id, 0) && is_any_shard_permitted(known.layout);
	return known;
}

/* The one shard that the expression would now generate for, or NO_SHARD. */
int32
generated_shard(Node *expression)
{
	Arguments known = {0};
	OwnCall next_id;

	if (own_call_generates(expression, &next_id))
		known = read_arguments(expression, &next_id);
	return known.has_shard ? known.shard : NO_SHARD;
}

/* Of several volatile calls, we cannot tell which will run. */
static bool
all_calls_are_refused(Node *expression)
{
	bool has_call = false;
	List *calls = NIL;
	ListCell *cell;

	(void) list_volatile_calls(expression, &calls);
	foreach (cell, calls)
	{
		OwnCall next_id;
		Arguments known;

		if (!own_call_generates(lfirst(cell), &next_id))
			continue;
		known = read_arguments(lfirst(cell), &next_id);
		if (known.is_allowed &&
			(known.layout == NULL ||
			 (layout_covers(known.layout, clock_now_ms()) &&
			  (!known.has_shard || known.shard <= layout_max_shard(known.layout)))))
			return false;
		has_call = true;
	}
	return has_call;
}

/* Which shard and layout does the expression generate ids for?  NULL if it generates none. */
Datum
snowflake_read_default(PG_FUNCTION_ARGS)
{
	Node *expression = stored_tree(PG_GETARG_DATUM(0));
	Arguments known = {0};
	OwnCall next_id;

	if (own_call_generates(expression, &next_id))
		known = read_arguments(expression, &next_id);
	else if (own_call_within(expression, OWN_NEXT_ID, &next_id))
		known.is_allowed = !all_calls_are_refused(expression);
	else
		PG_RETURN_NULL();
	return record_result(
		fcinfo,
		(Datum[]){Int32GetDatum(known.shard), PointerGetDatum(known.layout),
				  ObjectIdGetDatum(next_id.wrapper ? next_id.wrapper->funcid : InvalidOid),
				  BoolGetDatum(known.is_allowed), BoolGetDatum(asks_shard(expression))},
		(bool[]){!known.has_shard, known.layout == NULL, next_id.wrapper == NULL, false, false});
}

/* The catalog of 1.0 names this symbol, for a row that lacks the last column. */
Datum
snowflake_inspect_default(PG_FUNCTION_ARGS)
{
	return snowflake_read_default(fcinfo);
}
