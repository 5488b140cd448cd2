/*
 * horizon.c
 *		The durable reservation of time, which keeps ids unique across lives of
 *		the server although the counters are only in memory.
 *
 * No id is stamped later than the published limit, and a limit is published only
 * once it is flushed to WAL.  A limit that was stored in another life becomes the
 * floor, and later ids are stamped after it.  Only a rewind lowers either.  The
 * README gives the whole argument.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/compat.h"
#include "base/locks.h"
#include "base/wait_events.h"
#include "horizon/draft.h"
#include "horizon/horizon.h"
#include "horizon/standbys.h"

bool horizon_is_checked;

static Oid checked_sequence;
static Oid checked_view;

void
horizon_relation_changed(Oid relation)
{
	if (relation == checked_sequence || relation == checked_view || !OidIsValid(relation))
		horizon_is_checked = false;
}

/* The horizon of horizon_version(), or a later one.  The mutex is taken only if it changed. */
PublishedHorizon
horizon_current(void)
{
	static PublishedHorizon cached;
	DatabaseState *state = shared_state();

	if (horizon_version(state) != cached.version)
	{
		const Annex *annex = shared_annex();
		bool by_1_0;

		SpinLockAcquire(&state->mutex);
		cached = (PublishedHorizon){pg_atomic_read_u64(&state->horizon_version), state->horizon,
									annex->flushes, annex->excused_ms};
		by_1_0 = annex->horizon_version != cached.version;
		SpinLockRelease(&state->mutex);

		/* It does not say where it flushed the limit. */
		if (by_1_0)
			cached.flushes = (Flushes){.latest = {cached.horizon.limit_ms, compat_flushed_lsn()}};
	}
	return cached;
}

/* What begin() is prepared to wait for. */
typedef enum Patience
{
	WAIT_FOR_NOTHING,
	WAIT_FOR_RENEWAL,
	WAIT_FOR_DDL /* as well; it then always returns true */
} Patience;

static bool
begin(Draft *draft, Patience patience)
{
	if (!store_open(&draft->store, patience == WAIT_FOR_DDL))
		return false;
	if (patience != WAIT_FOR_NOTHING)
		lock_take_showing(RENEWAL_LOCK, renewal_wait_event());
	else if (!lock_try(RENEWAL_LOCK))
	{
		store_close(&draft->store);
		return false;
	}
	draft_reconcile(draft);
	return true;
}

static void
end(const Draft *draft)
{
	lock_release(RENEWAL_LOCK);
	store_close(&draft->store);
}

/* The horizon that a call for an id would now find.  Changes nothing. */
Horizon
horizon_preview(int64 clock_ms)
{
	Draft draft;

	if (!begin(&draft, WAIT_FOR_RENEWAL))
		return horizon_current().horizon;
	draft_put_in_use(&draft, clock_ms);
	end(&draft);
	return draft.horizon;
}

/*
 * Before a connection's first id, and again after DDL on the store.  While such DDL
 * is pending, ids within the published horizon need not wait.
 */
void
horizon_check(int64 clock_ms)
{
	Draft draft;

	if (!begin(&draft, WAIT_FOR_RENEWAL))
		return;
	draft_put_in_use(&draft, clock_ms);
	draft_publish(&draft);
	checked_sequence = RelationGetRelid(draft.store.sequence);
	checked_view = draft.store.view == NULL ? InvalidOid : RelationGetRelid(draft.store.view);
	horizon_is_checked = true;
	end(&draft);
}

/*
 * Reserve up to RESERVATION_MS past the stamp, but not past the usual limit.  Each restart
 * makes the limit the floor, so quick restarts would otherwise add up to a lead.
 */
static void
reserve(Draft *draft, int64 stamp_ms)
{
	Horizon *horizon = &draft->horizon;
	int64 clock_ms = clock_now_ms();
	int64 room_ms = horizon_usual_limit_ms(clock_ms) - stamp_ms;

	/* If the stamp is past that limit already, take no more than this life has used. */
	int64 ahead_ms = Min(RESERVATION_MS, room_ms >= 0 ? room_ms : stamp_ms - horizon->floor_ms);

	/* Without more room, a limit would be used up before lagging standbys had confirmed it. */
	int64 for_lag_ms = 4 * standbys_lag_ms(clock_ms);

	ahead_ms += for_lag_ms;
	horizon->limit_ms = Max(horizon->limit_ms, stamp_ms + ahead_ms);
	horizon->renew_ms = Max(horizon->renew_ms, stamp_ms + ahead_ms - ahead_ms / 4);

	if (stamp_ms <= clock_ms && horizon->limit_ms <= horizon_usual_limit_ms(clock_ms))
		draft->record.excused_ms = 0;
	draft->record.excused_ms = Max(draft->record.excused_ms, for_lag_ms);
	clock_watch_renewal(&shared_state()->clock_watch, clock_ms, room_ms >= 0);
}

