/*
 * holds.c
 *		Each transaction that draws ids shows how early they may be stamped, until it has ended.
 *
 * A backend has a Hold of its own, which only it writes.  PREPARE TRANSACTION copies that to a
 * spare one, which counts for as long as its xid is in progress.  It also takes a lock whose tag
 * says the same, since the server keeps a prepared transaction's locks through a crash or a
 * promotion.  Nobody ever waits for that lock.  The README gives the whole argument.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "funcapi.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/tuplestore.h"

#include "base/clock.h"
#include "base/compat.h"
#include "base/locks.h"
#include "base/sql_values.h"
#include "generator/holds.h"
#include "horizon/horizon.h"

PG_FUNCTION_INFO_V1(snowflake_holds);

static Settling *settling;

/* Of this transaction; 0 if it has drawn nothing. */
static int64 held_from_ms;
static int64 latest_drawn_ms[LAYOUT_TICK_SCALES];

/* For an xid within two billion of the next, as any is that is running or in a snapshot. */
FullTransactionId
widen_xid(TransactionId xid)
{
	uint64 next = U64FromFullTransactionId(ReadNextFullTransactionId());

	return FullTransactionIdFromU64(next - (uint32) (next - xid));
}

static Hold *
own_hold(void)
{
	Assert(MyProc - ProcGlobal->allProcs < MaxBackends);
	return &settling->holds[MyProc - ProcGlobal->allProcs];
}

/* Nothing clears a spare Hold, so its xid may be of any age. */
static bool
is_in_progress(uint64 xid)
{
	return xid != 0 && U64FromFullTransactionId(ReadNextFullTransactionId()) - xid < PG_INT32_MAX &&
		   TransactionIdIsInProgress((TransactionId) xid);
}

/* For snowflake_health, which a clock that steps back must not blind. */
static void
set_age(Hold *hold, int64 clock_ms, int64 held_for_ms)
{
	pg_atomic_write_u64(&hold->since_ms, (uint64) (clock_ms - held_for_ms));
	pg_atomic_write_u64(&hold->since_us, (uint64) (clock_monotonic_us() - held_for_ms * 1000));
}

static int64
age_ms(Hold *hold)
{
	int64 by_clock_ms = clock_now_ms() - (int64) pg_atomic_read_u64(&hold->since_ms);
	int64 elapsed_ms = (clock_monotonic_us() - (int64) pg_atomic_read_u64(&hold->since_us)) / 1000;

	return Max(by_clock_ms, elapsed_ms);
}

/* There are as many spare Holds as the server has places for prepared transactions. */
static void
hold_for_prepared(Settling *shared, TransactionId xid, int64 from_ms, int64 held_for_ms)
{
	for (int i = MaxBackends; i < settling_hold_count(); i++)
	{
		Hold *hold = &shared->holds[i];
		uint64 last = pg_atomic_read_u64(&hold->xid);

		if (!is_in_progress(last) &&
			pg_atomic_compare_exchange_u64(&hold->xid, &last, widen_xid(xid).value))
		{
			set_age(hold, clock_now_ms(), held_for_ms);
			pg_atomic_write_u64(&hold->from_ms, (uint64) from_ms);
			return;
		}
	}
	ereport(ERROR,
			(errcode(ERRCODE_OUT_OF_MEMORY),
			 errmsg("maximum number of prepared transactions reached"),
			 errhint("Increase max_prepared_transactions (currently %d).", max_prepared_xacts)));
}

/* The stamp that a prepared transaction has in its lock, or 0. */
static int64
stamp_in_lock(const LockData *locks, TransactionId xid)
{
	for (int i = 0; i < locks->nelements; i++)
	{
		const LOCKTAG *tag = &locks->locks[i].locktag;
		LOCKTAG ours = PREPARED_HOLD_LOCK(xid, tag->locktag_field3);

		if (memcmp(tag, &ours, sizeof(LOCKTAG)) == 0)
			return Max((int64) tag->locktag_field3 * 1000, 1);
	}
	return 0;
}

/*
 * Might it have drawn under a release that took no holds?  The view "spans" came with the first
 * that does, so such a transaction is older than the view's row in pg_class.  That row is not
 * frozen while an older one is open, and a change to it only makes more of them count.
 */
static bool
may_predate_holds(TransactionId xid)
{
	Oid view = get_relname_relid("spans", get_namespace_oid("snowflake_internal", true));
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(view));
	bool is_older;

	if (!HeapTupleIsValid(row))
		return true;
	is_older = TransactionIdPrecedes(xid, HeapTupleHeaderGetXmin(row->t_data));
	ReleaseSysCache(row);
	return is_older;
}

/* The server leaves the xid in a place that is free again. */
static void
recover_prepared_holds(Settling *shared)
{
	const LockData *locks = GetLockStatusData();

	for (int i = 0; i < max_prepared_xacts; i++)
	{
		TransactionId xid = PreparedXactProcs[i].xid;
		int64 from_ms;

		if (PreparedXactProcs[i].databaseId != MyDatabaseId ||
			!is_in_progress(widen_xid(xid).value))
			continue;
		if ((from_ms = stamp_in_lock(locks, xid)) != 0)
			hold_for_prepared(shared, xid, from_ms, Max(clock_now_ms() - from_ms, 0));
		else if (may_predate_holds(xid))
			hold_for_prepared(shared, xid, 1, 0);
	}
}

