/*
 * sql_values.h
 *		The arguments and results of SQL functions: layouts, times and rows.
 */
#ifndef SNOWFLAKE_SQL_VALUES_H
#define SNOWFLAKE_SQL_VALUES_H

#include "utils/timestamp.h"

#include "base/errors.h"

#define DatumGetLayout(datum) ((const Layout *) DatumGetPointer(datum))
#define PG_GETARG_LAYOUT(n) DatumGetLayout(PG_GETARG_DATUM(n))

#define POSTGRES_EPOCH_UNIX_MS ((POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * INT64CONST(86400000))

extern char *time_ms_to_cstring(int64 time_ms);
extern Datum interval_from_ms(int64 span_ms);
extern Datum record_result(FunctionCallInfo fcinfo, Datum *values, bool *nulls);
extern int64 time_arg_ms(FunctionCallInfo fcinfo, int n, const char *name);

static inline Datum
required_arg(FunctionCallInfo fcinfo, int n, const char *name)
{
	if (unlikely(PG_ARGISNULL(n)))
		report_null(name);
	return PG_GETARG_DATUM(n);
}

/* Rounds down.  The infinities land outside every layout, on the proper side. */
static inline int64
timestamp_to_ms(TimestampTz timestamp)
{
	return timestamp / 1000 - (timestamp % 1000 < 0) + POSTGRES_EPOCH_UNIX_MS;
}

static inline int64
millisecond_just_before(TimestampTz timestamp)
{
	return timestamp_to_ms(TIMESTAMP_IS_NOBEGIN(timestamp) ? timestamp : timestamp - 1);
}

static inline TimestampTz
timestamp_from_ms(int64 time_ms)
{
	return (time_ms - POSTGRES_EPOCH_UNIX_MS) * 1000;
}

#endif