/*
 * For a stamp that is near the limit which the caller has seen, or past it.  True means
 * that the horizon may have changed, and the caller must start again.  False means that
 * renewing would mean waiting for someone, and the stamp is within the limit anyway.
 */
bool
horizon_renew(const PublishedHorizon *seen, int64 stamp_ms, int64 clock_ms)
{
	Draft draft;

	if (!begin(&draft, stamp_ms > seen->horizon.limit_ms ? WAIT_FOR_DDL : WAIT_FOR_NOTHING))
		return false;
	draft_put_in_use(&draft, clock_ms);

	/* A stamp worked out from an older horizon may be unwanted, or undo a rewind. */
	if (horizon_version(shared_state()) == seen->version &&
		draft.horizon.floor_ms == seen->horizon.floor_ms)
		reserve(&draft, stamp_ms);
	draft_publish(&draft);
	end(&draft);
	return true;
}

static void
publish_everywhere(Draft *draft)
{
	XLogRecPtr lsn;

	draft_publish(draft);
	lsn = shared_annex()->flushes.latest.lsn;
	end(draft);
	standbys_wait(lsn);
}

void
horizon_check_right(void)
{
	if (!store_may_advance(GetUserId()))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SEQUENCE, "snowflake_horizon");
}

/* From now on, and after any crash, stamp ids later than stamp_ms. */
void
horizon_advance(int64 stamp_ms)
{
	Draft draft;

	(void) begin(&draft, WAIT_FOR_DDL);
	draft_raise_floor(&draft, stamp_ms);
	publish_everywhere(&draft);
}

/* The slack covers what a rewind itself leads to, so a second one does nothing. */
static bool
is_far_ahead(int64 limit_ms, int64 clock_ms)
{
	return limit_ms > horizon_usual_limit_ms(clock_ms) + 2 * RESERVATION_MS;
}

/*
 * The horizon's lead on the clock, or 0 if a burst, a restart or a failover explains it.
 * A standby has only the store, which is what a promotion would find.  Changes nothing.
 */
int64
horizon_unexplained_lead_ms(int64 clock_ms)
{
	Draft draft;
	int64 limit_ms;

	if (RecoveryInProgress())
	{
		if (!store_open(&draft.store, false))
			return 0;
		store_read(&draft.store);
		store_close(&draft.store);
		draft.record = draft.store.record;
		limit_ms = Max(draft.record.limit_ms, draft.record.in_use ? 0 : draft.store.sequence_ms);
	}
	else
	{
		if (!begin(&draft, WAIT_FOR_RENEWAL))
			return 0;
		end(&draft);
		limit_ms = draft.horizon.limit_ms;
	}
	return is_far_ahead(limit_ms - draft.record.excused_ms, clock_ms) ? limit_ms - clock_ms : 0;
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
	Draft draft;
	int64 clock_ms;
	bool far_ahead;

	(void) begin(&draft, WAIT_FOR_DDL);
	clock_ms = clock_now_ms();
	*old_limit_ms = draft.horizon.limit_ms;
	*new_limit_ms = horizon_usual_limit_ms(clock_ms);
	far_ahead = is_far_ahead(*old_limit_ms, clock_ms);
	if (far_ahead)
	{
		draft.horizon = (Horizon){*new_limit_ms, *new_limit_ms, *new_limit_ms};
		clock_watch_renewal(&shared_state()->clock_watch, clock_ms, true);
	}
	publish_everywhere(&draft);
	return far_ahead;
}

/*
 * Publish a new version, so that each call from now on first hears of all that has been
 * committed.  Returns a time that no call which has not heard of it can pass.
 */
int64
horizon_fence(int64 clock_ms)
{
	Draft draft;

	(void) begin(&draft, WAIT_FOR_DDL);
	draft_put_in_use(&draft, clock_ms);
	draft.needs_version = true;
	draft_publish(&draft);
	end(&draft);
	return draft.horizon.limit_ms;
}

/* Has horizon_join() been done for this group?  Without a record, it cannot be. */
bool
horizon_has_joined(int32 citus_group)
{
	Draft draft;

	(void) begin(&draft, WAIT_FOR_DDL);
	end(&draft);
	return !draft.store.has_record || draft.record.citus_group == citus_group;
}

/* An advance that a Citus worker makes once, when it has been given its number. */
void
horizon_join(int32 citus_group, int64 after_ms)
{
	Draft draft;

	(void) begin(&draft, WAIT_FOR_DDL);
	draft_raise_floor(&draft, after_ms);
	draft.record.citus_group = citus_group;
	draft_publish(&draft);
	end(&draft);
}

/* Fill in a new record, with the timeline and whatever horizon this database has had. */
void
horizon_start_record(bool after_1_0)
{
	Draft draft;

	(void) begin(&draft, WAIT_FOR_DDL);
	draft.record.in_use = after_1_0 && draft.horizon.limit_ms > 0;
	draft.record.beside_1_0 |= after_1_0;
	draft_publish(&draft);
	end(&draft);
}