/*
 * May this transaction draw ids from this stamp on?  If not, it now has a hold on them, and must
 * look again at which ticks are closed.
 */
bool
holds_cover(int64 stamp_ms, int64 clock_ms)
{
	stamp_ms = Max(stamp_ms, 1);
	if (held_from_ms != 0 && held_from_ms <= stamp_ms)
		return true;
	if (held_from_ms == 0)
		set_age(own_hold(), clock_ms, 0);
	held_from_ms = stamp_ms;

	/* A full barrier.  It pairs with the first in holds_earliest_ms(). */
	(void) pg_atomic_exchange_u64(&own_hold()->from_ms, (uint64) stamp_ms);
	return false;
}

void
holds_note_drawn(int tick_scale, int64 stamp_ms)
{
	latest_drawn_ms[tick_scale] = Max(latest_drawn_ms[tick_scale], stamp_ms);
}

/* Afterwards it is at least to_ms, unless a rewind has voided that. */
void
stamp_raise(pg_atomic_uint64 *stamp, int64 to_ms)
{
	uint64 found = pg_atomic_read_u64(stamp);

	for (;;)
	{
		int64 limit_ms = horizon_current().horizon.limit_ms;

		if (stamp_unless_rewound(found, limit_ms) >= stamp_unless_rewound(to_ms, limit_ms) ||
			pg_atomic_compare_exchange_u64(stamp, &found, (uint64) to_ms))
			return;
	}
}

/* The tag has room only for seconds.  To round down is safe. */
static void
pass_hold_on(void)
{
	TransactionId xid = GetTopTransactionId();
	LOCKTAG tag = PREPARED_HOLD_LOCK(xid, (uint32) Min(held_from_ms / 1000, PG_UINT32_MAX));

	(void) LockAcquire(&tag, ShareLock, false, false);
	hold_for_prepared(settling, xid, held_from_ms, age_ms(own_hold()));
}

/* The server reports a commit once it is visible. */
static void
on_transaction_event(XactEvent event, void *unused)
{
	if (held_from_ms == 0 || event == XACT_EVENT_PRE_COMMIT)
		return;
	if (event == XACT_EVENT_PRE_PREPARE)
	{
		if (max_prepared_xacts > 0) /* or the server is about to refuse */
			pass_hold_on();
		return;
	}

	for (int scale = 0; scale < LAYOUT_TICK_SCALES; scale++)
	{
		if (event != XACT_EVENT_ABORT && latest_drawn_ms[scale] != 0)
			stamp_raise(&settling->by_tick[scale].stored_ms, latest_drawn_ms[scale]);
		latest_drawn_ms[scale] = 0;
	}
	held_from_ms = 0;

	/* Pairs with the later barriers in holds_earliest_ms(). */
	pg_write_barrier();
	pg_atomic_write_u64(&own_hold()->from_ms, 0);
}

/* Not on a standby.  No transaction of this life has a hold before the first call returns. */
Settling *
holds_settling(void)
{
	Settling *shared;

	if (settling != NULL)
		return settling;
	shared = shared_settling();
	lock_take(REGISTRY_LOCK);
	if (!shared->has_recovered && max_prepared_xacts > 0)
		recover_prepared_holds(shared);
	shared->has_recovered = true;
	lock_release(REGISTRY_LOCK);
	RegisterXactCallback(on_transaction_event, NULL);
	return settling = shared;
}

/* 0 if it has no holder.  A spare one that is being filled in may show its last holder's stamp. */
static int64
held_ms(int number)
{
	Hold *hold = &settling->holds[number];
	int64 from_ms = (int64) pg_atomic_read_u64(&hold->from_ms);

	return from_ms != 0 && (number < MaxBackends || is_in_progress(pg_atomic_read_u64(&hold->xid)))
			   ? from_ms
			   : 0;
}

/*
 * An id in a tick that was closed before this call is stamped no earlier than the result, or its
 * transaction has ended by the time that this returns.  Backends come first, so that we cannot
 * miss a hold on its way to a spare.
 */
int64
holds_earliest_ms(void)
{
	int64 earliest_ms = PG_INT64_MAX;

	(void) holds_settling();
	pg_memory_barrier();
	for (int i = 0; i < settling_hold_count(); i++)
	{
		int64 from_ms;

		if (i == MaxBackends)
			pg_read_barrier();
		if ((from_ms = held_ms(i)) != 0)
			earliest_ms = Min(earliest_ms, from_ms);
	}
	pg_read_barrier();
	return earliest_ms;
}

/* For snowflake_health.  A hold harms nobody in a database where settled_id() is not called. */
Datum
snowflake_holds(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	compat_materialize_result(fcinfo);
	if (RecoveryInProgress() || !holds_settling()->is_polled)
		return (Datum) 0;

	for (int i = 0; i < settling_hold_count(); i++)
	{
		Hold *hold = &settling->holds[i];
		bool is_prepared = i >= MaxBackends;
		bool is_held = held_ms(i) != 0;
		Datum values[] = {
			Int32GetDatum(is_prepared ? 0 : ProcGlobal->allProcs[i].pid),
			TransactionIdGetDatum((TransactionId) pg_atomic_read_u64(&hold->xid)),
			interval_from_ms(is_held ? age_ms(hold) : 0),
		};
		bool nulls[] = {is_prepared, !is_prepared, false};

		if (is_held)
			tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}
