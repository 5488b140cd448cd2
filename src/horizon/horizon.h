/*
 * horizon.h
 *		The durable reservation of time.
 */
#ifndef SNOWFLAKE_HORIZON_H
#define SNOWFLAKE_HORIZON_H

#include "base/shared_state.h"

/* This process's copy of the published horizon. */
typedef struct HorizonView
{
	bool open; /* this transaction has locked and checked the sequence */
	uint64 version;
	Horizon horizon;
} HorizonView;

extern HorizonView horizon_view;

extern void horizon_init(void);
extern void horizon_refresh_view(void);

/* For the generator, which tries to open the horizon before each id if it is not open. */
extern void horizon_try_open(Oid extension_function);
extern bool horizon_renew(int64 stamp_ms);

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
horizon_version(void)
{
	/* Pairs with the compare-and-swap that wrote the counter, a full barrier. */
	pg_read_barrier();
	return pg_atomic_read_u64(&attached_state->horizon_version);
}

/* The horizon of that version, or a later one. */
static inline const Horizon *
horizon_current(void)
{
	if (horizon_version() != horizon_view.version)
		horizon_refresh_view();
	return &horizon_view.horizon;
}

#endif
