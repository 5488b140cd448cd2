/*
 * draft.c
 *		Reconciles the store with shared memory, and publishes a horizon to both.
 *
 * Every change of the horizon begins with draft_reconcile() and ends with
 * draft_publish(), with the store open and the renewal lock held throughout.
 */
#include "postgres.h"

#include "access/xlog.h"

#include "base/compat.h"
#include "horizon/draft.h"
#include "horizon/horizon.h"

/* A sequence that was replaced may hold the right number by chance, without it being flushed. */
static bool
sequence_was_replaced(const Store *store)
{
	return shared_state()->sequence != RelationGetRelid(store->sequence) ||
		   shared_state()->sequence_file != compat_relation_file(store->sequence);
}

static bool
last_published_by_1_0(void)
{
	return shared_annex()->horizon_version != horizon_version(shared_state());
}

/* pg_upgrade loses no WAL, and starts a new system on the first timeline. */
static bool
timeline_is_new(const Record *record)
{
	return compat_timeline() > 1 && (record->timeline != compat_timeline() ||
									 record->system_identifier != (int64) GetSystemIdentifier());
}

static void
note_timeline(Record *record)
{
	record->timeline = compat_timeline();
	record->system_identifier = (int64) GetSystemIdentifier();
}

/* Might the sequence know of ids that neither the record nor shared memory does? */
static bool
sequence_is_believed(const Store *store)
{
	DatabaseState *state = shared_state();

	/* It is the only copy. */
	if (store->record.timeline == 0)
		return store->sequence_ms != state->horizon.limit_ms || sequence_was_replaced(store);

	/* A dump may have been restored. */
	if (!store->record.in_use)
		return true;

	/*
	 * At the first look in this life, believe it if 1.0 may have written it last.  The record
	 * cannot tell if someone installed 1.0 again, so also believe a higher value that is
	 * within the usual limit.
	 */
	return horizon_version(state) == 0 &&
		   (store->record.beside_1_0 ||
			(store->sequence_ms > store->record.limit_ms &&
			 store->sequence_ms <= horizon_usual_limit_ms(clock_now_ms())));
}

/* Ids up to this time may exist. */
void
draft_raise_floor(Draft *draft, int64 floor_ms)
{
	draft->horizon.floor_ms = Max(draft->horizon.floor_ms, floor_ms);
	draft->horizon.limit_ms = Max(draft->horizon.limit_ms, floor_ms);
}

/* Start from shared memory, and add what the store knows of another life of the server. */
void
draft_reconcile(Draft *draft)
{
	Store *store = &draft->store;
	int64 published_ms = shared_state()->horizon.limit_ms;
	bool believed;

	store_read(store);
	draft->horizon = shared_state()->horizon;
	draft->record = store->record;
	draft->needs_version = false;
	if (draft->record.timeline == 0)
		note_timeline(&draft->record);

	believed = sequence_is_believed(store);
	if (believed)
		draft_raise_floor(draft, store->sequence_ms);
	if (store->record.limit_ms > published_ms)
		draft_raise_floor(draft, store->record.limit_ms);
	draft->foreign_write = !believed && store->has_record &&
						   store->sequence_ms != store->record.limit_ms &&
						   (store->sequence_ms != published_ms || published_ms == 0);

	/* A restart ends the connections that run 1.0, but a promotion does not. */
	draft->record.beside_1_0 = shared_annex()->beside_1_0 || last_published_by_1_0() ||
							   (store->record.beside_1_0 && timeline_is_new(&draft->record));
}

/* An id is wanted.  The margin is stored together with its timeline, so it counts just once. */
void
draft_put_in_use(Draft *draft, int64 clock_ms)
{
	if (timeline_is_new(&draft->record) && settings.failover_margin_ms > 0)
	{
		draft_raise_floor(draft,
						  Max(draft->horizon.limit_ms, clock_ms) + settings.failover_margin_ms);
		draft->record.excused_ms += settings.failover_margin_ms;
	}
	note_timeline(&draft->record);
	draft->record.in_use = true;
}

static void
log_foreign_write(const Draft *draft)
{
	ereport(LOG, (errmsg("snowflake: overwrote the value %lld that snowflake_horizon was set to",
						 (long long) draft->store.sequence_ms),
				  errdetail("The horizon is %lld.", (long long) draft->horizon.limit_ms),
				  errhint("To move the horizon, use snowflake_advance().")));
}

/* Make the draft durable if need be, and then visible. */
void
draft_publish(Draft *draft)
{
	DatabaseState *state = shared_state();
	Annex *annex = shared_annex();
	const Store *store = &draft->store;
	Horizon horizon = draft->horizon;
	Flushes flushes = annex->flushes;
	bool must_write;

	Assert(horizon.floor_ms <= horizon.limit_ms && horizon.renew_ms <= horizon.limit_ms);
	draft->record.limit_ms = horizon.limit_ms;
	must_write = !store_holds(store, &draft->record) || sequence_was_replaced(store) ||
				 horizon.limit_ms != flushes.latest.limit_ms || last_published_by_1_0();
	if (!must_write && !draft->needs_version &&
		memcmp(&horizon, &state->horizon, sizeof(Horizon)) == 0)
		return;

	/* A value stored but not published would pass for another life's, and become the floor. */
	HOLD_INTERRUPTS();
	if (must_write)
	{
		int64 stored_ms = store->has_record ? store->record.limit_ms : store->sequence_ms;

		flushes.previous = stored_ms == flushes.latest.limit_ms ? flushes.latest : (Flush){0};
		flushes.latest = (Flush){horizon.limit_ms, store_write(store, &draft->record)};
	}
	state->sequence = RelationGetRelid(store->sequence);
	state->sequence_file = compat_relation_file(store->sequence);
	annex->beside_1_0 = draft->record.beside_1_0;

	SpinLockAcquire(&state->mutex);
	state->horizon = horizon;
	annex->flushes = flushes;
	annex->excused_ms = draft->record.excused_ms;
	annex->horizon_version = pg_atomic_add_fetch_u64(&state->horizon_version, 1);
	SpinLockRelease(&state->mutex);
	RESUME_INTERRUPTS();

	if (draft->foreign_write)
		log_foreign_write(draft);
}
