/*
 * status.c
 *		The rows of the view snowflake_status.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/tuplestore.h"

#include "base/compat.h"
#include "base/sql_values.h"
#include "generator/generator.h"
#include "generator/holds.h"
#include "horizon/horizon.h"
#include "id/counter.h"

PG_FUNCTION_INFO_V1(snowflake_counters);

/* False if the counter is unused, and so has no row. */
static bool
put_counter(ReturnSetInfo *result, int family, int32 shard, Counter *counter, const Horizon *next)
{
	uint64 word = generator_peek(counter, family);
	int sequence_bits = family_sequence_bits(family);
	int64 tick_ms = family_tick_ms(family);
	bool used = word != 0;

	if (used)
	{
		Datum values[] = {
			Int32GetDatum(shard),
			interval_from_ms(tick_ms),
			Int32GetDatum(sequence_bits),
			TimestampTzGetDatum(timestamp_from_ms(word_tick(word, sequence_bits) * tick_ms)),
			interval_from_ms(generator_lead_ms(word, sequence_bits, tick_ms, next)),
			Int64GetDatum((int64) pg_atomic_read_u64(&counter->throttled)),
		};
		bool nulls[lengthof(values)] = {false};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return used;
}

/* With no counter to show it on, a lead gets a row of its own. */
static void
put_lead(ReturnSetInfo *result, const Horizon *next)
{
	int64 lead_ms = next->floor_ms + 1 - clock_now_ms();
	Datum values[] = {0, 0, 0, 0, interval_from_ms(lead_ms), Int64GetDatum(0)};
	bool nulls[] = {true, true, true, true, false, false};

	if (lead_ms > 0)
		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

Datum
snowflake_counters(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	bool any_used = false;
	Horizon next;

	compat_materialize_result(fcinfo);
	if (RecoveryInProgress())
		return (Datum) 0;

	next = horizon_foresee(clock_now_ms()).horizon;
	for (int family = 0; family < COUNTER_FAMILIES; family++)
	{
		Counter *counters = shared_family(family, false);
		TickSettling *settling = &shared_settling()->by_tick[family_tick_scale(family)];
		Horizon open = horizon_above(next, pg_atomic_read_u64(&settling->closed_ms));

		for (int32 shard = 0; counters != NULL && shard < COUNTERS_PER_FAMILY; shard++)
			any_used |= put_counter(result, family, shard, &counters[counter_slot(shard)], &open);
	}
	if (!any_used)
		put_lead(result, &next);
	return (Datum) 0;
}
