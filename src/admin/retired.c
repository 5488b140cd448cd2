/*
 * retired.c
 *		What stands behind a name that is kept only for old dumps and scripts.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/lsyscache.h"

PG_FUNCTION_INFO_V1(snowflake_retired);
PG_FUNCTION_INFO_V1(snowflake_execute_as);
PG_FUNCTION_INFO_V1(snowflake_evaluate_as);

Datum
snowflake_retired(PG_FUNCTION_ARGS)
{
	ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("%s() was internal to an earlier version of snowflake",
						   get_func_name(fcinfo->flinfo->fn_oid))));
}

/* Adopting, binding and keeping partitions called these before 1.2. */
Datum
snowflake_execute_as(PG_FUNCTION_ARGS)
{
	ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("this database has an earlier version of snowflake than the server"),
					errhint("Run ALTER EXTENSION snowflake UPDATE.")));
}

Datum
snowflake_evaluate_as(PG_FUNCTION_ARGS)
{
	return snowflake_execute_as(fcinfo);
}
