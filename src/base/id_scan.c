/*
 * id_scan.c
 *		Reading a table's greatest or least id without a statement.
 *
 * Ids are read from the index or the heap.  No query is planned, so nobody's code runs and no
 * policy hides a row.  The caller answers for who may learn the result.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/tableam.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/id_scan.h"
#include "base/id_types.h"

IdColumn
id_column(Relation table, const char *name)
{
	AttrNumber number = get_attnum(RelationGetRelid(table), name);
	Oid type = number > 0 ? id_base_type(get_atttype(RelationGetRelid(table), number)) : InvalidOid;

	if (type != INT2OID && type != INT4OID && type != INT8OID)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_COLUMN),
						errmsg("table \"%s\" has no integer column \"%s\"",
							   RelationGetRelationName(table), name)));
	return (IdColumn){number, type};
}

int64
id_column_value(IdColumn column, Datum value)
{
	if (column.type == INT2OID)
		return DatumGetInt16(value);
	return column.type == INT4OID ? DatumGetInt32(value) : DatumGetInt64(value);
}

/* Its rows may then have another shape than the catalogs say.  The name is the server's. */
static bool
is_being_rewritten(Relation table)
{
	return CheckRelationLockedByMe(table, AccessExclusiveLock, false) &&
		   OidIsValid(get_relname_relid(psprintf("pg_temp_%u", RelationGetRelid(table)),
										RelationGetNamespace(table)));
}

/* An index that has every row, in the usual order of this column.  NULL if there is none. */
Relation
id_index_open(Relation table, AttrNumber column, bool must_be_unique)
{
	ListCell *cell;

	if (is_being_rewritten(table))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_IN_USE),
						errmsg("cannot read the ids of \"%s\" while ALTER TABLE rebuilds it",
							   RelationGetRelationName(table)),
						errhint("Change the column first, and then give it ids with UPDATE.")));
	foreach (cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (index->rd_index->indisvalid && index->rd_index->indkey.values[0] == column &&
			index->rd_opfamily[0] == INTEGER_BTREE_FAM_OID &&
			(index->rd_index->indisunique || !must_be_unique) &&
			heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
			return index;
		index_close(index, AccessShareLock);
	}
	return NULL;
}

static void
set_bound(ScanKey key, IdColumn column, StrategyNumber strategy, int64 bound)
{
	Oid comparison =
		get_opfamily_member(INTEGER_BTREE_FAM_OID, column.type, INT8OID, (int16) strategy);

	ScanKeyEntryInitialize(key, 0, column.number, strategy, INT8OID, InvalidOid,
						   get_opcode(comparison), Int64GetDatum(bound));
}

void
id_scan_note(IdScan *search, int64 id)
{
	if (!search->found || (id < search->id) == search->wants_least)
		search->id = id;
	search->found = true;
}

/* False if the row's id is not one of those sought. */
static bool
consider(IdScan *search, Relation table, IdColumn column, HeapTuple row)
{
	bool isnull;
	Datum value = heap_getattr(row, column.number, RelationGetDescr(table), &isnull);
	int64 id = id_column_value(column, value);

	if (((id ^ search->low) & search->fixed_bits) != 0)
		return false;
	id_scan_note(search, id);
	return true;
}

/* Reads a table of the heap, through an index from id_index_open() unless that is NULL. */
void
id_scan_column(IdScan *search, Relation table, IdColumn column, Relation index)
{
	ScanKeyData keys[2];
	ScanDirection direction;
	SysScanDesc scan;
	HeapTuple row;
	bool ascends;

	set_bound(&keys[0], column, BTGreaterEqualStrategyNumber, search->low);
	set_bound(&keys[1], column, BTLessEqualStrategyNumber, search->high);
	if (index == NULL)
	{
		scan = systable_beginscan(table, InvalidOid, false, search->snapshot, lengthof(keys), keys);
		while (HeapTupleIsValid(row = systable_getnext(scan)))
			(void) consider(search, table, column, row);
		systable_endscan(scan);
		return;
	}

	scan = systable_beginscan_ordered(table, index, search->snapshot, lengthof(keys), keys);
	ascends = (index->rd_indoption[0] & INDOPTION_DESC) == 0;
	direction = ascends == search->wants_least ? ForwardScanDirection : BackwardScanDirection;
	while (HeapTupleIsValid(row = systable_getnext_ordered(scan, direction)))
		if (consider(search, table, column, row))
			break;
	systable_endscan_ordered(scan);
}

static void
find_id(IdScan *search, Relation table)
{
	IdColumn column = id_column(table, search->column);
	Relation index = id_index_open(table, column.number, false);

	id_scan_column(search, table, column, index);
	if (index != NULL)
		index_close(index, AccessShareLock);
}

static void
find_any_row(IdScan *search, Relation table)
{
	SysScanDesc scan = systable_beginscan(table, InvalidOid, false, search->snapshot, 0, NULL);

	search->found |= HeapTupleIsValid(systable_getnext(scan));
	systable_endscan(scan);
}

/* Reads this table, and none below it.  False if it is of a kind that cannot be read so. */
bool
id_scan_table(IdScan *search, Relation table)
{
	if (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE || RELATION_IS_OTHER_TEMP(table))
		return true;
	if (table->rd_rel->relkind != RELKIND_RELATION ||
		table->rd_tableam != GetHeapamTableAmRoutine())
		return false;
	if (search->column == NULL)
		find_any_row(search, table);
	else
		find_id(search, table);
	return true;
}
