/*
 * shortcut.h
 *		next_id() at the cost of a clock read and a compare-and-swap.
 *
 * The generator's checks depend only on the layout, the clock's millisecond, the
 * horizon and the settings.  While none of those changes, they come down to one
 * bound on the counter word, which the generator leaves here after each id.  The
 * shortcut never waits or raises an error: in any doubt it declines.
 */
#ifndef SNOWFLAKE_SHORTCUT_H
#define SNOWFLAKE_SHORTCUT_H

#include "access/xact.h"

#include "base/clock.h"
#include "base/settings.h"
#include "horizon/horizon.h"
#include "pure/counter.h"

typedef struct Shortcut
{
	/* What it was worked out for.  No layout is all zeros, so it starts unusable. */
	Layout layout;
	int64 clock_ms;
	uint64 horizon_version;
	uint32 settings_version;

	int64 first_shard; /* these are all allowed, and in the layout */
	int64 last_shard;
	int64 now_tick;
	uint64 last_word; /* the largest that needs no wait, renewal, error or log line */

	/* Derived from the layout, to save time. */
	Counter *counters;
	uint64 sequence_mask;
	uint64 time_factor; /* an id is id_offset plus each field times its factor */
	uint64 shard_factor;
	uint64 sequence_factor;
	uint64 id_offset;
} Shortcut;

extern Shortcut shortcut;

extern void shortcut_prepare(const Layout *layout, int32 shard, int64 clock_ms, int64 now_tick,
							 int64 last_tick);

static pg_attribute_always_inline bool
shortcut_next_id(const Layout *layout, int64 shard, int64 *id)
{
	Counter *counter;
	uint64 word;
	uint64 next;

	if (unlikely(IsInParallelMode()) || unlikely(XactReadOnly) || unlikely(!horizon_view.open) ||
		unlikely(settings.version != shortcut.settings_version) ||
		unlikely(memcmp(layout, &shortcut.layout, sizeof(Layout)) != 0) ||
		unlikely(shard < shortcut.first_shard) || unlikely(shard > shortcut.last_shard) ||
		unlikely(clock_now_ms() != shortcut.clock_ms))
		return false;

	counter = &shortcut.counters[counter_slot((int32) shard)];
	word = pg_atomic_read_u64(&counter->word);
	next = word_step(word, shortcut.now_tick, layout->sequence_bits);
	if (unlikely(horizon_version() != shortcut.horizon_version) ||
		unlikely(next > shortcut.last_word) ||
		unlikely(!pg_atomic_compare_exchange_u64(&counter->word, &word, next)))
		return false;

	*id = (int64) (shortcut.id_offset +
				   word_tick(next, layout->sequence_bits) * shortcut.time_factor +
				   shard * shortcut.shard_factor +
				   (next & shortcut.sequence_mask) * shortcut.sequence_factor);
	return true;
}

#endif
