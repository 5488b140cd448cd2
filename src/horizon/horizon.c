/*
 * horizon.c
 *		The durable reservation of time, which keeps ids unique across lives of
 *		the server although the counters are only in memory.
 *
 * No id is stamped later than the published limit, and a limit is published only
 * once it is flushed to WAL.  Whenever the sequence is found to hold anything but
 * what we last put there (after a restart, promotion or restore), ids up to that
 * time may exist, so it becomes the floor, and later ids are stamped after it.
 * Only a rewind lowers the limit or the floor.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/inval.h"

#include "base/clock.h"
#include "base/locks.h"
#include "base/settings.h"
#include "horizon/horizon.h"
#include "horizon/store.h"

/* Longer means fewer WAL flushes, but a larger lead after a restart. */
#define RESERVATION_MS INT64CONST(1000)

bool horizon_is_open;

static Store store;
static bool store_checked; /* it is current, and has been compared with shared memory */

static void
on_transaction_end(XactEvent event, void *arg)
{
	horizon_is_open = false;
}

static void
on_relation_change(Datum arg, Oid relation)
{
	if (relation == store.sequence || !OidIsValid(relation))
		horizon_is_open = store_checked = false;
}

void
horizon_init(void)
{
	RegisterXactCallback(on_transaction_end, NULL);
	CacheRegisterRelcacheCallback(on_relation_change, (Datum) 0);
}

/* The horizon of horizon_version(), or a later one.  The mutex is taken only if it changed. */
PublishedHorizon
horizon_current(void)
{
	static PublishedHorizon cached;
	DatabaseState *state = shared_state();

	if (horizon_version(state) != cached.version)
	{
		SpinLockAcquire(&state->mutex);
		cached = (PublishedHorizon){pg_atomic_read_u64(&state->horizon_version), state->horizon};
		SpinLockRelease(&state->mutex);
	}
	return cached;
}

/* Under the renewal lock: make the horizon durable if need be, then visible. */
static void
publish(Horizon horizon, bool force_write)
{
	DatabaseState *state = shared_state();

	Assert(horizon.floor_ms <= horizon.limit_ms && horizon.renew_ms <= horizon.limit_ms);

	/* A value stored but not published would pass for another life's, and become the floor. */
	HOLD_INTERRUPTS();
	if (force_write || horizon.limit_ms != state->horizon.limit_ms)
		store_write(&store, horizon.limit_ms);
	state->sequence = store.sequence;
	state->sequence_file = store.file;

	SpinLockAcquire(&state->mutex);
	state->horizon = horizon;
	pg_atomic_fetch_add_u64(&state->horizon_version, 1);
	SpinLockRelease(&state->mutex);
	RESUME_INTERRUPTS();
}

/*
 * Under the renewal lock: bring the sequence and shared memory into agreement,
 * lowering neither, and return the horizon.  A sequence that was replaced may
 * hold the right number by chance without it being flushed, hence the identity.
 */
static Horizon
reconcile(void)
{
	const DatabaseState *state = shared_state();
	Horizon horizon = state->horizon;
	int64 stored_ms = store_read(&store);

	if (stored_ms != horizon.limit_ms || store.sequence != state->sequence ||
		store.file != state->sequence_file)
	{
		horizon.floor_ms = Max(horizon.floor_ms, stored_ms);
		horizon.limit_ms = Max(horizon.limit_ms, stored_ms);
		publish(horizon, true);
	}
	return horizon;
}

/*
 * Make sure that the sequence backs the published horizon, and will for the rest of
 * the transaction.  The lock keeps anyone from resetting it under a running
 * statement, and tells us if that was done earlier.
 */
static void
open_store(Oid extension_function, bool wait)
{
	/* Locking may call on_relation_change(). */
	if (store_checked && !store_lock(store.sequence, wait))
		return;

	if (!store_checked)
	{
		if (!store_find_and_lock(extension_function, wait, &store))
			return;
		lock_take(RENEWAL_LOCK);
		(void) reconcile();
		lock_release(RENEWAL_LOCK);
		store_checked = true;
	}
	horizon_is_open = true;
}

