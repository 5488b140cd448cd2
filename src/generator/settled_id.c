/*
 * settled_id.c
 *		An id below which every row that will ever commit is visible to the statement.
 *
 * A poll closes the ticks that have been used, and finds the earliest hold.  That answer is good
 * for snapshots from then on.  The statement's own was taken earlier, so it gets the best answer,
 * new or remembered, that is no younger.  The README gives the whole argument.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "lib/qunique.h"
#include "port/pg_bitutils.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "base/clock.h"
#include "base/sql_values.h"
#include "generator/holds.h"
#include "generator/statement_memo.h"
#include "generator/throttle.h"
#include "horizon/horizon.h"
#include "horizon/standbys.h"
#include "shards/citus.h"

PG_FUNCTION_INFO_V1(snowflake_settled_id);

/* A snapshot may have a transaction twice, if it was taken while that was being prepared. */
static int
count_running(Snapshot snapshot)
{
	size_t bytes = snapshot->xcnt * sizeof(TransactionId);
	TransactionId *sorted;
	size_t count;

	if (max_prepared_xacts == 0 || snapshot->xcnt < 2)
		return (int) snapshot->xcnt;
	sorted = memcpy(palloc(bytes), snapshot->xip, bytes);
	qsort(sorted, snapshot->xcnt, sizeof(TransactionId), xidComparator);
	count = qunique(sorted, snapshot->xcnt, sizeof(TransactionId), xidComparator);
	pfree(sorted);
	return (int) count;
}

/*
 * xmax rises whenever a transaction at or above it ends, and while it stands still those below it
 * can only get fewer.  A snapshot leaves out our own.
 */
static Moment
moment_of(Snapshot snapshot)
{
	TransactionId own = GetTopTransactionIdIfAny();
	bool own_is_below = TransactionIdIsValid(own) && TransactionIdPrecedes(own, snapshot->xmax);

	return (Moment){widen_xid(snapshot->xmax).value, count_running(snapshot) + own_is_below};
}

static bool
has_seen(Moment viewer, Moment moment)
{
	return viewer.xmax != moment.xmax ? viewer.xmax > moment.xmax
									  : viewer.running <= moment.running;
}

static int64
read_stamp(pg_atomic_uint64 *stamp)
{
	uint64 stamp_ms = pg_atomic_read_u64(stamp);

	return stamp_unless_rewound(stamp_ms, horizon_current().horizon.limit_ms);
}

/*
 * To close a tick moves later ids to the next, so quick polls could drive them ever further ahead
 * of the clock.  A tick that has not begun is therefore closed only two ticks after the last one.
 */
static int64
wait_to_close_us(TickSettling *settling, int64 stamp_ms, int64 tick_ms)
{
	int64 turn_us = (int64) pg_atomic_read_u64(&settling->closed_at_us) + 2 * tick_ms * 1000;

	return Min(timestamp_from_ms(stamp_ms) - GetCurrentTimestamp(), turn_us - clock_monotonic_us());
}

/* Returns a stamp that only the holders can still draw at or below.  It is safe from a crash. */
static int64
close_ticks(TickSettling *settling, int64 tick_ms, bool may_wait)
{
	int64 stamp_ms = read_stamp(&settling->stored_ms);

	if (stamp_ms > read_stamp(&settling->closed_ms))
	{
		int64 wait_us = wait_to_close_us(settling, stamp_ms, tick_ms);

		if (wait_us > 0 && (!may_wait || holds_earliest_ms() <= stamp_ms))
			stamp_ms = clock_now_ms();
		else
		{
			throttle_sleep(wait_us);
			pg_atomic_write_u64(&settling->closed_at_us, (uint64) clock_monotonic_us());
		}
	}
	stamp_raise(&settling->closed_ms, Max(stamp_ms, horizon_current().horizon.floor_ms));
	return read_stamp(&settling->closed_ms);
}

static Answer
answer_now(TickSettling *settling, int64 tick_ms, bool may_wait)
{
	int64 closed_ms = close_ticks(settling, tick_ms, may_wait);
	int64 held_ms = holds_earliest_ms();
	PublishedHorizon seen = horizon_current();
	int64 replicated_ms = standbys_limit_ms(&seen);

	/* The snapshot comes last, so it has seen the end of each transaction whose hold was gone. */
	return (Answer){moment_of(GetLatestSnapshot()),
					Min(Min(closed_ms, held_ms - 1), replicated_ms)};
}

/*
 * Remembers an answer that is new, and returns the best for the viewer.  Older answers are thinned
 * out like the marks on a ruler, so that a snapshot of any age finds one that is not much older.
 */
static int64
best_answer_ms(TickSettling *settling, Answer fresh, Moment viewer)
{
	int64 best_ms = has_seen(viewer, fresh.moment) ? fresh.settled_ms : 0;
	int64 highest_ms = 0;
	int64 limit_ms = horizon_current().horizon.limit_ms;

	SpinLockAcquire(&settling->mutex);
	for (size_t i = 0; i < lengthof(settling->answers); i++)
	{
		Answer *answer = &settling->answers[i];

		answer->settled_ms = stamp_unless_rewound(answer->settled_ms, limit_ms);
		highest_ms = Max(highest_ms, answer->settled_ms);
		if (has_seen(viewer, answer->moment))
			best_ms = Max(best_ms, answer->settled_ms);
	}
	if (fresh.settled_ms > highest_ms)
	{
		uint32 count = ++settling->answer_count;

		settling->answers[count % RECENT_ANSWERS] = fresh;
		settling->answers[RECENT_ANSWERS + pg_rightmost_one_pos32(count | 1U << 31)] = fresh;
	}
	SpinLockRelease(&settling->mutex);
	return best_ms;
}

static void
check_can_know(void)
{
	if (IsInParallelMode() || !ActiveSnapshotSet())
		ereport(ERROR, (errcode(ERRCODE_INVALID_TRANSACTION_STATE),
						errmsg("cannot execute settled_id() during a parallel operation, or "
							   "outside a statement")));
	if (RecoveryInProgress() || GetActiveSnapshot()->takenDuringRecovery)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("cannot execute settled_id() on a standby"),
						errdetail("Only the primary knows which ids have yet to commit."),
						errhint("Run this query on the primary.")));
	if (citus_node().in_cluster)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot execute settled_id() in a Citus cluster with workers"),
						errdetail("No node knows which ids the others have yet to commit.")));
}

Datum
snowflake_settled_id(PG_FUNCTION_ARGS)
{
	const Layout *layout = DatumGetLayout(required_arg(fcinfo, 0, "layout"));
	bool is_new_command;
	int64 *settled_ms;
	int64_t id;

	check_can_know();
	settled_ms = &statement_memo(&is_new_command)[layout->tick_scale];
	if (*settled_ms == MEMO_UNSET)
	{
		Settling *settling = holds_settling();
		TickSettling *by_tick = &settling->by_tick[layout->tick_scale];
		Answer fresh;

		settling->is_polled = true;
		horizon_refresh();

		/* The planner calls us too, for an estimate, and one wait is enough for a poll. */
		fresh = answer_now(by_tick, layout_tick_ms(layout), is_new_command);
		*settled_ms = best_answer_ms(by_tick, fresh, moment_of(GetActiveSnapshot()));
	}
	PG_RETURN_INT64(layout_first_id_after(layout, *settled_ms, &id) ? id : PG_INT64_MAX);
}
