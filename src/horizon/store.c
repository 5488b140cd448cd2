/*
 * store.c
 *		The two durable copies of the horizon: our own record, and the sequence.
 *
 * Each is the one row of a relation, and is changed in place, both in one WAL record.
 * That takes no transaction id and no rights, ignores a rollback, and reaches standbys.
 * The record is in a materialized view, which tools neither write, dump nor publish.
 * The sequence is what people read, and what a dump carries.  The unused spans have
 * a view of their own, and two sequences for dumps.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xlog.h"
#include "catalog/pg_am.h"
#include "commands/sequence.h"
#include "storage/bufmgr.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/locks.h"
#include "base/own_relations.h"
#include "base/own_rows.h"
#include "horizon/store.h"

/* A row has no padding at its end. */
#define RECORD_BYTES (offsetof(HorizonRecord, beside_1_0) + sizeof(bool))

/* The right to move the horizon, and to claim and release. */
bool
store_may_advance(Oid role)
{
	return pg_class_aclcheck(own_sequence(), role, ACL_UPDATE) == ACLCHECK_OK;
}

/* False if it exists, and cannot be had. */
static bool
open_beside_view(const HorizonStore *store, const char *name, bool wait, Relation *relation)
{
	Oid oid = get_relname_relid(name, RelationGetNamespace(store->view));

	*relation = OidIsValid(oid) ? own_relation_open(oid, RowExclusiveLock, wait) : NULL;
	return *relation != NULL || !OidIsValid(oid);
}

/* Only the sequence and the record.  That is enough to read the limit, but not to write one. */
bool
store_open_limit(HorizonStore *store, bool wait)
{
	Oid sequence = own_sequence();
	Oid view = own_view("horizon");

	output_hold();
	*store = (HorizonStore){.sequence = own_relation_open(sequence, RowExclusiveLock, wait)};
	if (store->sequence != NULL)
		store->view = own_relation_open(view, RowExclusiveLock, wait);
	if (store->view == NULL)
		store_close(store);
	return store->view != NULL;
}

/* Keep DDL off until store_close().  False if that means waiting and "wait" is false. */
bool
store_open(HorizonStore *store, bool wait)
{
	do
	{
		if (!store_open_limit(store, wait))
			continue;
		if (open_beside_view(store, "spans", wait, &store->spans_view) &&
			open_beside_view(store, "unused_from", wait, &store->packed_sequences[0]) &&
			open_beside_view(store, "unused_until", wait, &store->packed_sequences[1]))
			return true;
		store_close(store);
	} while (wait);
	return false;
}

void
store_close(const HorizonStore *store)
{
	Relation relations[] = {store->packed_sequences[1], store->packed_sequences[0],
							store->spans_view, store->view, store->sequence};

	for (size_t i = 0; i < lengthof(relations); i++)
		if (relations[i] != NULL)
			relation_close(relations[i], RowExclusiveLock);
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

/* Whatever is_called says: a restore may have cleared it. */
int64
store_read_sequence(Relation sequence)
{
	Buffer buffer;
	int64 value;

	if (!RelationIsPermanent(sequence))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("sequence \"%s\" is unlogged", RelationGetRelationName(sequence)),
						errdetail("A crash would reset it, and ids could then repeat."),
						errhint("Use ALTER SEQUENCE ... SET LOGGED.")));

	buffer = lock_page(sequence, BUFFER_LOCK_SHARE);
	value = sequence_on(BufferGetPage(buffer))->last_value;
	UnlockReleaseBuffer(buffer);
	return value;
}

/* False if there is no row.  REFRESH ... WITH NO DATA leaves no page. */
static bool
read_view(Relation view, void *row, size_t bytes)
{
	Buffer buffer;

	if (view == NULL || view->rd_rel->relam != HEAP_TABLE_AM_OID ||
		RelationGetNumberOfBlocks(view) == 0)
		return false;
	buffer = lock_page(view, BUFFER_LOCK_SHARE);
	memcpy(row, row_on(BufferGetPage(buffer), bytes), bytes);
	UnlockReleaseBuffer(buffer);
	return true;
}

