/*
 * own_rows.c
 *		Writes the rows of our materialized views, unseen by change streams.
 *
 * No publication has a materialized view, but plugins such as test_decoding and wal2json are
 * given the changes of every heap, and their consumers would take ours for a table's.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/own_rows.h"

/* The views have no index. */
void
own_row_insert(Relation view, HeapTuple row)
{
	heap_insert(view, row, GetCurrentCommandId(true), HEAP_INSERT_NO_LOGICAL, NULL);
}

static void
set_relrewrite(Relation view, Oid rewritten)
{
	Relation catalog = table_open(RelationRelationId, RowExclusiveLock);
	HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(RelationGetRelid(view)));

	((Form_pg_class) GETSTRUCT(row))->relrewrite = rewritten;
	CatalogTupleUpdate(catalog, &row->t_self, row);
	table_close(catalog, RowExclusiveLock);
	CommandCounterIncrement();
}

/*
 * A delete has no such flag as an insert has.  But decoding leaves out a heap that is being
 * rewritten, as by REFRESH, so the view is one for the moment.  No other transaction sees that.
 * The lock is the one that keeps VACUUM from updating the same row of pg_class.
 */
void
own_rows_delete(Relation view, List *places)
{
	ListCell *cell;

	LockRelationOid(RelationGetRelid(view), ShareUpdateExclusiveLock);
	set_relrewrite(view, RelationGetRelid(view));
	foreach (cell, places)
		simple_heap_delete(view, lfirst(cell));
	set_relrewrite(view, InvalidOid);
}

/*
 * The whole page is logged.  A standby's copy may differ in what the server changes without WAL,
 * such as hint bits and a sequence's count, and wal_consistency_checking allows for that only in
 * the server's own kinds of record.
 *
 * Before 14.10, 15.5 and 16.1, GenericXLogFinish() marks the page dirty only after its record, so
 * a checkpoint in between would pass over both.  Our lock keeps this mark there until then.
 */
Page
own_page_to_write(GenericXLogState *wal, Buffer buffer)
{
	MarkBufferDirty(buffer);
	return GenericXLogRegisterBuffer(wal, buffer, GENERIC_XLOG_FULL_IMAGE);
}
