/*
 * lease_store.c
 *		What the database knows of its leases, and of those that a failover may have lost.
 *
 * A shard's latest lease is a row of a materialized view, added and deleted as in a catalog.  It
 * is changed in place, so renewals leave nothing for VACUUM, and no old snapshot makes it grow.
 *
 * A promoted standby may know nothing of a lease, not even that there are any.  But it knows the
 * reach: no span ends further than that past the clock, the horizon and the floor.  So each new
 * timeline puts the floor a reach past those, and whatever comes next on a shard starts after it.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"

#include "base/clock.h"
#include "base/compat.h"
#include "base/errors.h"
#include "base/locks.h"
#include "base/own_relations.h"
#include "base/own_rows.h"
#include "horizon/horizon.h"
#include "shards/claims.h"
#include "shards/lease_store.h"

PG_FUNCTION_INFO_V1(snowflake_start_leases);

/* Longer means that new spans lead the clock by more after a failover. */
#define USUAL_LONGEST_MS 60000

/*
 * The floor is the until_ms of a row for this shard, which does not exist.  Its lessee, from_ms
 * and timeline are the database, system and timeline of which the floor has taken account.
 */
#define FLOOR_SHARD (-1)

/* The columns of snowflake_internal.leases. */
enum
{
	SHARD,
	LESSEE,
	TIMELINE,
	FROM_MS,
	UNTIL_MS,
	FREE_MS,
	COLUMNS
};

static int
compare_shards(const ListCell *a, const ListCell *b)
{
	return ((const Lease *) lfirst(a))->shard - ((const Lease *) lfirst(b))->shard;
}

/* In the order of their shards.  "locked" says that the caller holds the claims lock. */
List *
leases_read(const ShardList *shards, bool locked)
{
	Relation view = own_view_open("leases", AccessShareLock);

	/* Under the lock no snapshot is needed, and one would cause serialization failures. */
	SysScanDesc scan =
		systable_beginscan(view, InvalidOid, false, locked ? SnapshotSelf : NULL, 0, NULL);
	List *leases = NIL;
	HeapTuple row;

	while (HeapTupleIsValid(row = systable_getnext(scan)))
	{
		Datum values[COLUMNS];
		bool nulls[COLUMNS];
		Lease *lease;

		heap_deform_tuple(row, RelationGetDescr(view), values, nulls);
		if (shard_list_find(shards, DatumGetInt32(values[SHARD])) == NULL)
			continue;
		lease = palloc(sizeof(Lease));
		*lease = (Lease){DatumGetInt32(values[SHARD]),
						 DatumGetObjectId(values[LESSEE]),
						 DatumGetInt64(values[TIMELINE]),
						 DatumGetInt64(values[FROM_MS]),
						 DatumGetInt64(values[UNTIL_MS]),
						 DatumGetInt64(values[FREE_MS]),
						 row->t_self};
		leases = lappend(leases, lease);
	}
	systable_endscan(scan);

	/* Keep VACUUM FULL from moving a row that is about to be written. */
	relation_close(view, locked ? NoLock : AccessShareLock);
	list_sort(leases, compare_shards);
	return leases;
}

/* No column is null or of varying length.  Flushes, since the commit may have nothing to write. */
static void
overwrite(Relation view, ItemPointer place, HeapTuple row)
{
	GenericXLogState *change = GenericXLogStart(view);
	Buffer buffer = ReadBuffer(view, ItemPointerGetBlockNumber(place));
	size_t header_bytes = row->t_data->t_hoff;
	XLogRecPtr lsn;
	Page page;
	char *old;

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	page = own_page_to_write(change, buffer);
	old = (char *) PageGetItem(page, PageGetItemId(page, ItemPointerGetOffsetNumber(place)));
	memcpy(old + header_bytes, GETSTRUCT(row), row->t_len - header_bytes);
	lsn = GenericXLogFinish(change);
	UnlockReleaseBuffer(buffer);
	XLogFlush(lsn);
}

void
lease_write(Lease *lease)
{
	Relation view = own_view_open("leases", RowExclusiveLock);
	bool nulls[COLUMNS] = {false};
	Datum values[COLUMNS] = {
		[SHARD] = Int32GetDatum(lease->shard),		 [LESSEE] = ObjectIdGetDatum(lease->lessee),
		[TIMELINE] = Int64GetDatum(lease->timeline), [FROM_MS] = Int64GetDatum(lease->from_ms),
		[UNTIL_MS] = Int64GetDatum(lease->until_ms), [FREE_MS] = Int64GetDatum(lease->free_ms),
	};
	HeapTuple row = heap_form_tuple(RelationGetDescr(view), values, nulls);

	if (ItemPointerIsValid(&lease->row))
		overwrite(view, &lease->row, row);
	else
		own_row_insert(view, row);
	relation_close(view, NoLock);
}

/* Without a margin, nothing is promised for a failover that loses WAL. */
int64
leases_longest_ms(void)
{
	int margin_ms = settings_failover_margin_ms();

	return margin_ms == 0 ? MAX_LEASE_MS : Max(USUAL_LONGEST_MS, margin_ms);
}

/* With room for a span that starts a little late, where the last one ended. */
int64
leases_reach_ms(void)
{
	return leases_longest_ms() + settings_failover_margin_ms();
}

/* Blank if there is none. */
static Lease
read_floor(bool locked)
{
	List *rows = leases_read(shards_between(FLOOR_SHARD, FLOOR_SHARD), locked);

	return rows == NIL ? (Lease){.shard = FLOOR_SHARD} : *(Lease *) linitial(rows);
}

