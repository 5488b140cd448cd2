/*
 * time_usage.c
 *		Does a table, or one below it, have an index, partition key or CHECK on
 *		get_ts()?  If so, the planner still needs the comparison as it was written.
 *
 * This is asked before partitions are pruned, so it reads only catalogs and locks
 * no partition.  A wrong answer can cost a good plan, but never changes a result.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_partitioned_table.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "planner/calls.h"
#include "planner/time_usage.h"

/* A catalog column that holds expressions, and how to find a table's rows. */
typedef struct ExpressionColumn
{
	Oid catalog;
	Oid index;
	AttrNumber table_column;
	AttrNumber expression_column;
} ExpressionColumn;

static const ExpressionColumn expression_columns[] = {
	{IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid, Anum_pg_index_indexprs},
	{IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid, Anum_pg_index_indpred},
	{PartitionedRelationId, PartitionedRelidIndexId, Anum_pg_partitioned_table_partrelid,
	 Anum_pg_partitioned_table_partexprs},
	{ConstraintRelationId, ConstraintRelidTypidNameIndexId, Anum_pg_constraint_conrelid,
	 Anum_pg_constraint_conbin},
};

typedef struct TableUsage
{
	Oid table; /* the hash key, with the next field */
	int32 with_children;
	bool uses_get_ts;
} TableUsage;

static HTAB *usage_cache;
static bool usage_cache_stale;

/* A change to any table may be a change to a partition of one that we know. */
static void
on_relation_change(Datum arg, Oid relation)
{
	usage_cache_stale = true;
}

void
time_usage_init(void)
{
	CacheRegisterRelcacheCallback(on_relation_change, (Datum) 0);
}

static bool
column_mentions_get_ts(const ExpressionColumn *column, Oid table)
{
	Relation catalog = table_open(column->catalog, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;
	bool found = false;

	ScanKeyInit(&key, column->table_column, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table));
	scan = systable_beginscan(catalog, column->index, true, NULL, 1, &key);
	while (!found && HeapTupleIsValid(row = systable_getnext(scan)))
	{
		bool isnull;
		Datum tree =
			heap_getattr(row, column->expression_column, RelationGetDescr(catalog), &isnull);

		found = !isnull && may_call_get_ts(stringToNode(TextDatumGetCString(tree)));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

static bool
search_catalogs(Oid table, bool with_children)
{
	List *tables = with_children ? find_all_inheritors(table, NoLock, NULL) : list_make1_oid(table);
	ListCell *cell;

	foreach (cell, tables)
		for (size_t i = 0; i < lengthof(expression_columns); i++)
			if (column_mentions_get_ts(&expression_columns[i], lfirst_oid(cell)))
				return true;
	return false;
}

bool
table_uses_get_ts(Oid table, bool with_children)
{
	TableUsage wanted = {.table = table, .with_children = with_children};
	TableUsage *known;

	if (usage_cache == NULL || usage_cache_stale)
	{
		HASHCTL shape = {.keysize = offsetof(TableUsage, uses_get_ts),
						 .entrysize = sizeof(TableUsage)};
		HTAB *old = usage_cache;

		usage_cache = hash_create("snowflake get_ts usage", 16, &shape, HASH_ELEM | HASH_BLOBS);
		usage_cache_stale = false;
		hash_destroy(old);
	}

	known = hash_search(usage_cache, &wanted, HASH_FIND, NULL);
	if (known == NULL)
	{
		wanted.uses_get_ts = search_catalogs(table, with_children);
		known = hash_search(usage_cache, &wanted, HASH_ENTER, NULL);
		*known = wanted;
	}
	return known->uses_get_ts;
}
