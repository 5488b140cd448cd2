/*
 * scan_ids.c
 *		Reads the ids in a table from its index or its heap.
 *
 * No query is planned, so nobody's code runs and no policy hides a row.  That is why the
 * caller must be the owner, or be able to read every row.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_opfamily.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "admin/id_column.h"
#include "base/sql_values.h"
#include "base/compat.h"

PG_FUNCTION_INFO_V1(snowflake_scan_ids);

typedef struct Search
{
	const char *column; /* or NULL, for any row at all */
	int64 low;
	int64 high;
	Snapshot snapshot;
	bool found;
	int64 greatest;
} Search;

/* As in a query, a right to a partitioned table reaches its partitions. */
static void
check_may_read(Oid table)
{
	List *ancestors = get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL;
	ListCell *cell;

	foreach (cell, lcons_oid(table, ancestors))
	{
		Oid way_in = lfirst_oid(cell);

		if (compat_owns_relation(way_in, GetUserId()) ||
			(compat_may_use_schema(get_rel_namespace(way_in), GetUserId()) &&
			 pg_class_aclcheck(way_in, GetUserId(), ACL_SELECT) == ACLCHECK_OK &&
			 check_enable_rls(way_in, InvalidOid, true) != RLS_ENABLED))
			return;
	}
	aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(table));
}

/* One that has every row, in the usual order of this column.  NULL if there is none. */
static Relation
open_index_on(Relation table, AttrNumber column)
{
	ListCell *cell;

	foreach (cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (index->rd_index->indisvalid && index->rd_index->indkey.values[0] == column &&
			index->rd_opfamily[0] == INTEGER_BTREE_FAM_OID &&
			heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
			return index;
		index_close(index, AccessShareLock);
	}
	return NULL;
}

static void
set_bound(ScanKey key, IdColumn column, StrategyNumber strategy, int64 bound)
{
	Oid operator=
		get_opfamily_member(INTEGER_BTREE_FAM_OID, column.type, INT8OID, (int16) strategy);

	ScanKeyEntryInitialize(key, 0, column.number, strategy, INT8OID, InvalidOid,
						   get_opcode(operator), Int64GetDatum(bound));
}

static void
consider(Search *search, Relation table, IdColumn column, HeapTuple row)
{
	int64 id = id_column_value(
		column, heap_getattr(row, column.number, RelationGetDescr(table), &(bool){false}));

	search->greatest = search->found ? Max(search->greatest, id) : id;
	search->found = true;
}

static void
find_greatest(Search *search, Relation table)
{
	IdColumn column = id_column(table, search->column);
	Relation index = open_index_on(table, column.number);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple row;

	set_bound(&keys[0], column, BTGreaterEqualStrategyNumber, search->low);
	set_bound(&keys[1], column, BTLessEqualStrategyNumber, search->high);
	if (index == NULL)
	{
		scan = systable_beginscan(table, InvalidOid, false, search->snapshot, lengthof(keys), keys);
		while (HeapTupleIsValid(row = systable_getnext(scan)))
			consider(search, table, column, row);
		systable_endscan(scan);
		return;
	}

	scan = systable_beginscan_ordered(table, index, search->snapshot, lengthof(keys), keys);
	row = systable_getnext_ordered(scan, index->rd_indoption[0] & INDOPTION_DESC
											 ? ForwardScanDirection
											 : BackwardScanDirection);
	if (HeapTupleIsValid(row))
		consider(search, table, column, row);
	systable_endscan_ordered(scan);
	index_close(index, AccessShareLock);
}

static void
find_any_row(Search *search, Relation table)
{
	SysScanDesc scan = systable_beginscan(table, InvalidOid, false, search->snapshot, 0, NULL);

	search->found |= HeapTupleIsValid(systable_getnext(scan));
	systable_endscan(scan);
}

static void
search_table(Search *search, Relation table)
{
	if (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE || RELATION_IS_OTHER_TEMP(table))
		return;
	if (table->rd_rel->relkind != RELKIND_RELATION ||
		table->rd_tableam != GetHeapamTableAmRoutine())
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("\"%s\" is not an ordinary table", RelationGetRelationName(table))));
	if (search->column == NULL)
		find_any_row(search, table);
	else
		find_greatest(search, table);
}

/* The snapshot is taken after the locks, so it has all that they waited for. */
Datum
snowflake_scan_ids(PG_FUNCTION_ARGS)
{
	Oid root = DatumGetObjectId(required_arg(fcinfo, 0, "table"));
	Search search = {.column = PG_ARGISNULL(1) ? NULL : NameStr(*PG_GETARG_NAME(1)),
					 .low = DatumGetInt64(required_arg(fcinfo, 2, "low")),
					 .high = DatumGetInt64(required_arg(fcinfo, 3, "high"))};
	List *tables;
	ListCell *cell;

	check_may_read(root);
	table_close(table_open(root, AccessShareLock), NoLock);
	tables = find_all_inheritors(root, AccessShareLock, NULL);
	search.snapshot = RegisterSnapshot(GetLatestSnapshot());
	foreach (cell, tables)
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);

		search_table(&search, table);
		table_close(table, NoLock);
	}
	UnregisterSnapshot(search.snapshot);

	fcinfo->isnull = !search.found;
	PG_RETURN_INT64(search.greatest);
}
