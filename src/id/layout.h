/*
 * layout.h
 *		The fields of an id: packing, unpacking and bounds.
 *
 * An "id" is the bigint that is stored.  Its "bits" are the same number, except
 * in an unsigned layout, where the id is the bits minus 2^63.  Times are Unix
 * milliseconds; a "stamp" is the time at which an id's tick begins.
 */
#ifndef SNOWFLAKE_LAYOUT_H
#define SNOWFLAKE_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define LAYOUT_TICK_SCALES 4 /* 1 ms, 10 ms, 100 ms, 1 s */
#define LAYOUT_MAX_SHARD_BITS 31
#define LAYOUT_MAX_SEQUENCE_BITS 22

/* The last millisecond of the year 9999, and of a timestamptz. */
#define LAYOUT_MAX_EPOCH_MS INT64_C(253402300799999)
#define LAYOUT_MAX_TIME_MS INT64_C(9224318015999999)

/*
 * This is also the stored form of snowflake_layout, so it must never change.
 * It has no padding: equal layouts are equal bytes.
 */
typedef struct Layout
{
	int64_t epoch_ms;
	uint8_t tick_scale; /* a tick lasts 10^tick_scale ms */
	uint8_t time_bits;
	uint8_t shard_bits;
	uint8_t datacenter_bits; /* the top ones of shard_bits */
	uint8_t sequence_bits;
	bool sequence_first;
	bool is_unsigned;
	uint8_t unused; /* always 0 */
} Layout;

/* Empty if first > last. */
typedef struct IdRange
{
	int64_t first;
	int64_t last;
} IdRange;

_Static_assert(sizeof(Layout) == 16, "Layout must match the INTERNALLENGTH of snowflake_layout");

static inline bool
layout_equal(const Layout *a, const Layout *b)
{
	return memcmp(a, b, sizeof(Layout)) == 0;
}

static inline uint64_t
low_bits(int count)
{
	return (UINT64_C(1) << count) - 1;
}

static inline int64_t
tick_scale_ms(int tick_scale)
{
	static const int64_t lengths_ms[LAYOUT_TICK_SCALES] = {1, 10, 100, 1000};

	return lengths_ms[tick_scale];
}

static inline int64_t
layout_tick_ms(const Layout *layout)
{
	return tick_scale_ms(layout->tick_scale);
}

/* Whole ticks in a span that is not negative.  Most layouts need no division. */
static inline int64_t
layout_ticks_in(const Layout *layout, int64_t span_ms)
{
	return layout->tick_scale == 0 ? span_ms : span_ms / layout_tick_ms(layout);
}

static inline int32_t
layout_max_shard(const Layout *layout)
{
	return (int32_t) low_bits(layout->shard_bits);
}

static inline int32_t
layout_max_sequence(const Layout *layout)
{
	return (int32_t) low_bits(layout->sequence_bits);
}

static inline int
layout_worker_bits(const Layout *layout)
{
	return layout->shard_bits - layout->datacenter_bits;
}

static inline int32_t
layout_max_datacenter(const Layout *layout)
{
	return (int32_t) low_bits(layout->datacenter_bits);
}

static inline int32_t
layout_max_worker(const Layout *layout)
{
	return (int32_t) low_bits(layout_worker_bits(layout));
}

/* The caller has checked both. */
static inline int32_t
layout_make_shard(const Layout *layout, int32_t datacenter, int32_t worker)
{
	return datacenter << layout_worker_bits(layout) | worker;
}

static inline int
layout_time_shift(const Layout *layout)
{
	return layout->shard_bits + layout->sequence_bits;
}

static inline int
layout_shard_shift(const Layout *layout)
{
	return layout->sequence_first ? 0 : layout->sequence_bits;
}

static inline int
layout_sequence_shift(const Layout *layout)
{
	return layout->sequence_first ? layout->shard_bits : 0;
}

static inline uint64_t
layout_id_to_bits(const Layout *layout, int64_t id)
{
	return (uint64_t) id ^ ((uint64_t) layout->is_unsigned << 63);
}

static inline int64_t
layout_bits_to_id(const Layout *layout, uint64_t bits)
{
	return (int64_t) (bits ^ ((uint64_t) layout->is_unsigned << 63));
}

/*
 * The last value of the time field.  A layout ends when that field is full, when
 * it would reach the sign bit, or when timestamptz ends, whichever comes first.
 */
static inline int64_t
layout_last_tick(const Layout *layout)
{
	int usable_bits = 63 + layout->is_unsigned - layout_time_shift(layout);
	int64_t field_last =
		(int64_t) low_bits(layout->time_bits < usable_bits ? layout->time_bits : usable_bits);
	int64_t calendar_last;

	if (layout->time_bits <= 42)
		return field_last; /* 2^42 seconds fit after any epoch */
	calendar_last = layout_ticks_in(layout, LAYOUT_MAX_TIME_MS - layout->epoch_ms);
	return field_last < calendar_last ? field_last : calendar_last;
}

static inline int64_t
layout_last_stamp_ms(const Layout *layout)
{
	return layout->epoch_ms + layout_last_tick(layout) * layout_tick_ms(layout);
}

/* Does the time fall in one of the layout's ticks? */
static inline bool
layout_covers(const Layout *layout, int64_t time_ms)
{
	return time_ms >= layout->epoch_ms &&
		   time_ms < layout_last_stamp_ms(layout) + layout_tick_ms(layout);
}

static inline bool
layout_holds_id(const Layout *layout, int64_t id)
{
	return layout_id_to_bits(layout, id) >> layout_time_shift(layout) <=
		   (uint64_t) layout_last_tick(layout);
}

/* The caller has checked all three fields. */
static inline int64_t
layout_pack(const Layout *layout, int64_t time_ms, int32_t shard, int32_t sequence)
{
	uint64_t tick = (uint64_t) layout_ticks_in(layout, time_ms - layout->epoch_ms);

	return layout_bits_to_id(layout, tick << layout_time_shift(layout) |
										 (uint64_t) shard << layout_shard_shift(layout) |
										 (uint64_t) sequence << layout_sequence_shift(layout));
}

/* The three decoders take an id for which layout_holds_id() is true. */
static inline int64_t
layout_stamp_ms(const Layout *layout, int64_t id)
{
	int64_t tick = (int64_t) (layout_id_to_bits(layout, id) >> layout_time_shift(layout));

	return layout->epoch_ms + tick * layout_tick_ms(layout);
}

static inline int32_t
layout_shard(const Layout *layout, int64_t id)
{
	return (int32_t) ((uint64_t) id >> layout_shard_shift(layout) & low_bits(layout->shard_bits));
}

static inline int32_t
layout_sequence(const Layout *layout, int64_t id)
{
	return (int32_t) ((uint64_t) id >> layout_sequence_shift(layout) &
					  low_bits(layout->sequence_bits));
}

extern int64_t layout_first_id(const Layout *layout);
extern int64_t layout_last_id(const Layout *layout);
extern bool layout_id_may_have_wrapped(const Layout *layout, int64_t id);
extern int64_t layout_min_id(const Layout *layout, int64_t time_ms);
extern int64_t layout_max_id(const Layout *layout, int64_t time_ms);
extern bool layout_first_id_after(const Layout *layout, int64_t time_ms, int64_t *id);
extern bool layout_last_id_through(const Layout *layout, int64_t time_ms, int64_t *id);

#endif
