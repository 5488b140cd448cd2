/*
 * horizon.c
 *		The durable reservation of time, which keeps ids unique across lives of
 *		the server although the counters are only in memory.
 *
 * No id is stamped later than the published limit, and a limit is published only
 * once it is flushed to WAL.  A limit that was stored in another life becomes the
 * floor, and later ids are stamped after it.  Only a rewind lowers either.  The
 * README gives the whole argument.
 *
 * Every change is begin_change(), some edits of its HorizonChange, publish() and end_change().
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/compat.h"
#include "base/locks.h"
#include "horizon/horizon.h"
#include "horizon/standbys.h"
#include "horizon/store.h"

/* The next horizon, as it is worked out with the store open and the renewal lock held. */
typedef struct HorizonChange
{
	HorizonStore store;
	Horizon horizon;
	HorizonRecord record; /* its limit_ms is filled in when it is published */
	bool foreign_write;	  /* the sequence holds someone else's value, which is ignored */
	bool needs_version;	  /* a new one, even if nothing else changes */
} HorizonChange;

/* What begin_change() is prepared to wait for. */
typedef enum Patience
{
	WAIT_FOR_NOTHING,
	WAIT_FOR_RENEWAL,
	WAIT_FOR_DDL /* as well; it then always returns true */
} Patience;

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
		SpinLockAcquire(&state->mutex);
		cached = state->published;
		SpinLockRelease(&state->mutex);
	}
	return cached;
}

/* A sequence that was replaced may hold the right number by chance, without it being flushed. */
static bool
sequence_was_replaced(const HorizonStore *store)
{
	return shared_state()->sequence != RelationGetRelid(store->sequence) ||
		   shared_state()->sequence_file != compat_relation_file(store->sequence);
}

/* Might the sequence know of ids that neither the record nor shared memory does? */
static bool
sequence_is_believed(const HorizonStore *store, const PublishedHorizon *published)
{
	/* The record is blank, so it is the only copy. */
	if (store->record.timeline == 0)
		return store->sequence_ms != published->horizon.limit_ms || sequence_was_replaced(store);

	/* A dump may have been restored, or release 1.0 may have written it last. */
	if (!store->record.in_use || store->record.beside_1_0)
		return true;

	/* At the first look in this life, a higher value does no harm if it is near the clock. */
	return published->version == 0 && store->sequence_ms > store->record.limit_ms &&
		   store->sequence_ms <= horizon_usual_limit_ms(clock_now_ms());
}

static void
note_timeline(HorizonRecord *record)
{
	record->timeline = compat_timeline();
	record->system_identifier = (int64) GetSystemIdentifier();
}

/* Ids up to this time may exist. */
static void
raise_floor(HorizonChange *change, int64 floor_ms)
{
	change->horizon.floor_ms = Max(change->horizon.floor_ms, floor_ms);
	change->horizon.limit_ms = Max(change->horizon.limit_ms, floor_ms);
}

/* Start from shared memory, and add what the store knows of another life of the server. */
static void
reconcile(HorizonChange *change)
{
	const PublishedHorizon *published = &shared_state()->published;
	int64 published_ms = published->horizon.limit_ms;
	HorizonStore *store = &change->store;
	bool believed;

	store_read(store);
	change->horizon = published->horizon;
	change->record = store->record;
	change->record.beside_1_0 = false;
	change->needs_version = false;
	if (change->record.timeline == 0)
		note_timeline(&change->record);

	believed = sequence_is_believed(store, published);
	if (believed)
		raise_floor(change, store->sequence_ms);
	if (store->record.limit_ms > published_ms)
		raise_floor(change, store->record.limit_ms);
	change->foreign_write = !believed && store->has_record &&
							store->sequence_ms != store->record.limit_ms &&
							(store->sequence_ms != published_ms || published_ms == 0);
}

/* False if that would take more patience. */
static bool
begin_change(HorizonChange *change, Patience patience)
{
	if (!store_open(&change->store, patience == WAIT_FOR_DDL))
		return false;
	if (patience != WAIT_FOR_NOTHING)
		lock_take(RENEWAL_LOCK);
	else if (!lock_try(RENEWAL_LOCK))
	{
		store_close(&change->store);
		return false;
	}
	reconcile(change);
	return true;
}

static void
end_change(const HorizonChange *change)
{
	lock_release(RENEWAL_LOCK);
	store_close(&change->store);
}

/*
 * On a new timeline some WAL may be lost, so skip a margin.  That is stored together with its
 * timeline, and so counts just once.  pg_upgrade loses no WAL, and starts on the first timeline.
 */
