/*
 * leases.c
 *		Lends shards for a span of time to generators outside the database.
 *
 * A holder stamps ids only within its span, so all that matters is that a shard's spans
 * never overlap.  Each begins where the last one ended, or later, and only the latest can
 * grow.  The clock only says when a shard may be taken from a silent holder.  A span also
 * begins past the horizon, and so after the database's own ids and any failover margin.
 *
 * A shard's latest lease is a row of a materialized view, added and deleted as in a catalog.  It
 * is changed in place, so renewals leave nothing for VACUUM, and no old snapshot makes it grow.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/generic_xlog.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/indexing.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "base/own_relations.h"
#include "base/sql_values.h"
#include "horizon/horizon.h"
#include "shards/holdings.h"
#include "shards/leases.h"
#include "shards/procedure.h"

PG_FUNCTION_INFO_V1(snowflake_lease);
PG_FUNCTION_INFO_V1(snowflake_renew_lease);
PG_FUNCTION_INFO_V1(snowflake_end_lease);

#define MAX_LEASE_DAYS 366

/* The free_ms of a lease that its holder has ended. */
#define LEASE_ENDED 0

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
	page = GenericXLogRegisterBuffer(change, buffer, 0);
	old = (char *) PageGetItem(page, PageGetItemId(page, ItemPointerGetOffsetNumber(place)));
	memcpy(old + header_bytes, GETSTRUCT(row), row->t_len - header_bytes);
	lsn = GenericXLogFinish(change);
	UnlockReleaseBuffer(buffer);
	XLogFlush(lsn);
}

static void
write_lease(Lease *lease)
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
		CatalogTupleInsert(view, row);
	relation_close(view, NoLock);
}

static void
check_pool(const Claims *claims, const ShardList *pool)
{
	int32 held = shards_first_common(pool, holdings_held(claims));
	int32 of_node = shards_first_common(pool, holdings_of_other_nodes());

	holdings_check_not_foreign(claims);
	if (held != NO_SHARD || claims->state == CLAIMS_NONE)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						held != NO_SHARD ? errmsg("this database holds shard %d of the pool", held)
										 : errmsg("this database has not released the pool"),
						errhint("Set the pool aside first, with CALL snowflake_release(pool).")));
	if (of_node != NO_SHARD)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("shard %d of the pool belongs to a Citus node", of_node),
						errhint("Choose shards above any group number that a node will get.")));
}

/* The leases are in order, and all in the pool. */
static int32
first_never_leased(const ShardList *pool, List *leases)
{
	int passed = 0;

	for (int i = 0; i < pool->count; i++)
		for (int64 shard = pool->ranges[i].first; shard <= pool->ranges[i].last; shard++)
			if (passed == list_length(leases) ||
				((Lease *) list_nth(leases, passed++))->shard != shard)
				return (int32) shard;
	return NO_SHARD;
}

/* A shard with a row comes first, so there are only as many rows as were ever live at once. */
static Lease *
find_free(const ShardList *pool, int64 clock_ms)
{
	List *leases = leases_read(pool, true);
	Lease *best = NULL;
	ListCell *cell;

	foreach (cell, leases)
	{
		Lease *lease = lfirst(cell);

		if (!lease_is_live(lease, clock_ms) && (best == NULL || lease->until_ms < best->until_ms))
			best = lease;
	}
	if (best != NULL)
		return best;

	best = palloc0(sizeof(Lease));
	best->shard = first_never_leased(pool, leases);
	if (best->shard == NO_SHARD)
		ereport(ERROR, (errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
						errmsg("no shard of the pool is free"),
						errhint("Try again when a lease has ended; see snowflake_shards.")));
	return best;
}

static Lease *
take_lease(const ShardList *pool, int64 duration_ms)
{
	Claims claims = claims_lock_and_read();
	int64 clock_ms = clock_now_ms();
	int64 fence_ms;
	Lease *lease;

	check_pool(&claims, pool);
	lease = find_free(pool, clock_ms);
	fence_ms = horizon_fence(clock_ms);

	lease->lessee = GetUserId();
	lease->timeline = compat_timeline();
	lease->from_ms = Max(Max(clock_ms, fence_ms + 1), lease->until_ms);
	lease->until_ms = lease->from_ms + duration_ms;
	lease->free_ms = clock_ms + duration_ms;
	write_lease(lease);
	return lease;
}

static void
report_lost(int32 shard, int64 from_ms, const char *why)
{
	ereport(ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("there is no lease of shard %d from %s", shard, time_ms_to_cstring(from_ms)),
			 errdetail_internal("%s", why), errhint("Take a new one with snowflake_lease().")));
}

static Lease *
lock_lease(int32 shard, int64 from_ms)
{
	Claims claims = claims_lock_and_read();
	List *leases = leases_read(shards_between(shard, shard), true);

	holdings_check_not_foreign(&claims);
	if (leases == NIL || ((Lease *) linitial(leases))->from_ms != from_ms)
		report_lost(shard, from_ms,
					"The shard has gone to someone else, or was never leased then.");
	return linitial(leases);
}

