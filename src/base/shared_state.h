/*
 * shared_state.h
 *		What the connections to one database share.
 *
 * Connections that run an older library share it too: see SHARED_VERSION.
 */
#ifndef SNOWFLAKE_SHARED_STATE_H
#define SNOWFLAKE_SHARED_STATE_H

#include "port/atomics.h"
#include "storage/spin.h"

#include "base/annex.h"
#include "base/clock.h"
#include "id/draw.h"

/* Sharing a counter is safe, so shards past a family's array wrap around. */
#define COUNTERS_PER_FAMILY 8192

typedef struct Counter
{
	pg_atomic_uint64 word;		/* see counter.h; 0 until the first id */
	pg_atomic_uint64 throttled; /* calls that had to wait */
} Counter;

typedef struct DatabaseState
{
	/* Changed under both the renewal lock and the mutex; read under either. */
	slock_t mutex;
	Horizon horizon;
	pg_atomic_uint64 horizon_version; /* counts changes; needs no lock to read */

	/* Where limit_ms was stored.  Under the renewal lock. */
	Oid sequence;
	Oid sequence_file;

	ClockWatch clock_watch;
} DatabaseState;

extern DatabaseState *shared_state(void);
extern Annex *shared_annex(void);
extern Counter *shared_family(int family, bool create);

static inline int
layout_family(const Layout *layout)
{
	return layout->tick_scale * LAYOUT_MAX_SEQUENCE_BITS + layout->sequence_bits - 1;
}

static inline int64
family_tick_ms(int family)
{
	return tick_scale_ms(family / LAYOUT_MAX_SEQUENCE_BITS);
}

static inline int
family_sequence_bits(int family)
{
	return family % LAYOUT_MAX_SEQUENCE_BITS + 1;
}

/*
 * A shard's place in its family.  Rotating by three bits puts neighbouring shards
 * eight counters, or 128 bytes, apart, so that they do not share a cache line.
 */
static inline uint32
counter_slot(int32 shard)
{
	uint32 wrapped = (uint32) shard % COUNTERS_PER_FAMILY;

	return (wrapped * 8 + wrapped / (COUNTERS_PER_FAMILY / 8)) % COUNTERS_PER_FAMILY;
}

static inline Counter *
shared_counter(const Layout *layout, int32 shard)
{
	return &shared_family(layout_family(layout), true)[counter_slot(shard)];
}

#endif
