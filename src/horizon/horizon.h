/*
 * horizon.h
 *		The durable reservation of time.
 */
#ifndef SNOWFLAKE_HORIZON_H
#define SNOWFLAKE_HORIZON_H

#include "base/settings.h"
#include "base/shared_state.h"

/* Longer means fewer WAL flushes, but a larger lead after a restart. */
#define RESERVATION_MS INT64CONST(1000)

/* A time this far ahead more likely comes from a mistake than from a fast clock. */
#define MAX_UNFORCED_ADVANCE_MS INT64CONST(86400000)

typedef enum RewindOutcome
{
	REWIND_NEEDLESS,
	REWIND_DONE,
	REWIND_UNSAFE, /* no span is known to be unused, so nothing changed */
	REWIND_FORGOT
} RewindOutcome;

typedef struct Rewind
{
	RewindOutcome outcome;
	int64 limit_ms; /* afterwards */
	int64 last_ms;	/* no id from before it is later */
} Rewind;

/* This connection has compared the store with shared memory.  Only horizon.c sets it. */
extern bool horizon_is_checked;

extern void horizon_relation_changed(Oid relation);
extern PublishedHorizon horizon_current(void);
extern void horizon_refresh(void);
extern PublishedHorizon horizon_foresee(int64 clock_ms);
extern Horizon horizon_preview(int64 clock_ms);
extern int64 horizon_unexplained_lead_ms(int64 clock_ms);

/* For the generator, which has checked the clock that it passes. */
extern void horizon_check(int64 clock_ms);
extern bool horizon_renew(const PublishedHorizon *seen, int64 stamp_ms, int64 clock_ms);

/* For the controls and the extension's scripts. */
extern void horizon_check_right(void);
extern void horizon_advance(int64 stamp_ms);
extern void horizon_accept_lead(int64 stamp_ms);
extern Rewind horizon_rewind(bool force);
extern void horizon_start_record(bool after_1_0);

/* For an id that is made for a time before the clock. */
extern void horizon_seal(int64 stamp_ms, int64 clock_ms);

/* For a shard that changes hands. */
extern int64 horizon_fence(int64 clock_ms);
extern void horizon_cover(int64 from_ms, int64 until_ms);
extern int64 horizon_clear_after_ms(int64 after_ms, int64 length_ms);
extern bool horizon_is_clear(int64 from_ms, int64 until_ms);
extern bool horizon_was_promoted(void);
extern bool horizon_has_joined(int32 citus_group);
extern void horizon_join(int32 citus_group, int64 after_ms);

/* The latest that an id is stamped unless the clock stepped back, or the floor was raised. */
static inline int64
horizon_usual_limit_ms(int64 clock_ms)
{
	return clock_ms + settings.burst_window_ms + RESERVATION_MS;
}

/*
 * The version as it stood at some moment after the caller's earlier reads.  A
 * counter read before this call is therefore within that version's limit, unless
 * a rewind has lowered the limit since the counter last moved.
 */
static inline uint64
horizon_version(DatabaseState *state)
{
	/* Pairs with the compare-and-swap that wrote the counter, a full barrier. */
	pg_read_barrier();
	return pg_atomic_read_u64(&state->horizon_version);
}

#endif
