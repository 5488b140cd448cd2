/*
 * status.c
 *		The rows of the view snowflake_status.
 */
#include "postgres.h"

#include "funcapi.h"

#include "api/arguments.h"
#include "base/clock.h"
#include "base/compat.h"
#include "horizon/horizon.h"
#include "pure/counter.h"

PG_FUNCTION_INFO_V1(snowflake_counters);

static void
put_counter(ReturnSetInfo *result, int family, int32 shard, Counter *counter)
{
	uint64 word = pg_atomic_read_u64(&counter->word);
	int64 stamp_ms = word_tick(word, family_sequence_bits(family)) * family_tick_ms(family);

	/* Skip a counter that is unused, or that a rewind has emptied. */
	if (word != 0 && stamp_ms <= horizon_current()->limit_ms)
	{
		int64 lead_ms = stamp_ms - clock_now_ms();
		Datum values[] = {
			Int32GetDatum(shard),
			interval_from_ms(family_tick_ms(family)),
			Int32GetDatum(family_sequence_bits(family)),
			TimestampTzGetDatum(timestamp_from_ms(stamp_ms)),
			interval_from_ms(Max(lead_ms, 0)),
			Int64GetDatum((int64) pg_atomic_read_u64(&counter->throttled)),
		};
		bool nulls[lengthof(values)] = {false};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
}

Datum
snowflake_counters(PG_FUNCTION_ARGS)
{
	compat_materialize_result(fcinfo);

	for (int family = 0; family < COUNTER_FAMILIES; family++)
	{
		Counter *counters = shared_family(family, false);

		for (int32 shard = 0; counters != NULL && shard < COUNTERS_PER_FAMILY; shard++)
			put_counter((ReturnSetInfo *) fcinfo->resultinfo, family, shard,
						&counters[counter_slot(shard)]);
	}
	return (Datum) 0;
}
