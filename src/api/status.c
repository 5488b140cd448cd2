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
	/* The counter before the horizon, as in generator.c. */
	uint64 word = pg_atomic_read_u64(&counter->word);
	Horizon horizon = horizon_current().horizon;
	int sequence_bits = family_sequence_bits(family);

	if (word_unless_rewound(word, sequence_bits, family_tick_ms(family), &horizon) != 0)
	{
		int64 stamp_ms = word_tick(word, sequence_bits) * family_tick_ms(family);
		int64 lead_ms = stamp_ms - clock_now_ms();
		Datum values[] = {
			Int32GetDatum(shard),
			interval_from_ms(family_tick_ms(family)),
			Int32GetDatum(sequence_bits),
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
