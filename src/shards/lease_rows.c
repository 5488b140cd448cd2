/*
 * lease_rows.c
 *		Reads and writes snowflake_internal.leases, which has at most one row for a shard.
 *
 * Like the claims, it is a materialized view whose rows we add and delete as in a catalog.
 * But a row is changed in place, like the horizon, so that renewals leave nothing for
 * VACUUM, and no old snapshot can make it grow.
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
#include "shards/lease_rows.h"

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

List *
lease_rows_read(const ShardList *shards, bool locked)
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

void
lease_row_write(Lease *lease)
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

void
lease_row_delete(Lease *lease)
{
	Relation view = own_view_open("leases", RowExclusiveLock);

	CatalogTupleDelete(view, &lease->row);
	relation_close(view, NoLock);
}
