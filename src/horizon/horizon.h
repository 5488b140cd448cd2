/*
 * horizon.h
 *		The durable reservation of time.
 */
#ifndef SNOWFLAKE_HORIZON_H
#define SNOWFLAKE_HORIZON_H

#include "base/shared_state.h"

typedef struct PublishedHorizon
{
	uint64 version;
	Horizon horizon;
} PublishedHorizon;

/* This transaction has locked and checked the sequence.  Only horizon.c sets it. */
extern bool horizon_is_open;

extern void horizon_init(void);
extern PublishedHorizon horizon_current(void);

/*
 * For the generator, which tries to open the horizon before each id if it is not open.
 * An "extension_function" is any that lives in the extension's schema, like the sequence.
 */
extern void horizon_try_open(Oid extension_function);
extern bool horizon_renew(Oid extension_function, const PublishedHorizon *seen, int64 stamp_ms);

/* For the controls, which open it first. */
extern Oid horizon_open(Oid extension_function);
extern void horizon_advance(int64 stamp_ms);
extern bool horizon_rewind(int64 *old_limit_ms, int64 *new_limit_ms);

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
