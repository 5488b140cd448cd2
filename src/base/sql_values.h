/*
 * sql_values.h
 *		Between SQL and the pure code: layouts and times as Datums.
 */
#ifndef SNOWFLAKE_SQL_VALUES_H
#define SNOWFLAKE_SQL_VALUES_H

#include "utils/timestamp.h"

#include "pure/layout.h"

#define DatumGetLayout(datum) ((const Layout *) DatumGetPointer(datum))

#define POSTGRES_EPOCH_UNIX_MS ((POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * INT64CONST(86400000))

extern char *time_ms_to_cstring(int64 time_ms);
extern Datum interval_from_ms(int64 span_ms);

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
