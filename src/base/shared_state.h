/*
 * shared_state.h
 *		What the connections to one database share.
 */
#ifndef SNOWFLAKE_SHARED_STATE_H
#define SNOWFLAKE_SHARED_STATE_H

#include "access/xlogdefs.h"
#include "port/atomics.h"
#include "storage/spin.h"

#include "id/counter.h"
#include "id/spans.h"

/* Sharing a counter is safe, so shards past a family's array wrap around. */
#define COUNTERS_PER_FAMILY 8192

typedef struct Counter
{
	pg_atomic_uint64 word;		/* see counter.h; 0 until the first id */
	pg_atomic_uint64 throttled; /* calls that had to wait */
} Counter;

/* A limit of the horizon, and where its WAL ends. */
typedef struct FlushedLimit
{
	int64 limit_ms;
	XLogRecPtr lsn;
} FlushedLimit;

/* All that a draw needs to know of the horizon. */
typedef struct PublishedHorizon
{
	uint64 version; /* 0 until the first is published in this life of the server */
	Horizon horizon;
	FlushedLimit latest;
	FlushedLimit previous; /* serves while the latest is on its way to the standbys */
	int64 excused_ms;	   /* the lead that a failover, lagging standbys or a skip explain */
	int64 last_ms;		   /* the limit, or after a rewind the highest that there has been */
	TimeSpan clear;		   /* the time around the limit with no id from before a rewind */
	int64 chosen_ms;	   /* a lead is counted from here, if that is later than the clock */
} PublishedHorizon;

typedef struct DatabaseState
{
	/* Changed under both the renewal lock and the mutex; read under either. */
	slock_t mutex;
	PublishedHorizon published;
	pg_atomic_uint64 horizon_version; /* that of "published"; needs no lock to read */

	/* Under the renewal lock. */
	Spans spans;  /* their limit is the published one */
	Oid sequence; /* where the limit was stored */
	Oid sequence_file;
	int64 clock_offset_ms; /* from the monotonic clock; 0 if never measured */

	pg_atomic_uint32 lag_logged; /* the log knows that the clock is far behind */
} DatabaseState;

extern void shared_state_init(void);
extern bool shared_state_is_ours(void);
extern DatabaseState *shared_state(void);
extern Counter *shared_family(int family, bool create);
extern void shared_family_rehearse(void);

static inline int
layout_family(const Layout *layout)
{
	return layout->tick_scale * LAYOUT_MAX_SEQUENCE_BITS + layout->sequence_bits - 1;
}

static inline int
family_tick_scale(int family)
{
	return family / LAYOUT_MAX_SEQUENCE_BITS;
}

static inline int64
family_tick_ms(int family)
{
	return tick_scale_ms(family_tick_scale(family));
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

#endif