/* REFRESH ... WITH NO DATA leaves no row, and a new file. */
static bool
was_emptied(void)
{
	Relation view = own_view_open("leases", AccessShareLock);
	bool is_new_file = compat_relation_file(view) != RelationGetRelid(view);

	relation_close(view, NoLock);
	return is_new_file && leases_read(shards_between(FLOOR_SHARD, PG_INT32_MAX), true) == NIL;
}

/*
 * How often leases may have been lost since the floor was written.  A standby can miss all that
 * was done on the timelines in between, and the floor went up on each.
 */
static int64
losses_since(const Lease *floor)
{
	if (floor->lessee == MyDatabaseId && floor->from_ms == (int64) GetSystemIdentifier() &&
		floor->timeline <= compat_timeline())
		return compat_timeline() - floor->timeline;

	/* A copy, an upgrade, or what release 1.1 stored. */
	return compat_timeline() > 1 || (floor->timeline == 0 && was_emptied());
}

static void
write_floor(Lease *floor)
{
	floor->lessee = MyDatabaseId;
	floor->from_ms = (int64) GetSystemIdentifier();
	floor->timeline = compat_timeline();
	lease_write(floor);
}

int64
leases_floor_ms(void)
{
	Lease floor = read_floor(true);
	int64 losses = losses_since(&floor);
	int margin_ms = losses > 0 ? settings_failover_margin_ms() : 0;

	/* Each loss has a margin for the servers' clocks.  The horizon has the first. */
	if (margin_ms > 0)
	{
		int64 clock_ms = clock_now_ms();
		int64 lost_ms = losses * leases_reach_ms() + (losses - 1) * margin_ms;

		(void) horizon_fence(clock_ms);
		floor.until_ms = horizon_clear_after_ms(Max(clock_ms, floor.until_ms), lost_ms) + lost_ms;
	}
	if (losses > 0 || floor.timeline != compat_timeline())
		write_floor(&floor);
	return floor.until_ms;
}

/* A claim after a failover advances to the floor. */
bool
leases_explain_lead(int64 clock_ms, int64 lead_ms)
{
	return lead_ms < LEASE_FAR_MS &&
		   clock_ms + lead_ms <= read_floor(false).until_ms + 2 * RESERVATION_MS;
}

/*
 * Before a rewind.  Spans only go forward, so one from a wrong clock would keep its shard out of
 * the pool until that time, and such a floor would keep out all.  So the horizon takes their time
 * as used.  They then need only lie past any span that the right clock has given.
 */
void
leases_rewind(void)
{
	int64 reach_ms = leases_reach_ms() + settings_failover_margin_ms();
	int64 near_ms = clock_now_ms() + reach_ms;
	ListCell *cell;

	if (horizon_foresee(clock_now_ms()).horizon.limit_ms <= near_ms + LEASE_FAR_MS / 2)
		return;
	lock_take_for_transaction(CLAIMS_LOCK);
	(void) leases_floor_ms();
	foreach (cell, leases_read(shards_between(FLOOR_SHARD, PG_INT32_MAX), true))
	{
		Lease *lease = lfirst(cell);
		bool is_floor = lease->shard == FLOOR_SHARD;
		int64 from_ms = is_floor ? lease->until_ms - reach_ms : lease->from_ms;

		if (from_ms <= near_ms + LEASE_FAR_MS / 2)
			continue;
		horizon_cover(from_ms, lease->until_ms);
		lease->from_ms = is_floor ? lease->from_ms : near_ms - 1;
		lease->until_ms = near_ms;
		lease->free_ms = LEASE_ENDED;
		lease_write(lease);
	}
	lock_release(CLAIMS_LOCK);
}

/* No SQL function has this symbol outside the scripts.  Without claims, nothing was leased. */
Datum
snowflake_start_leases(PG_FUNCTION_ARGS)
{
	Claims claims = claims_lock_and_read();
	Lease floor = read_floor(true);

	if (claims.state == CLAIMS_OWN)
		(void) leases_floor_ms();
	else
		write_floor(&floor);
	output_resume();
	PG_RETURN_VOID();
}

int64
leases_end_ms(const ShardList *shards)
{
	int64 end_ms = leases_floor_ms();
	List *leases = leases_read(shards, true);
	ListCell *cell;

	foreach (cell, leases)
		end_ms = Max(end_ms, ((Lease *) lfirst(cell))->until_ms - 1);
	return end_ms;
}

void
leases_check_none_live(const ShardList *shards)
{
	List *leases = leases_read(shards, true);
	ListCell *cell;

	foreach (cell, leases)
	{
		const Lease *lease = lfirst(cell);

		if (lease_is_live(lease, clock_now_ms()))
			ereport(ERROR, (errcode(ERRCODE_OBJECT_IN_USE),
							errmsg("shard %d is leased until %s", lease->shard,
								   time_ms_to_cstring(lease->free_ms)),
							errhint("Have its holder end the lease, or let it run out.")));
	}
}

/* So that none can be renewed across the time in which the database held its shard. */
void
leases_forget(const ShardList *shards)
{
	List *leases = leases_read(shards, true);
	List *places = NIL;
	Relation view;
	ListCell *cell;

	if (leases == NIL)
		return;
	foreach (cell, leases)
		places = lappend(places, &((Lease *) lfirst(cell))->row);
	view = own_view_open("leases", RowExclusiveLock);
	own_rows_delete(view, places);
	relation_close(view, NoLock);
}