/* Returns the sequence's OID. */
Oid
horizon_open(Oid extension_function)
{
	open_store(extension_function, true);
	return store.sequence;
}

/* While DDL on the sequence is pending, ids within the published horizon need not wait. */
void
horizon_try_open(Oid extension_function)
{
	open_store(extension_function, false);
}

/* The latest that an id is stamped unless the clock stepped back, or someone advanced. */
static int64
usual_limit_ms(int64 clock_ms)
{
	return clock_ms + settings.burst_window_ms + RESERVATION_MS;
}

/*
 * Cover the stamp and a little more.  Stopping at the usual limit keeps a string
 * of quick restarts from adding one reservation each to the lead.
 */
static void
reserve(Horizon *horizon, int64 stamp_ms)
{
	int64 clock_ms = clock_now_ms();
	bool near_clock = stamp_ms <= usual_limit_ms(clock_ms);
	int64 wanted_ms = stamp_ms + RESERVATION_MS;

	if (near_clock)
		wanted_ms = Min(wanted_ms, usual_limit_ms(clock_ms));
	horizon->limit_ms = Max(horizon->limit_ms, wanted_ms);
	horizon->renew_ms = Max(horizon->renew_ms, wanted_ms - (wanted_ms - stamp_ms) / 4);
	clock_watch_renewal(&shared_state()->clock_watch, clock_ms, near_clock);
}

/*
 * For a stamp past the renew_ms that the caller has seen.  True means that the horizon
 * may have changed, and the caller must start again.  False means that renewing
 * would mean waiting for someone, and the stamp is within the limit anyway.
 */
bool
horizon_renew(Oid extension_function, const PublishedHorizon *seen, int64 stamp_ms)
{
	Horizon horizon;

	if (stamp_ms > seen->horizon.limit_ms)
	{
		open_store(extension_function, true);
		lock_take(RENEWAL_LOCK);
	}
	else if (!horizon_is_open || !lock_try(RENEWAL_LOCK))
		return false;

	/* A stamp worked out from an older horizon may be unwanted, or undo a rewind. */
	horizon = reconcile();
	if (horizon_version(shared_state()) == seen->version)
	{
		reserve(&horizon, stamp_ms);
		publish(horizon, false);
	}
	lock_release(RENEWAL_LOCK);
	return true;
}

/* From now on, and after any crash, stamp ids later than stamp_ms. */
void
horizon_advance(int64 stamp_ms)
{
	Horizon horizon;

	lock_take(RENEWAL_LOCK);
	horizon = reconcile();
	horizon.floor_ms = Max(horizon.floor_ms, stamp_ms);
	if (stamp_ms > horizon.limit_ms)
		reserve(&horizon, stamp_ms);
	publish(horizon, false);
	lock_release(RENEWAL_LOCK);
}

/*
 * Bring a horizon that is far ahead back to the usual limit; false if it is not
 * far ahead.  The new floor is above every id issued under a correct clock, so
 * only the ids between the two limits can be issued again.  The counters are not
 * touched: the generator ignores a word that is past the limit.
 */
bool
horizon_rewind(int64 *old_limit_ms, int64 *new_limit_ms)
{
	bool far_ahead;

	lock_take(RENEWAL_LOCK);
	*old_limit_ms = reconcile().limit_ms;
	*new_limit_ms = usual_limit_ms(clock_now_ms());

	/* The margin covers what a rewind itself leads to, so a second one does nothing. */
	far_ahead = *old_limit_ms > *new_limit_ms + 2 * RESERVATION_MS;
	if (far_ahead)
	{
		publish((Horizon){*new_limit_ms, *new_limit_ms, *new_limit_ms}, false);
		clock_watch_renewal(&shared_state()->clock_watch, clock_now_ms(), true);
	}
	lock_release(RENEWAL_LOCK);
	return far_ahead;
}