void
store_read(HorizonStore *store)
{
	store->sequence_ms = store_read_sequence(store->sequence);
	store->has_record = read_view(store->view, &store->record, RECORD_BYTES);
	store->has_spans = read_view(store->spans_view, &store->spans, sizeof(Spans));
	for (int i = 0; i < 2; i++)
		if (store->packed_sequences[i] != NULL)
			store->packed.values[i] = store_read_sequence(store->packed_sequences[i]);
}

/* A quick look, which needs no store_open() and waits for no DDL. */
bool
store_sequence_differs(Oid sequence, int64 expected_ms)
{
	Relation relation = own_relation_open(sequence, AccessShareLock, false);
	bool differs;

	if (relation == NULL)
		return false;
	differs = store_read_sequence(relation) != expected_ms;
	relation_close(relation, AccessShareLock);
	return differs;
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

static bool
holds_packed(const HorizonStore *store, const Spans *spans)
{
	PackedSpan packed = spans_pack(spans);

	return store->packed_sequences[0] == NULL || store->packed_sequences[1] == NULL ||
		   memcmp(&store->packed, &packed, sizeof(packed)) == 0;
}

/* Would store_write() leave things as they were read? */
bool
store_holds(const HorizonStore *store, const HorizonRecord *record, const Spans *spans)
{
	return store->sequence_ms == record->limit_ms && holds_packed(store, spans) &&
		   (!store->has_record || memcmp(&store->record, record, RECORD_BYTES) == 0) &&
		   (!store->has_spans || memcmp(&store->spans, spans, sizeof(Spans)) == 0);
}

/* One WAL record in the making. */
typedef struct PageWrites
{
	GenericXLogState *wal;
	Buffer buffers[MAX_GENERIC_XLOG_PAGES];
	int count;
} PageWrites;

static Page
page_to_write(PageWrites *writes, Relation relation)
{
	Buffer buffer = lock_page(relation, BUFFER_LOCK_EXCLUSIVE);

	writes->buffers[writes->count++] = buffer;
	return own_page_to_write(writes->wal, buffer);
}

static void
write_sequence(PageWrites *writes, Relation relation, int64 value)
{
	Form_pg_sequence_data sequence = sequence_on(page_to_write(writes, relation));

	sequence->last_value = value;
	sequence->log_cnt = 0;
	sequence->is_called = true;
}

static XLogRecPtr
finish_writes(PageWrites *writes)
{
	XLogRecPtr lsn = GenericXLogFinish(writes->wal);

	while (writes->count > 0)
		UnlockReleaseBuffer(writes->buffers[--writes->count]);
	return lsn;
}

/* Flushes, since the caller may hand out ids and never commit.  Returns how far. */
XLogRecPtr
store_write(const HorizonStore *store, const HorizonRecord *record, const Spans *spans)
{
	PageWrites writes = {0};
	XLogRecPtr lsn;

	/* A WAL record holds only four pages.  What these two say is true without the others. */
	if (!holds_packed(store, spans))
	{
		writes.wal = GenericXLogStart(store->packed_sequences[0]);
		for (int i = 0; i < 2; i++)
			write_sequence(&writes, store->packed_sequences[i], spans_pack(spans).values[i]);
		(void) finish_writes(&writes);
	}

	writes.wal = GenericXLogStart(store->has_record ? store->view : store->sequence);
	write_sequence(&writes, store->sequence, record->limit_ms);
	if (store->has_record)
		memcpy(row_on(page_to_write(&writes, store->view), RECORD_BYTES), record, RECORD_BYTES);
	if (store->has_spans)
		memcpy(row_on(page_to_write(&writes, store->spans_view), sizeof(Spans)), spans,
			   sizeof(Spans));
	lsn = finish_writes(&writes);
	XLogFlush(lsn);
	return lsn;
}
