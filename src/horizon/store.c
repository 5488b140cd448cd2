/*
 * store.c
 *		The two durable copies of the horizon: our own record, and the sequence.
 *
 * Each is the one row of a relation, and is changed in place, both in one WAL record.
 * That takes no transaction id and no rights, ignores a rollback, and reaches standbys.
 * The record is in a materialized view, which tools neither write, dump nor publish.
 * The sequence is what people read, and what a dump carries.
 */
#include "postgres.h"

#include "access/generic_xlog.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xlog.h"
#include "catalog/pg_am.h"
#include "commands/sequence.h"
#include "storage/bufmgr.h"
#include "utils/acl.h"
#include "utils/rel.h"

#include "base/locks.h"
#include "base/own_relations.h"
#include "horizon/store.h"

/* A row has no padding at its end. */
#define RECORD_BYTES (offsetof(HorizonRecord, beside_1_0) + sizeof(bool))

/* The right to move the horizon, and to claim and release. */
bool
store_may_advance(Oid role)
{
	return pg_class_aclcheck(own_sequence(), role, ACL_UPDATE) == ACLCHECK_OK;
}

/* Keep DDL off until store_close().  False if that means waiting and "wait" is false. */
bool
store_open(HorizonStore *store, bool wait)
{
	do
	{
		Oid sequence = own_sequence();
		Oid view = own_view("horizon");

		output_hold();
		*store = (HorizonStore){.sequence = own_relation_open(sequence, RowExclusiveLock, wait)};
		if (store->sequence != NULL)
			store->view = own_relation_open(view, RowExclusiveLock, wait);
		if (store->view != NULL)
			return true;
		store_close(store);
	} while (wait);
	return false;
}

void
store_close(const HorizonStore *store)
{
	if (store->view != NULL)
		relation_close(store->view, RowExclusiveLock);
	if (store->sequence != NULL)
		relation_close(store->sequence, RowExclusiveLock);
	output_resume();
}

static Buffer
lock_page(Relation relation, int mode)
{
	Buffer buffer = ReadBuffer(relation, 0);

	LockBuffer(buffer, mode);
	return buffer;
}

/* The data of the page's one row. */
static void *
row_on(Page page, size_t bytes)
{
	ItemId item = PageGetItemId(page, FirstOffsetNumber);

	if (PageGetMaxOffsetNumber(page) == FirstOffsetNumber && ItemIdIsNormal(item))
	{
		HeapTupleHeader row = (HeapTupleHeader) PageGetItem(page, item);

		if (ItemIdGetLength(item) >= row->t_hoff + bytes)
			return (char *) row + row->t_hoff;
	}
	ereport(ERROR, (errcode(ERRCODE_DATA_CORRUPTED),
					errmsg("the stored horizon of extension \"snowflake\" is damaged")));
}

static Form_pg_sequence_data
sequence_on(Page page)
{
	return row_on(page, offsetof(FormData_pg_sequence_data, is_called) + sizeof(bool));
}

void
store_read(HorizonStore *store)
{
	Buffer buffer;

	if (!RelationIsPermanent(store->sequence))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("sequence \"snowflake_horizon\" is unlogged"),
						errdetail("A crash would reset it, and ids could then repeat."),
						errhint("Use ALTER SEQUENCE ... SET LOGGED.")));

	/* Whatever is_called says: a restore may have cleared it. */
	buffer = lock_page(store->sequence, BUFFER_LOCK_SHARE);
	store->sequence_ms = sequence_on(BufferGetPage(buffer))->last_value;
	UnlockReleaseBuffer(buffer);

	/* REFRESH ... WITH NO DATA leaves no page. */
	store->has_record = store->view->rd_rel->relam == HEAP_TABLE_AM_OID &&
						RelationGetNumberOfBlocks(store->view) > 0;
	if (store->has_record)
	{
		buffer = lock_page(store->view, BUFFER_LOCK_SHARE);
		memcpy(&store->record, row_on(BufferGetPage(buffer), RECORD_BYTES), RECORD_BYTES);
		UnlockReleaseBuffer(buffer);
	}
}

/* Has an id been generated since the extension was created? */
bool
store_is_in_use(void)
{
	HorizonStore store;

	(void) store_open(&store, true);
	store_read(&store);
	store_close(&store);
	return store.record.in_use;
}

/* Would store_write() leave things as they were read? */
bool
store_holds(const HorizonStore *store, const HorizonRecord *record)
{
	return store->sequence_ms == record->limit_ms &&
		   (!store->has_record || memcmp(&store->record, record, RECORD_BYTES) == 0);
}

/* Flushes, since the caller may hand out ids and never commit.  Returns how far. */
XLogRecPtr
store_write(const HorizonStore *store, const HorizonRecord *record)
{
	GenericXLogState *change = GenericXLogStart(store->has_record ? store->view : store->sequence);
	Buffer sequence_buffer = lock_page(store->sequence, BUFFER_LOCK_EXCLUSIVE);
	Buffer view_buffer = InvalidBuffer;
	Form_pg_sequence_data sequence;
	XLogRecPtr lsn;

	/* Whole pages, which are nearly empty: nextval() changes a sequence without logging it. */
	sequence =
		sequence_on(GenericXLogRegisterBuffer(change, sequence_buffer, GENERIC_XLOG_FULL_IMAGE));
	sequence->last_value = record->limit_ms;
	sequence->log_cnt = 0;
	sequence->is_called = true;
	if (store->has_record)
	{
		view_buffer = lock_page(store->view, BUFFER_LOCK_EXCLUSIVE);
		memcpy(row_on(GenericXLogRegisterBuffer(change, view_buffer, GENERIC_XLOG_FULL_IMAGE),
					  RECORD_BYTES),
			   record, RECORD_BYTES);
	}
	lsn = GenericXLogFinish(change);

	if (store->has_record)
		UnlockReleaseBuffer(view_buffer);
	UnlockReleaseBuffer(sequence_buffer);
	XLogFlush(lsn);
	return lsn;
}
