/*
 * time_bounds.c
 *		The SQL functions that the time rewrite puts into plans.
 *
 * A rewritten comparison must not fail, or differ, where the original did not.  So
 * the bounds are NULL where no id qualifies, and the conversions saturate where a
 * cast would overflow, as the comparison operators do.
 */
#include "postgres.h"

#include "base/sql_values.h"
#include "base/compat.h"

PG_FUNCTION_INFO_V1(snowflake_lower_bound);
PG_FUNCTION_INFO_V1(snowflake_upper_bound);
PG_FUNCTION_INFO_V1(snowflake_date_instant);
PG_FUNCTION_INFO_V1(snowflake_timestamp_instant);

/* The smallest id for which get_ts(id) >= ts if inclusive, or > ts if not. */
Datum
snowflake_lower_bound(PG_FUNCTION_ARGS)
{
	TimestampTz ts = PG_GETARG_TIMESTAMPTZ(0);
	int64 after_ms = PG_GETARG_BOOL(1) ? millisecond_just_before(ts) : timestamp_to_ms(ts);
	int64_t id;

	if (!layout_first_id_after(PG_GETARG_LAYOUT(2), after_ms, &id))
		PG_RETURN_NULL();
	PG_RETURN_INT64(id);
}

/* The largest id for which get_ts(id) <= ts if inclusive, or < ts if not. */
Datum
snowflake_upper_bound(PG_FUNCTION_ARGS)
{
	TimestampTz ts = PG_GETARG_TIMESTAMPTZ(0);
	int64 through_ms = PG_GETARG_BOOL(1) ? timestamp_to_ms(ts) : millisecond_just_before(ts);
	int64_t id;

	if (!layout_last_id_through(PG_GETARG_LAYOUT(2), through_ms, &id))
		PG_RETURN_NULL();
	PG_RETURN_INT64(id);
}

Datum
snowflake_date_instant(PG_FUNCTION_ARGS)
{
	PG_RETURN_TIMESTAMPTZ(compat_date_instant(PG_GETARG_DATEADT(0)));
}

Datum
snowflake_timestamp_instant(PG_FUNCTION_ARGS)
{
	PG_RETURN_TIMESTAMPTZ(compat_timestamp_instant(PG_GETARG_TIMESTAMP(0)));
}
