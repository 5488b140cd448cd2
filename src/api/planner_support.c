/*
 * planner_support.c
 *		The support functions of the time rewrite.
 */
#include "postgres.h"

#include "fmgr.h"
#include "nodes/supportnodes.h"

PG_FUNCTION_INFO_V1(snowflake_get_ts_support);
PG_FUNCTION_INFO_V1(snowflake_surely_matches_support);

/* Being called has loaded the library, and so set its hooks, in time for this very query. */
Datum
snowflake_get_ts_support(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(NULL);
}

/* The range of ids beside it has all the selectivity of the condition that it guards. */
Datum
snowflake_surely_matches_support(PG_FUNCTION_ARGS)
{
	SupportRequestSelectivity *request = (SupportRequestSelectivity *) PG_GETARG_POINTER(0);

	if (!IsA(request, SupportRequestSelectivity))
		PG_RETURN_POINTER(NULL);
	request->selectivity = 1;
	PG_RETURN_POINTER(request);
}
