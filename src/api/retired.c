/*
 * retired.c
 *		What stands behind a name that is kept only for old dumps.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/lsyscache.h"

PG_FUNCTION_INFO_V1(snowflake_retired);

Datum
snowflake_retired(PG_FUNCTION_ARGS)
{
	ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("%s() was internal to an earlier version of snowflake",
						   get_func_name(fcinfo->flinfo->fn_oid))));
}
