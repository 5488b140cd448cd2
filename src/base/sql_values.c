/*
 * sql_values.c
 *		Times as SQL values and as text.
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"

#include "base/sql_values.h"

/* In ISO style and the session's time zone. */
char *
time_ms_to_cstring(int64 time_ms)
{
	if (time_ms > LAYOUT_MAX_TIME_MS)
		return pstrdup("infinity");
	if (time_ms < timestamp_to_ms(MIN_TIMESTAMP))
		return pstrdup("-infinity");
	return pstrdup(timestamptz_to_str(timestamp_from_ms(time_ms)));
}

/* In days and a time, as the difference of two timestamps is. */
Datum
interval_from_ms(int64 span_ms)
{
	return DirectFunctionCall2(timestamp_mi, TimestampGetDatum(span_ms * 1000),
							   TimestampGetDatum(0));
}
