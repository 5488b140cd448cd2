/*
 * counted_rows.c
 *		Which values may be old serial ones, and how young their rows can be.
 */
#include "postgres.h"

#include "base/sql_values.h"
#include "safeguards/counted_rows.h"

#define DAY_MS (INT64_C(1000) * SECS_PER_DAY)

PG_FUNCTION_INFO_V1(snowflake_counted_end);

/*
 * The values from 0 to just below this may have been counted by a sequence: any integer, and up to
 * a trillion unless that is more than a day of this layout's ids.
 */
int64
counted_end(const Layout *layout)
{
	uint64 in_a_day = layout_id_to_bits(layout, layout_min_id(layout, layout->epoch_ms + DAY_MS));

	return (int64) Max(UINT64_C(1) << 31, Min(UINT64_C(1) << 40, in_a_day));
}

Datum
snowflake_counted_end(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(counted_end(PG_GETARG_LAYOUT(0)));
}
