/*
 * layout.c
 *		The ids that bound a time.  Pure, and defined for every int64 time.
 */
#include "pure/layout.h"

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
