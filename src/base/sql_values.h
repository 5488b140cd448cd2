/*
 * sql_values.h
 *		Between SQL and the pure code: layouts and times as Datums, and the
 *		errors that several functions raise.
 */
#ifndef SNOWFLAKE_SQL_VALUES_H
#define SNOWFLAKE_SQL_VALUES_H

#include "fmgr.h"
#include "utils/timestamp.h"

#include "pure/layout.h"
#include "pure/scan.h"

#define DatumGetLayout(datum) ((const Layout *) DatumGetPointer(datum))
#define PG_GETARG_LAYOUT(n) DatumGetLayout(PG_GETARG_DATUM(n))

#define POSTGRES_EPOCH_UNIX_MS ((POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * INT64CONST(86400000))

#define REPORTS_ERROR __attribute__((noreturn, cold)) extern

REPORTS_ERROR void report_null(const char *name);
REPORTS_ERROR void report_bad_id(const Layout *layout, int64 id);
REPORTS_ERROR void report_bad_field(const char *field, int64 value, int32 max);
REPORTS_ERROR void report_time_outside(const Layout *layout, const char *what, int64 time_ms);
REPORTS_ERROR void report_problem(const Problem *problem, const char *what, Span text);

extern void check_can_write(Oid function);
extern char *time_ms_to_cstring(int64 time_ms);
extern Datum interval_from_ms(int64 span_ms);
extern Datum record_result(FunctionCallInfo fcinfo, Datum *values, bool *nulls);

/* Rounds down.  The infinities land outside every layout, on the proper side. */
static inline int64
timestamp_to_ms(TimestampTz timestamp)
{
	return timestamp / 1000 - (timestamp % 1000 < 0) + POSTGRES_EPOCH_UNIX_MS;
}

static inline TimestampTz
timestamp_from_ms(int64 time_ms)
{
	return (time_ms - POSTGRES_EPOCH_UNIX_MS) * 1000;
}

static inline Datum
required_arg(FunctionCallInfo fcinfo, int n, const char *name)
{
	if (unlikely(PG_ARGISNULL(n)))
		report_null(name);
	return PG_GETARG_DATUM(n);
}

/* Reject rather than mask: a masked id would decode as some other id. */
static inline int64
checked_id(const Layout *layout, int64 id)
{
	if (unlikely(!layout_holds_id(layout, id)))
		report_bad_id(layout, id);
	return id;
}

/* Likewise, a masked shard would issue another shard's ids. */
static inline int32
checked_field(const char *field, int64 value, int32 max)
{
	if (unlikely((uint64) value > (uint64) max))
		report_bad_field(field, value, max);
	return (int32) value;
}

#endif
