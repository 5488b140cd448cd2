/*
 * sql_values.h
 *		The arguments and results of SQL functions: layouts, times and rows.
 */
#ifndef SNOWFLAKE_SQL_VALUES_H
#define SNOWFLAKE_SQL_VALUES_H

#include "fmgr.h"

#include "base/clock.h"
#include "base/errors.h"

#define DatumGetLayout(datum) ((const Layout *) DatumGetPointer(datum))
#define PG_GETARG_LAYOUT(n) DatumGetLayout(PG_GETARG_DATUM(n))

extern Datum interval_from_ms(int64 span_ms);
extern float8 number_as_float(Oid type, Datum number);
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
