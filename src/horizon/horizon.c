/*
 * horizon.c
 *		The durable reservation of time, which keeps ids unique across lives of
 *		the server although the counters are only in memory.
 *
 * No id is stamped later than the published limit, and a limit is published only
 * once it is flushed to WAL.  A limit that was stored in another life becomes the
 * floor, and later ids are stamped after it.  Only a rewind lowers either, into
 * a span that is known to be unused.  The README gives the whole argument.
 *
 * Every change is begin_change(), some edits of its HorizonChange, publish() and end_change().
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/compat.h"
#include "base/locks.h"
#include "base/own_relations.h"
#include "horizon/horizon.h"
#include "horizon/standbys.h"
#include "horizon/store.h"

/* How far before a stamp the floor must be, so that the tick of any layout can hold the stamp. */
#define LONGEST_TICK_MS tick_scale_ms(LAYOUT_TICK_SCALES - 1)

/* The next horizon, as it is worked out with the store open and the renewal lock held. */
typedef struct HorizonChange
{
	HorizonStore store;
	Horizon horizon;
	Spans spans;		  /* their limit is the horizon's */
	HorizonRecord record; /* its limit_ms is filled in when it is published */
	bool foreign_write;	  /* the sequence holds someone else's value, not believed in full */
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
static Oid watched_sequence; /* by horizon_refresh() */

void
horizon_relation_changed(Oid relation)
{
	if (relation == checked_sequence || relation == checked_view || !OidIsValid(relation))
		horizon_is_checked = false;
	if (relation == watched_sequence || !OidIsValid(relation))
		watched_sequence = InvalidOid;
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

/* Might a dump have been restored, or release 1.0 have written it last? */
static bool
sequence_is_believed(const HorizonStore *store)
{
	return store->record.timeline == 0 || !store->record.in_use || store->record.beside_1_0;
}

/* pg_upgrade loses no WAL, and starts on the first timeline. */
static bool
timeline_is_new(const HorizonRecord *record)
{
	return compat_timeline() > 1 && (record->timeline != compat_timeline() ||
									 record->system_identifier != (int64) GetSystemIdentifier());
}

static void
note_timeline(HorizonRecord *record)
{
	record->timeline = compat_timeline();
	record->system_identifier = (int64) GetSystemIdentifier();
}

/* Ids up to the limit of the spans may exist. */
static void
start_at_spans(HorizonChange *change)
{
	int64 limit_ms = spans_limit_ms(&change->spans);

	change->horizon = (Horizon){limit_ms, limit_ms, Min(change->horizon.renew_ms, limit_ms)};
}

/* Whoever rewinds accepts that ids will skip what was used, so max_drift allows for that. */
static void
excuse_skip(HorizonChange *change, int64 wanted_ms)
{
	change->record.excused_ms += Max(change->horizon.limit_ms - wanted_ms, 0);
}

/* Past the end of an unused span, the floor goes past the ids that follow it. */
static void
raise_limit(HorizonChange *change, int64 limit_ms)
{
	int64 span = change->spans.current;

	spans_reach(&change->spans, limit_ms);
	change->horizon.limit_ms = spans_limit_ms(&change->spans);
	if (change->spans.current != span)
	{
		start_at_spans(change);
		excuse_skip(change, limit_ms);
	}
}

static void
raise_floor(HorizonChange *change, int64 floor_ms)
{
	raise_limit(change, floor_ms);
	change->horizon.floor_ms = Max(change->horizon.floor_ms, floor_ms);
}

/* Ids from elsewhere may exist, with any stamp up to this one. */
static void
advance(HorizonChange *change, int64 stamp_ms)
{
	raise_floor(change, stamp_ms);
	spans_use_all(&change->spans, stamp_ms);
}

/* Go on at this time.  The floor keeps every counter out of the span that is passed over. */
static void
jump(HorizonChange *change, int64 time_ms)
{
	if (time_ms - LONGEST_TICK_MS - change->horizon.limit_ms < CLOCK_FAR_MS)
		return;
	spans_jump(&change->spans, time_ms - LONGEST_TICK_MS, CLOCK_FAR_MS);
	start_at_spans(change);
	excuse_skip(change, time_ms);
}

/* What the store holds of another life of the server. */
static Spans
stored_spans(const HorizonStore *store)
{
	Spans spans = store->spans;

	/* They are older than the record, so the time below its limit counts as used. */
	if (spans_last_ms(&spans) < store->record.limit_ms)
		spans = (Spans){.chosen_ms = spans.chosen_ms, .unused[0].from_ms = store->record.limit_ms};

	/* At release 1.1, nothing says how a lead came about. */
	if (store->spans_view == NULL)
		spans.chosen_ms = store->record.limit_ms;
	return spans;
}

/* A cut-over script may have copied it from a server whose ids lead our clock a little. */
static void
heed_foreign_write(HorizonChange *change)
{
	int margin_ms = settings_failover_margin_ms();
	int64 believed_ms = Min(change->store.sequence_ms, clock_now_ms() + margin_ms);

	if (believed_ms > change->horizon.limit_ms)
		change->record.excused_ms = Max(change->record.excused_ms, margin_ms);
	advance(change, believed_ms);
	change->foreign_write = change->store.sequence_ms != change->horizon.limit_ms;
}

/* Start from shared memory, and add what the store knows of other lives and other servers. */
static void
reconcile(HorizonChange *change)
{
	const DatabaseState *state = shared_state();
	HorizonStore *store = &change->store;

	store_read(store);
	change->horizon = state->published.horizon;
	change->spans = state->spans;
	change->record = store->record;
	change->record.beside_1_0 = false;
	change->foreign_write = false;
	change->needs_version = false;
	if (change->record.timeline == 0)
		note_timeline(&change->record);

	if (state->published.version == 0)
	{
		change->spans = stored_spans(store);
		start_at_spans(change);
	}
	else if (store->record.limit_ms > spans_last_ms(&change->spans))
		advance(change, store->record.limit_ms);

	if (store->sequence_ms == spans_last_ms(&change->spans))
	{
		/* A dump may have brought the same number by chance. */
		if (store->record.timeline == 0 ? sequence_was_replaced(store) : !store->record.in_use)
			start_at_spans(change);
	}
	else if (sequence_is_believed(store))
	{
		spans_restore(&change->spans, store->sequence_ms, store->packed);
		raise_floor(change, Min(store->sequence_ms, spans_limit_ms(&change->spans)));
		if (change->spans.current != state->spans.current)
			start_at_spans(change);
	}
	else if (store->sequence_ms != store->record.limit_ms)
		heed_foreign_write(change);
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
 * timeline, and so counts just once.
 */
static void
apply_failover_margin(HorizonChange *change, int64 clock_ms)
{
	HorizonRecord *record = &change->record;
	int margin_ms = timeline_is_new(record) ? settings_failover_margin_ms() : 0;

	if (margin_ms > 0)
	{
		int64 floor_ms = Max(change->horizon.limit_ms, clock_ms) + margin_ms;

		/* The new server's clock may be wrong, so leave a way back. */
		raise_floor(change, change->horizon.limit_ms + margin_ms);
		jump(change, clock_ms);
		raise_floor(change, floor_ms);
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

static bool
needs_write(const HorizonChange *change)
{
	HorizonRecord record = change->record;

	record.limit_ms = spans_last_ms(&change->spans);
	return !store_holds(&change->store, &record, &change->spans) ||
		   sequence_was_replaced(&change->store) ||
		   change->horizon.limit_ms != shared_state()->published.latest.limit_ms;
}

/* Do the store and shared memory both have all of it already? */
static bool
changes_nothing(const HorizonChange *change)
{
	const DatabaseState *state = shared_state();

	return !needs_write(change) && !change->needs_version && state->published.version > 0 &&
		   memcmp(&change->spans, &state->spans, sizeof(Spans)) == 0 &&
		   memcmp(&change->horizon, &state->published.horizon, sizeof(Horizon)) == 0;
}

/* Make the change durable if need be, and then visible. */
static void
publish(HorizonChange *change)
{
	DatabaseState *state = shared_state();
	PublishedHorizon next = state->published;
	const HorizonStore *store = &change->store;
	Horizon horizon = change->horizon;

	Assert(horizon.floor_ms <= horizon.limit_ms && horizon.renew_ms <= horizon.limit_ms);
	Assert(horizon.limit_ms == spans_limit_ms(&change->spans));
	change->record.limit_ms = spans_last_ms(&change->spans);
	if (changes_nothing(change))
		return;

	/* A value stored but not published would pass for another life's, and become the floor. */
	HOLD_INTERRUPTS();
	if (needs_write(change))
	{
		int64 stored_ms = store->has_record ? store->record.limit_ms : store->sequence_ms;

		next.previous = stored_ms == next.last_ms ? next.latest : (FlushedLimit){0};
		next.latest =
			(FlushedLimit){horizon.limit_ms, store_write(store, &change->record, &change->spans)};
	}
	next.version++;
	next.horizon = horizon;
	next.excused_ms = change->record.excused_ms;
	next.chosen_ms = change->spans.chosen_ms;
	next.last_ms = change->record.limit_ms;
	next.clear = spans_clear(&change->spans);
	state->spans = change->spans;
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

/* What a call for an id would now find.  Changes nothing. */
PublishedHorizon
horizon_foresee(int64 clock_ms)
{
	HorizonChange change;

	if (!begin_change(&change, WAIT_FOR_RENEWAL))
		return horizon_current();
	put_in_use(&change, clock_ms);
	if (clock_ms > spans_clear(&change.spans).until_ms)
		raise_limit(&change, clock_ms);
	end_change(&change);
	return (PublishedHorizon){.horizon = change.horizon,
							  .excused_ms = change.record.excused_ms,
							  .last_ms = spans_last_ms(&change.spans),
							  .chosen_ms = change.spans.chosen_ms};
}

/* The same for another generator, so the limit also covers the ids from before a rewind. */
Horizon
horizon_preview(int64 clock_ms)
{
	PublishedHorizon next = horizon_foresee(clock_ms);

	next.horizon.limit_ms = next.last_ms;
	return next.horizon;
}

/* Nothing tells us of a setval(), so look once in each millisecond. */
static bool
sequence_was_set(int64 clock_ms)
{
	static int64 looked_ms;

	if (clock_ms == looked_ms)
		return false;
	looked_ms = clock_ms;
	return store_sequence_differs(checked_sequence, horizon_current().last_ms);
}

static void
note_checked(const HorizonStore *store)
{
	checked_sequence = RelationGetRelid(store->sequence);
	checked_view = RelationGetRelid(store->view);
	horizon_is_checked = true;
}

/* Each relation costs a new connection some catalog reads, and usually two of the five tell all. */
static bool
limit_is_as_published(int64 clock_ms)
{
	HorizonChange change;

	if (!store_open_limit(&change.store, false))
		return false;
	lock_take(RENEWAL_LOCK);
	reconcile(&change);
	put_in_use(&change, clock_ms);
	if (changes_nothing(&change))
		note_checked(&change.store);
	end_change(&change);
	return horizon_is_checked;
}

/*
 * Compares the store with shared memory before a connection's first id, and again after DDL
 * on the store or a write to the sequence.  While such DDL is pending, ids within the published
 * horizon need not wait.  Nor need they for a renewal, which writes to the sequence too.
 */
void
horizon_check(int64 clock_ms)
{
	HorizonChange change;

	if ((horizon_is_checked ? !sequence_was_set(clock_ms) : limit_is_as_published(clock_ms)) ||
		!begin_change(&change, horizon_is_checked ? WAIT_FOR_NOTHING : WAIT_FOR_RENEWAL))
		return;
	put_in_use(&change, clock_ms);
	publish(&change);
	note_checked(&change.store);
	end_change(&change);
}

/* Without an id being wanted, publishes the floor that a restart or a restore has left. */
void
horizon_refresh(void)
{
	PublishedHorizon seen = horizon_current();
	HorizonChange change;

	if (!OidIsValid(watched_sequence))
		watched_sequence = own_sequence();
	if ((seen.version > 0 && !store_sequence_differs(watched_sequence, seen.last_ms)) ||
		!begin_change(&change, seen.version > 0 ? WAIT_FOR_NOTHING : WAIT_FOR_RENEWAL))
		return;
	publish(&change);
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
					  errdetail("If that was a mistake, correct it and run snowflake_rewind().")));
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

	/* A chosen lead stays so as the ids use up ticks, until the clock has caught up. */
	if (change->spans.chosen_ms > clock_ms && stamp_ms - horizon->limit_ms < CLOCK_FAR_MS)
		change->spans.chosen_ms = Max(change->spans.chosen_ms, stamp_ms);
	jump(change, stamp_ms);
	raise_limit(change, stamp_ms + ahead_ms);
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

/* From now on, and after any crash, stamp ids later than stamp_ms.  Far ahead, that took force. */
void
horizon_advance(int64 stamp_ms)
{
	HorizonChange change;

	(void) begin_change(&change, WAIT_FOR_DDL);
	advance(&change, stamp_ms);
	if (stamp_ms - clock_now_ms() > MAX_UNFORCED_ADVANCE_MS)
		change.spans.chosen_ms = Max(change.spans.chosen_ms, stamp_ms);
	publish_everywhere(&change);
}

/* Leases have this time: go on after it, and let no rewind return into it. */
void
horizon_cover(int64 from_ms, int64 until_ms)
{
	HorizonChange change;

	(void) begin_change(&change, WAIT_FOR_DDL);
	put_in_use(&change, clock_now_ms());
	jump(&change, from_ms);
	raise_floor(&change, until_ms);
	spans_use_between(&change.spans, from_ms, until_ms);
	publish(&change);
	end_change(&change);
}

/* The span behind the current one that holds the stamp, or 0. */
static int64
span_holding(const Spans *spans, int64 stamp_ms)
{
	for (int64 i = spans->current + 1; i < SPAN_COUNT; i++)
		if (spans->unused[i].from_ms < stamp_ms && stamp_ms <= spans->unused[i].until_ms)
			return i;
	return 0;
}

/* Each cut costs a flush.  So one is narrow, and they widen while they follow each other. */
static int64
next_cut_width_ms(void)
{
	static int64 width_ms;
	static int64 last_cut_us;
	int64 now_us = clock_monotonic_us();

	if (width_ms == 0 || now_us - last_cut_us > 10 * USECS_PER_SEC)
		width_ms = RESERVATION_MS;
	else
		width_ms = Min(width_ms + width_ms / 4, LAYOUT_MAX_EPOCH_MS);
	last_cut_us = now_us;
	return width_ms;
}

static int64
span_length_ms(TimeSpan span)
{
	return span.until_ms - span.from_ms;
}

/*
 * That leaves one span too many, so the shortest is forgotten.  But never a later one: the pieces
 * of a long history must not push out what a wrong clock has skipped.
 */
static void
cut_span(Spans *spans, int64 index, int64 stamp_ms)
{
	TimeSpan whole = spans->unused[index];
	int64 width_ms = next_cut_width_ms();
	TimeSpan pieces[SPAN_COUNT + 1] = {{Min(whole.until_ms, stamp_ms + width_ms), whole.until_ms},
									   {whole.from_ms, Max(whole.from_ms, stamp_ms - width_ms)}};
	int count = 2;
	int shortest = 0;

	for (int64 i = index + 1; i < SPAN_COUNT; i++)
		pieces[count++] = spans->unused[i];
	for (int i = 1; i < count; i++)
		if (span_length_ms(pieces[i]) <= span_length_ms(pieces[shortest]))
			shortest = i;
	for (int i = 0; i < count; i++)
		if (i != shortest)
			spans->unused[index++] = pieces[i];
}

/*
 * From now on, and after any crash or rewind without force, give no id this stamp.  It is before
 * the clock, so this makes no lead that a call of next_id() would not, and needs no right.
 */
void
horizon_seal(int64 stamp_ms, int64 clock_ms)
{
	static uint64 known_version;
	static int64 known_floor_ms;
	static Spans known_spans;
	PublishedHorizon published;
	HorizonChange change;
	int64 span;

	if (known_version > 0 && known_version == horizon_version(shared_state()) &&
		stamp_ms <= known_floor_ms && span_holding(&known_spans, stamp_ms) == 0)
		return;

	(void) begin_change(&change, WAIT_FOR_DDL);
	put_in_use(&change, clock_ms);
	if (stamp_ms > change.horizon.limit_ms)
		reserve(&change, clock_ms);

	/* Raising the floor writes nothing.  Going further than asked spares the calls that follow. */
	if (stamp_ms > change.horizon.floor_ms)
		raise_floor(&change,
					Max(stamp_ms, Min(clock_ms - LONGEST_TICK_MS, change.horizon.limit_ms)));
	if ((span = span_holding(&change.spans, stamp_ms)) != 0)
		cut_span(&change.spans, span, stamp_ms);
	publish(&change);
	published = shared_state()->published;
	end_change(&change);
	standbys_wait(published.latest.lsn);

	known_version = published.version;
	known_floor_ms = change.horizon.floor_ms;
	known_spans = change.spans;
}

/* Count a lead up to this time as chosen, as far as the horizon has one. */
void
horizon_accept_lead(int64 stamp_ms)
{
	HorizonChange change;

	(void) begin_change(&change, WAIT_FOR_DDL);
	change.spans.chosen_ms = Max(change.spans.chosen_ms, Min(stamp_ms, change.horizon.limit_ms));
	publish(&change);
	end_change(&change);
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
		change.spans = stored_spans(&change.store);
		if (!change.record.in_use && change.store.sequence_ms != change.record.limit_ms)
			spans_restore(&change.spans, change.store.sequence_ms, change.store.packed);
	}
	else
	{
		if (!begin_change(&change, WAIT_FOR_RENEWAL))
			return 0;
		end_change(&change);
	}
	limit_ms = spans_limit_ms(&change.spans);
	return is_far_ahead(limit_ms - change.record.excused_ms, clock_ms) ? limit_ms - clock_ms : 0;
}

/*
 * Bring a horizon that is far ahead back to the usual limit, or as near as an unused span allows.
 * "force" instead forgets all that is past that limit.  The counters are not touched: the
 * generator ignores a word that is past the limit.
 */
Rewind
horizon_rewind(bool force)
{
	int64 margin_ms = compat_timeline() > 1 ? settings_failover_margin_ms() : 0;
	HorizonChange change;
	int64 clock_ms;
	int64 to_ms;
	Rewind rewind = {REWIND_NEEDLESS};

	(void) begin_change(&change, WAIT_FOR_DDL);

	/* A span may hold ids that a failover lost, so keep the margin. */
	clock_ms = clock_now_ms();
	to_ms = horizon_usual_limit_ms(clock_ms) + margin_ms;
	rewind.last_ms = spans_last_ms(&change.spans);

	if (force && is_far_ahead(rewind.last_ms - margin_ms, clock_ms))
	{
		if (!is_far_ahead(change.horizon.limit_ms - margin_ms, clock_ms))
			to_ms = Max(to_ms, change.horizon.limit_ms);
		change.spans = (Spans){.unused[0].from_ms = to_ms};
		rewind.outcome = REWIND_FORGOT;
	}
	else if (is_far_ahead(change.horizon.limit_ms - margin_ms, clock_ms))
		rewind.outcome = spans_go_back(&change.spans, to_ms) ? REWIND_DONE : REWIND_UNSAFE;

	if (rewind.outcome == REWIND_DONE || rewind.outcome == REWIND_FORGOT)
	{
		start_at_spans(&change);
		change.spans.chosen_ms = Min(change.spans.chosen_ms, change.horizon.limit_ms);
		change.record.excused_ms = margin_ms;
		watch_clock(clock_ms, true);
	}
	rewind.limit_ms = change.horizon.limit_ms;
	publish_everywhere(&change);
	return rewind;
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
	return spans_last_ms(&change.spans);
}

/*
 * After a fence: has this database no id from before a rewind between the two times?  A lease
 * that began before the horizon skipped such ids must not grow across them.
 */
bool
horizon_is_clear(int64 from_ms, int64 until_ms)
{
	PublishedHorizon seen = horizon_current();

	return from_ms > seen.last_ms ||
		   (from_ms > seen.clear.from_ms && until_ms <= seen.clear.until_ms);
}

/* Likewise: the first time from this one on after which it has no id for so long. */
int64
horizon_clear_after_ms(int64 after_ms, int64 length_ms)
{
	PublishedHorizon seen = horizon_current();

	after_ms = Max(after_ms, seen.horizon.limit_ms);
	return horizon_is_clear(after_ms + 1, after_ms + 1 + length_ms) ? after_ms
																	: Max(after_ms, seen.last_ms);
}

/* Was this server promoted since the database's last id? */
bool
horizon_was_promoted(void)
{
	HorizonChange change;

	(void) begin_change(&change, WAIT_FOR_DDL);
	end_change(&change);
	return timeline_is_new(&change.record);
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
	advance(&change, after_ms);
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
