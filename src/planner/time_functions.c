/*
 * time_functions.c
 *		Finds the functions that a rewritten condition calls, if the user may call them.
 *
 * A rewrite must need no right that the query does not.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/namespace.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "planner/calls.h"
#include "planner/time_functions.h"

static bool
may_call(Oid function)
{
	return OidIsValid(function) && compat_may_execute(function, GetUserId());
}

static bool
find_operator(Oid *op, int16 strategy)
{
	*op = get_opfamily_member(INTEGER_BTREE_FAM_OID, INT8OID, INT8OID, strategy);
	return may_call(get_opcode(*op));
}

static bool
find_function(Oid *function, Oid schema, const char *name, const Oid *types, int count)
{
	*function = own_time_bound(schema, name, types, count);
	return may_call(*function);
}

static bool
find_bounds(Oid layout_type, TimeFunctions *found)
{
	const Oid types[] = {TIMESTAMPTZOID, BOOLOID, layout_type};
	Oid schema = GetSysCacheOid1(TYPEOID, Anum_pg_type_typnamespace, ObjectIdGetDatum(layout_type));

	return find_function(&found->lower_bound, schema, "snowflake_lower_bound", types, 3) &&
		   find_function(&found->upper_bound, schema, "snowflake_upper_bound", types, 3) &&
		   find_function(&found->date_instant, schema, "snowflake_instant", &(Oid){DATEOID}, 1) &&
		   find_function(&found->timestamp_instant, schema, "snowflake_instant",
						 &(Oid){TIMESTAMPOID}, 1);
}

static bool
find_matches(Oid layout_type, TimeFunctions *found)
{
	const Oid types[] = {INT8OID, layout_type, TEXTOID, ANYOID};
	Oid schema = get_namespace_oid("snowflake_internal", true);

	return find_function(&found->first_match, schema, "first_match", types + 1, 3) &&
		   find_function(&found->last_match, schema, "last_match", types + 1, 3) &&
		   find_function(&found->range_decides, schema, "range_decides", types, 4);
}

/* Fills in one of the two groups.  False if any is missing, or forbidden to the current role. */
bool
time_functions_find(const IdTime *id_time, bool bare, TimeFunctions *functions)
{
	Oid layout_type = getBaseType(id_time->layout->consttype);

	return find_operator(&functions->at_least, BTGreaterEqualStrategyNumber) &&
		   find_operator(&functions->at_most, BTLessEqualStrategyNumber) &&
		   (bare ? find_bounds : find_matches)(layout_type, functions);
}
