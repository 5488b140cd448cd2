/*
 * columns.c
 *		What the view snowflake_columns cannot learn in SQL: which shard and layout
 *		a DEFAULT generates for, and whether such an id fits a partition.
 *
 * Both tell only what anyone can read in the catalogs, so they check no right.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "api/arguments.h"
#include "generator/holdings.h"
#include "planner/known.h"
#include "planner/partition_fit.h"
#include "pure/layout_text.h"

PG_FUNCTION_INFO_V1(snowflake_inspect_default);
PG_FUNCTION_INFO_V1(snowflake_read_default);
PG_FUNCTION_INFO_V1(snowflake_fits_partition);

static Datum
describe_generator(FunctionCallInfo fcinfo, const OwnCall *next_id)
{
	Scope scope = {.wrapper = next_id->wrapper};
	int32 shard = 0;
	bool has_shard = known_integer(call_argument(next_id->call, 0), scope, &shard);
	const Layout *layout = known_layout(call_argument(next_id->call, 1), scope, layout_default);
	Datum values[] = {
		Int32GetDatum(shard),
		PointerGetDatum(layout),
		ObjectIdGetDatum(next_id->wrapper ? next_id->wrapper->funcid : InvalidOid),
		BoolGetDatum(holdings_is_permitted(shard)),
	};
	bool nulls[] = {!has_shard, layout == NULL, next_id->wrapper == NULL, !has_shard};

	return record_result(fcinfo, values, nulls);
}

/* A row of (shard, layout, wrapper, allowed), or NULL if the expression generates no ids. */
Datum
snowflake_inspect_default(PG_FUNCTION_ARGS)
{
	Node *expression = stringToNode(text_to_cstring(PG_GETARG_TEXT_PP(0)));
	OwnCall next_id;

	if (!own_call_within(expression, OWN_NEXT_ID, &next_id))
		PG_RETURN_NULL();
	return describe_generator(fcinfo, &next_id);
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

Datum
snowflake_fits_partition(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(
		!partition_excludes_id(PG_GETARG_OID(0), PG_GETARG_INT16(1), PG_GETARG_INT64(2)));
}