static void
apply_failover_margin(HorizonChange *change, int64 clock_ms)
{
	HorizonRecord *record = &change->record;
	bool timeline_is_new =
		compat_timeline() > 1 && (record->timeline != compat_timeline() ||
								  record->system_identifier != (int64) GetSystemIdentifier());
	int margin_ms = timeline_is_new ? settings_failover_margin_ms() : 0;

	if (margin_ms > 0)
	{
		raise_floor(change, Max(change->horizon.limit_ms, clock_ms) + margin_ms);
		record->excused_ms += margin_ms;
	}
	note_timeline(record);
}

/* An id or a lease is wanted. */
static void
put_in_use(HorizonChange *change, int64 clock_ms)
{
	apply_failover_margin(change, clock_ms);
	change->record.in_use = true;
}

/* Make the change durable if need be, and then visible. */
static void
publish(HorizonChange *change)
{
	DatabaseState *state = shared_state();
	PublishedHorizon next = state->published;
	const HorizonStore *store = &change->store;
	Horizon horizon = change->horizon;
	bool must_write;

	Assert(horizon.floor_ms <= horizon.limit_ms && horizon.renew_ms <= horizon.limit_ms);
	change->record.limit_ms = horizon.limit_ms;
	must_write = !store_holds(store, &change->record) || sequence_was_replaced(store) ||
				 horizon.limit_ms != next.latest.limit_ms;
	if (!must_write && !change->needs_version &&
		memcmp(&horizon, &next.horizon, sizeof(Horizon)) == 0)
		return;

	/* A value stored but not published would pass for another life's, and become the floor. */
	HOLD_INTERRUPTS();
	if (must_write)
	{
		int64 stored_ms = store->has_record ? store->record.limit_ms : store->sequence_ms;

		next.previous = stored_ms == next.latest.limit_ms ? next.latest : (FlushedLimit){0};
		next.latest = (FlushedLimit){horizon.limit_ms, store_write(store, &change->record)};
	}
	next.version++;
	next.horizon = horizon;
	next.excused_ms = change->record.excused_ms;
	state->sequence = RelationGetRelid(store->sequence);
	state->sequence_file = compat_relation_file(store->sequence);

	/* The addition is a full barrier, so a fence comes before all that its caller goes on to do. */
	SpinLockAcquire(&state->mutex);
	state->published = next;
	pg_atomic_add_fetch_u64(&state->horizon_version, 1);
	SpinLockRelease(&state->mutex);
	RESUME_INTERRUPTS();

	if (change->foreign_write)
		ereport(LOG,
				(errmsg("snowflake: overwrote the value %lld that snowflake_horizon was set to",
						(long long) store->sequence_ms),
				 errdetail("The horizon is %lld.", (long long) horizon.limit_ms),
				 errhint("To move the horizon, use snowflake_advance().")));
}

/* The horizon that a call for an id would now find.  Changes nothing. */
Horizon
horizon_preview(int64 clock_ms)
{
	HorizonChange change;

	if (!begin_change(&change, WAIT_FOR_RENEWAL))
		return horizon_current().horizon;
	put_in_use(&change, clock_ms);
	end_change(&change);
	return change.horizon;
}

/*
 * Before a connection's first id, and again after DDL on the store.  While such DDL
 * is pending, ids within the published horizon need not wait.
 */
void
horizon_check(int64 clock_ms)
{
	HorizonChange change;

	if (!begin_change(&change, WAIT_FOR_RENEWAL))
		return;
	put_in_use(&change, clock_ms);
	publish(&change);
	checked_sequence = RelationGetRelid(change.store.sequence);
	checked_view = RelationGetRelid(change.store.view);
	horizon_is_checked = true;
	end_change(&change);
}

/* Logs a jump ahead, which always leads to a renewal.  No promise depends on this. */
static void
watch_clock(int64 clock_ms, bool caught_up)
{
	DatabaseState *state = shared_state();
	int64 offset_ms = clock_ms - clock_monotonic_us() / 1000;
	int64 jump_ms = offset_ms - state->clock_offset_ms;

	if (state->clock_offset_ms != 0 && jump_ms > CLOCK_FAR_MS)
		ereport(LOG, (errmsg("snowflake: the clock jumped %.3f s ahead", (double) jump_ms / 1000),
					  errdetail("Ids follow the clock forward, and will not follow it back.")));
	state->clock_offset_ms = offset_ms;

	if (caught_up)
		pg_atomic_write_u32(&state->lag_logged, 0);
}

