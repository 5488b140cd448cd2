/*
 * arguments.h
 *		The arguments and results of SQL functions.
 */
#ifndef SNOWFLAKE_ARGUMENTS_H
#define SNOWFLAKE_ARGUMENTS_H

#include "fmgr.h"

#include "base/errors.h"
#include "base/sql_values.h"

#define PG_GETARG_LAYOUT(n) DatumGetLayout(PG_GETARG_DATUM(n))

extern Datum record_result(FunctionCallInfo fcinfo, Datum *values, bool *nulls);
extern int64 time_arg_ms(FunctionCallInfo fcinfo, int n, const char *name);

static inline Datum
required_arg(FunctionCallInfo fcinfo, int n, const char *name)
{
	if (unlikely(PG_ARGISNULL(n)))
		report_null(name);
	return PG_GETARG_DATUM(n);
}

#endif
