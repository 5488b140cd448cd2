/*
 * shortcut.c
 *		Records what shortcut.h may assume.
 */
#include "postgres.h"

#include "generator/shortcut.h"

Shortcut shortcut;

/*
 * The generator has just issued an id under horizon_view and the current settings,
 * and vouches for the ticks from now_tick to last_tick.
 */
void
shortcut_prepare(const Layout *layout, int32 shard, int64 clock_ms, int64 now_tick, int64 last_tick)
{
	const ShardRange *allowed = shard_list_find(settings.allowed_shards, shard);
	uint64 time_factor = UINT64CONST(1) << layout_time_shift(layout);

	shortcut = (Shortcut){
		.layout = *layout,
		.clock_ms = clock_ms,
		.horizon_version = horizon_view.version,
		.settings_version = settings.version,
		.first_shard = allowed->first,
		.last_shard = Min(allowed->last, layout_max_shard(layout)),
		.now_tick = now_tick,
		.last_word = (uint64) last_tick << layout->sequence_bits | layout_max_sequence(layout),
		.counters = shared_family(layout_family(layout), true),
		.sequence_mask = layout_max_sequence(layout),
		.time_factor = time_factor,
		.shard_factor = UINT64CONST(1) << layout_shard_shift(layout),
		.sequence_factor = UINT64CONST(1) << layout_sequence_shift(layout),

		/* Counters count ticks from 1970, and ids from the epoch.  This may wrap around. */
		.id_offset =
			layout_first_id(layout) - layout_ticks_in(layout, layout->epoch_ms) * time_factor,
	};
}