static Lease *
renew_lease(int32 shard, int64 from_ms, int64 duration_ms)
{
	Lease *lease = lock_lease(shard, from_ms);
	int64 clock_ms = clock_now_ms();
	int64 floor_ms = horizon_preview(clock_ms).floor_ms;
	int64 now_ms = Max(clock_ms, floor_ms);

	if (lease->free_ms == LEASE_ENDED)
		report_lost(shard, from_ms, "It was ended.");

	/* The old server may have leased it again, in WAL that we lack. */
	if (lease->timeline != compat_timeline() && !lease_is_live(lease, now_ms))
		report_lost(shard, from_ms, "It ran out within the margin of a failover.");

	lease->timeline = compat_timeline();
	lease->until_ms = Max(lease->until_ms, Max(now_ms, lease->from_ms) + duration_ms);
	lease->free_ms = Max(lease->free_ms, clock_ms + duration_ms);
	write_lease(lease);
	return lease;
}

static void
end_lease(int32 shard, int64 from_ms, int64 last_used_ms)
{
	Lease *lease = lock_lease(shard, from_ms);

	if (last_used_ms >= lease->until_ms)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("last_used, %s, is not within the lease", time_ms_to_cstring(last_used_ms)),
			 errdetail("Its ids must be stamped before %s.", time_ms_to_cstring(lease->until_ms))));
	if (lease->free_ms == LEASE_ENDED)
		return;

	/* Never empty, or the next lease could have the same start, and pass for this one. */
	lease->until_ms = Max(last_used_ms, lease->from_ms) + 1;
	lease->free_ms = LEASE_ENDED;
	write_lease(lease);
}

/* A day is 24 hours and a month 30 days, as when intervals are compared. */
static int64
duration_arg_ms(FunctionCallInfo fcinfo, int n)
{
	const Interval *duration = DatumGetIntervalP(required_arg(fcinfo, n, "duration"));
	float8 day_ms = SECS_PER_DAY * 1000.0;
	float8 total_ms = ((float8) duration->month * DAYS_PER_MONTH + duration->day) * day_ms +
					  (float8) duration->time / 1000;

	if (total_ms < 1 || total_ms > MAX_LEASE_DAYS * day_ms)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the duration of a lease must be from 1 millisecond to %d days",
							   MAX_LEASE_DAYS)));
	return (int64) total_ms;
}

Datum
snowflake_lease(PG_FUNCTION_ARGS)
{
	ShardList *pool = shards_from_text(required_arg(fcinfo, 0, "pool"));
	int64 duration_ms = duration_arg_ms(fcinfo, 1);
	Lease lease;

	procedure_begin(fcinfo);
	lease = *take_lease(pool, duration_ms);
	procedure_commit();
	procedure_wait_for_standbys();
	return record_result(fcinfo,
						 (Datum[]){Int32GetDatum(lease.shard),
								   TimestampTzGetDatum(timestamp_from_ms(lease.from_ms)),
								   TimestampTzGetDatum(timestamp_from_ms(lease.until_ms))},
						 (bool[]){false, false, false});
}

Datum
snowflake_renew_lease(PG_FUNCTION_ARGS)
{
	int32 shard = DatumGetInt32(required_arg(fcinfo, 0, "shard"));
	int64 from_ms = time_arg_ms(fcinfo, 1, "valid_from");
	int64 duration_ms = duration_arg_ms(fcinfo, 2);
	Datum valid_until;
	bool isnull = false;

	procedure_begin(fcinfo);
	valid_until =
		TimestampTzGetDatum(timestamp_from_ms(renew_lease(shard, from_ms, duration_ms)->until_ms));
	procedure_commit();
	procedure_wait_for_standbys();
	return record_result(fcinfo, &valid_until, &isnull);
}

Datum
snowflake_end_lease(PG_FUNCTION_ARGS)
{
	int32 shard = DatumGetInt32(required_arg(fcinfo, 0, "shard"));
	int64 from_ms = time_arg_ms(fcinfo, 1, "valid_from");
	int64 last_used_ms = time_arg_ms(fcinfo, 2, "last_used");

	procedure_begin(fcinfo);
	end_lease(shard, from_ms, last_used_ms);
	procedure_commit();
	procedure_wait_for_standbys();
	PG_RETURN_VOID();
}

int64
leases_end_ms(const ShardList *shards)
{
	List *leases = leases_read(shards, false);
	int64 end_ms = 0;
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
	ListCell *cell;

	foreach (cell, leases)
	{
		Relation view = own_view_open("leases", RowExclusiveLock);

		CatalogTupleDelete(view, &((Lease *) lfirst(cell))->row);
		relation_close(view, NoLock);
	}
	CommandCounterIncrement();
}
