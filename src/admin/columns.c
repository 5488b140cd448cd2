/*
 * columns.c
 *		What our views cannot learn in SQL: which shard and layout a stored expression
 *		uses, and which ids fit a partition.
 *
 * These tell only what anyone can read in the catalogs, so they check no right.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/sql_values.h"
#include "planner/catalog.h"
#include "base/clock.h"
#include "shards/holdings.h"
#include "planner/known.h"
#include "planner/partition_fit.h"
#include "id/layout_text.h"

PG_FUNCTION_INFO_V1(snowflake_inspect_default);
PG_FUNCTION_INFO_V1(snowflake_read_default);
PG_FUNCTION_INFO_V1(snowflake_layout_constant);
PG_FUNCTION_INFO_V1(snowflake_rival_layout);
PG_FUNCTION_INFO_V1(snowflake_fits_partition);
PG_FUNCTION_INFO_V1(snowflake_partition_span);

#define PG_GETARG_TREE(n) catalog_tree(PG_GETARG_DATUM(n))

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

static Datum
describe_generator(FunctionCallInfo fcinfo, Node *expression, const OwnCall *next_id, bool is_alone)
{
	Scope scope = {.wrapper = next_id->wrapper};
	bool asks_shard = own_call_within(expression, OWN_CURRENT_SHARD, &(OwnCall){0});
	int32 shard = 0;
	bool has_shard = is_alone && !(asks_shard && has_settings(next_id->wrapper)) &&
					 known_integer(call_argument(next_id->call, 0), scope, &shard);
	const Layout *layout = is_alone ? known_layout(call_argument(next_id->call, 1), scope) : NULL;
	Datum values[] = {
		Int32GetDatum(shard),
		PointerGetDatum(layout),
		ObjectIdGetDatum(next_id->wrapper ? next_id->wrapper->funcid : InvalidOid),
		BoolGetDatum(holdings_is_permitted(shard)),
		BoolGetDatum(asks_shard),
	};
	bool nulls[] = {!has_shard, layout == NULL, next_id->wrapper == NULL, !has_shard, false};

	return record_result(fcinfo, values, nulls);
}

/* NULL if the expression generates no ids.  The row of 1.0 lacks the last column. */
Datum
snowflake_inspect_default(PG_FUNCTION_ARGS)
{
	Node *expression = PG_GETARG_TREE(0);
	OwnCall next_id;
	bool is_alone = own_call_generates(expression, &next_id);

	if (!is_alone && !own_call_within(expression, OWN_NEXT_ID, &next_id))
		PG_RETURN_NULL();
	return describe_generator(fcinfo, expression, &next_id, is_alone);
}

/*
 * The same, for snowflake_internal.  The library of 1.0 would look for next_id() in that
 * schema, and list no column.  It lacks this symbol, and so fails.
 */
Datum
snowflake_read_default(PG_FUNCTION_ARGS)
{
	return snowflake_inspect_default(fcinfo);
}

typedef struct LayoutSearch
{
	Oid type;				/* of a layout */
	AttrNumber column;		/* for a rival: whose get_ts() to look at, */
	const Layout *expected; /* and what it should use */
	const Layout *found;
} LayoutSearch;

static bool
find_constant(Node *node, LayoutSearch *search)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_constant, search, 0);
	if (!(IsA(node, Const) || IsA(node, CoerceViaIO)) || exprType(node) != search->type)
		return expression_tree_walker(node, find_constant, search);
	search->found = known_layout(node, (Scope){0});
	return search->found != NULL;
}

Datum
snowflake_layout_constant(PG_FUNCTION_ARGS)
{
	LayoutSearch search = {.type = get_func_rettype(fcinfo->flinfo->fn_oid)};

	if (!find_constant(PG_GETARG_TREE(0), &search))
		PG_RETURN_NULL();
	PG_RETURN_POINTER(search.found);
}

static bool
find_rival(Node *node, LayoutSearch *search)
{
	int64 now_ms = clock_now_ms();

	if (node == NULL)
		return false;
	search->found = known_time_layout(node, search->column);
	if (search->found != NULL &&
		layout_min_id(search->found, now_ms) != layout_min_id(search->expected, now_ms))
		return true;
	return expression_tree_walker(node, find_rival, search);
}

Datum
snowflake_rival_layout(PG_FUNCTION_ARGS)
{
	LayoutSearch search = {.column = PG_GETARG_INT16(1), .expected = PG_GETARG_LAYOUT(2)};

	if (!find_rival(PG_GETARG_TREE(0), &search))
		PG_RETURN_NULL();
	PG_RETURN_POINTER(search.found);
}

Datum
snowflake_partition_span(PG_FUNCTION_ARGS)
{
	IdRange span;

	if (!partition_id_span(PG_GETARG_OID(0), NameStr(*PG_GETARG_NAME(1)), &span))
		PG_RETURN_NULL();
	return record_result(fcinfo, (Datum[]){Int64GetDatum(span.first), Int64GetDatum(span.last)},
						 (bool[]){false, false});
}

Datum
snowflake_fits_partition(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(
		!partition_excludes_id(PG_GETARG_OID(0), PG_GETARG_INT16(1), PG_GETARG_INT64(2)));
}
