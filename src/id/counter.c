/*
 * counter.c
 *		Works out once what many draws can share.
 */
#include "id/counter.h"

static int64_t
earlier(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

/* The layout must cover the clock. */
Window
window_make(const Layout *layout, const Horizon *horizon, int64_t clock_ms, int64_t burst_window_ms,
			int64_t quiet_lead_ms, int64_t replicated_ms, uint64_t secret)
{
	Window window = {
		.sequence_bits = layout->sequence_bits,
		.now_tick =
			layout_ticks_in(layout, horizon_earliest_ms(horizon, layout_tick_ms(layout), clock_ms)),
		.last_tick[LIMIT_LAYOUT] = earlier(layout_ticks_in(layout, layout_last_stamp_ms(layout)),
										   word_last_tick(layout->sequence_bits)),
		.last_tick[LIMIT_BURST] = layout_ticks_in(layout, clock_ms + burst_window_ms),
		.last_tick[LIMIT_LEAD] = layout_ticks_in(layout, clock_ms + quiet_lead_ms),
		.last_tick[LIMIT_RENEWAL] = layout_ticks_in(layout, horizon->renew_ms),
		.last_tick[LIMIT_STANDBY] = layout_ticks_in(layout, replicated_ms),
		.secret = secret,
	};
	int64_t last_tick = INT64_MAX;

	for (int limit = 0; limit < LIMIT_COUNT; limit++)
		last_tick = earlier(last_tick, window.last_tick[limit]);

	/* Otherwise it stays 0, since a step to now_tick might overflow into a small word. */
	if (window.now_tick <= last_tick)
		window.end_word = (uint64_t) (last_tick + 1) << layout->sequence_bits;
	return window;
}

Packer
packer_make(const Layout *layout)
{
	uint64_t tick_factor = UINT64_C(1) << layout_time_shift(layout);

	return (Packer){
		.sequence_bits = layout->sequence_bits,
		.sequence_mask = low_bits(layout->sequence_bits),

		/* Counters count ticks from 1970, and ids from the epoch. */
		.offset = (uint64_t) layout_first_id(layout) -
				  (uint64_t) layout_ticks_in(layout, layout->epoch_ms) * tick_factor,
		.tick_factor = tick_factor,
		.shard_factor = UINT64_C(1) << layout_shard_shift(layout),
		.sequence_factor = UINT64_C(1) << layout_sequence_shift(layout),
	};
}