/*
 * Reserve up to RESERVATION_MS past the stamp, but not past the usual limit.  Each restart
 * makes the limit the floor, so quick restarts would otherwise add up to a lead.
 */
static void
reserve(HorizonChange *change, int64 stamp_ms)
{
	Horizon *horizon = &change->horizon;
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
		change->record.excused_ms = 0;
	change->record.excused_ms = Max(change->record.excused_ms, for_lag_ms);
	watch_clock(clock_ms, room_ms >= 0);
}

/*
 * For a stamp that is near the limit which the caller has seen, or past it.  True means
 * that the horizon may have changed, and the caller must start again.  False means that
 * renewing would mean waiting for someone, and the stamp is within the limit anyway.
 */
bool
horizon_renew(const PublishedHorizon *seen, int64 stamp_ms, int64 clock_ms)
{
	HorizonChange change;

	if (!begin_change(&change, stamp_ms > seen->horizon.limit_ms ? WAIT_FOR_DDL : WAIT_FOR_NOTHING))
		return false;
	put_in_use(&change, clock_ms);

	/* A stamp worked out from an older horizon may be unwanted, or undo a rewind. */
	if (horizon_version(shared_state()) == seen->version &&
		change.horizon.floor_ms == seen->horizon.floor_ms)
		reserve(&change, stamp_ms);
	publish(&change);
	end_change(&change);
	return true;
}

static void
publish_everywhere(HorizonChange *change)
{
	XLogRecPtr lsn;

	publish(change);
	lsn = shared_state()->published.latest.lsn;
	end_change(change);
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
	HorizonChange change;

	(void) begin_change(&change, WAIT_FOR_DDL);
	raise_floor(&change, stamp_ms);
	publish_everywhere(&change);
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
	HorizonChange change;
	int64 limit_ms;

	if (RecoveryInProgress())
	{
		if (!store_open(&change.store, false))
			return 0;
		store_read(&change.store);
		store_close(&change.store);
		change.record = change.store.record;
		limit_ms = Max(change.record.limit_ms, change.record.in_use ? 0 : change.store.sequence_ms);
	}
	else
	{
		if (!begin_change(&change, WAIT_FOR_RENEWAL))
			return 0;
		end_change(&change);
		limit_ms = change.horizon.limit_ms;
	}
	return is_far_ahead(limit_ms - change.record.excused_ms, clock_ms) ? limit_ms - clock_ms : 0;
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
	HorizonChange change;
	int64 clock_ms;
	bool far_ahead;

	(void) begin_change(&change, WAIT_FOR_DDL);
	clock_ms = clock_now_ms();
	*old_limit_ms = change.horizon.limit_ms;
	*new_limit_ms = horizon_usual_limit_ms(clock_ms);
	far_ahead = is_far_ahead(*old_limit_ms, clock_ms);
	if (far_ahead)
	{
		change.horizon = (Horizon){*new_limit_ms, *new_limit_ms, *new_limit_ms};
		watch_clock(clock_ms, true);
	}
	publish_everywhere(&change);
	return far_ahead;
}

/*
 * Publish a new version, so that each call from now on first hears of all that has been
 * committed.  Returns a time that no call which has not heard of it can pass.
 */
int64
horizon_fence(int64 clock_ms)
{
	HorizonChange change;

	(void) begin_change(&change, WAIT_FOR_DDL);
	put_in_use(&change, clock_ms);
	change.needs_version = true;
	publish(&change);
	end_change(&change);
	return change.horizon.limit_ms;
}

/* Has horizon_join() been done for this group?  Without a record, it cannot be. */
bool
horizon_has_joined(int32 citus_group)
{
	HorizonChange change;

	(void) begin_change(&change, WAIT_FOR_DDL);
	end_change(&change);
	return !change.store.has_record || change.record.citus_group == citus_group;
}

/* An advance that a Citus worker makes once, when it has been given its number. */
void
horizon_join(int32 citus_group, int64 after_ms)
{
	HorizonChange change;

	(void) begin_change(&change, WAIT_FOR_DDL);
	raise_floor(&change, after_ms);
	change.record.citus_group = citus_group;
	publish(&change);
	end_change(&change);
}

/* Fill in a new record, with the timeline and whatever horizon this database has had. */
void
horizon_start_record(bool after_1_0)
{
	HorizonChange change;

	(void) begin_change(&change, WAIT_FOR_DDL);
	change.record.in_use = after_1_0 && change.horizon.limit_ms > 0;
	publish(&change);
	end_change(&change);
}
