/*
 * layout.c
 *		The ids that bound a time or a layout.  Defined for every int64 time.
 */
#include "id/layout.h"

/* No generator is in use for two centuries. */
#define MAX_SERVICE_MS (INT64_C(200) * 365 * 24 * 60 * 60 * 1000)

static int64_t
last_id_of_tick(const Layout *layout, int64_t time_ms)
{
	return layout_pack(layout, time_ms, layout_max_shard(layout), layout_max_sequence(layout));
}

int64_t
layout_first_id(const Layout *layout)
{
	return layout_bits_to_id(layout, 0);
}

int64_t
layout_last_id(const Layout *layout)
{
	return last_id_of_tick(layout, layout_last_stamp_ms(layout));
}

/*
 * Might a generator have made this negative id, by running into the sign bit?  Only if
 * the time field has that bit, and gives a believable time.  The very last tick is not
 * believable either: it holds the small numbers, such as -1, that mark special rows.
 */
bool
layout_id_may_have_wrapped(const Layout *layout, int64_t id)
{
	uint64_t tick = (uint64_t) id >> layout_time_shift(layout);

	return layout->time_bits + layout_time_shift(layout) == 64 &&
		   tick < low_bits(layout->time_bits) &&
		   tick <= (uint64_t) layout_ticks_in(layout, MAX_SERVICE_MS);
}

/* The first id of the tick that holds the time, saturating at both ends. */
int64_t
layout_min_id(const Layout *layout, int64_t time_ms)
{
	if (time_ms < layout->epoch_ms)
		return layout_first_id(layout);
	return layout_covers(layout, time_ms) ? layout_pack(layout, time_ms, 0, 0) : INT64_MAX;
}

/* The last id of the tick that holds the time, saturating at both ends. */
int64_t
layout_max_id(const Layout *layout, int64_t time_ms)
{
	if (time_ms < layout->epoch_ms)
		return layout->is_unsigned ? INT64_MIN : -1;
	return layout_covers(layout, time_ms) ? last_id_of_tick(layout, time_ms) : INT64_MAX;
}

/*
 * The smallest id stamped later than the time, if there is one.  A saturated
 * bound cannot say "none", because INT64_MIN and INT64_MAX can be valid ids.
 */
bool
layout_first_id_after(const Layout *layout, int64_t time_ms, int64_t *id)
{
	if (time_ms >= layout_last_stamp_ms(layout))
		return false;
	*id =
		time_ms < layout->epoch_ms ? layout_first_id(layout) : last_id_of_tick(layout, time_ms) + 1;
	return true;
}

/* The largest id stamped no later than the time, if there is one. */
bool
layout_last_id_through(const Layout *layout, int64_t time_ms, int64_t *id)
{
	if (time_ms < layout->epoch_ms)
		return false;
	*id =
		layout_covers(layout, time_ms) ? last_id_of_tick(layout, time_ms) : layout_last_id(layout);
	return true;
}
