/*
 * time_in_tables.c
 *		How a table, with all those below it, uses and generates the time of an id.
 *
 * This is asked before partitions are pruned, so it reads only catalogs, locks no partition, and
 * caches what it finds.  A plan that leaves a partition out is not told when that one changes.
 * For a table's traits that does no harm: they choose between plans that give the same rows, or
 * are about a table that the plan has.  But how a partition generates its time decides whether
 * it may be left out, so such a plan is made to depend on every partition.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_partitioned_table.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "planner/time_in_tables.h"

/* The OR and the AND of some tables' bits.  They are equal if all the tables agree. */
typedef struct Summary
{
	uint64 in_any;
	uint64 in_all;
} Summary;

typedef struct CachedTable
{
	Oid table; /* the hash key */
	bool is_read;
	Summary own; /* of one that has been dropped, it changes no sum */
	List *children;
	Summary with_children;
	uint64 summed_at; /* a value of the cache's "changes", or 0 */
} CachedTable;

/*
 * Remembers 64 bits about each table that was asked about.  A change to a table forgets that table
 * alone.  It outdates every sum, but those are then made again from memory.  Reading a catalog can
 * deliver a change, so no pointer to an entry is kept across that.
 */
typedef struct TableCache
{
	uint64 (*read)(const FormData_pg_class *class);
	uint64 changes;
	HTAB *tables;
} TableCache;

static uint64 read_traits(const FormData_pg_class *class);
static uint64 hash_generated_times(const FormData_pg_class *class);

static TableCache traits_cache = {.read = read_traits, .changes = 1};
static TableCache generation_cache = {.read = hash_generated_times, .changes = 1};

static void
forget_entry(TableCache *cache, CachedTable *entry)
{
	list_free(entry->children);
	hash_search(cache->tables, &entry->table, HASH_REMOVE, NULL);
	cache->changes++;
}

static void
forget_in(TableCache *cache, Oid table)
{
	CachedTable *entry;
	HASH_SEQ_STATUS all;

	if (cache->tables == NULL)
		return;
	if ((entry = hash_search(cache->tables, &table, HASH_FIND, NULL)) != NULL)
		forget_entry(cache, entry);
	if (OidIsValid(table))
		return;
	hash_seq_init(&all, cache->tables);
	while ((entry = hash_seq_search(&all)) != NULL)
		forget_entry(cache, entry);
}

/* InvalidOid stands for every table. */
void
table_forget(Oid table)
{
	forget_in(&traits_cache, table);
	forget_in(&generation_cache, table);
}

/* Returns a copy.  A new entry is made first, so that a change meanwhile can take it away. */
static CachedTable
cached_table(TableCache *cache, Oid table)
{
	HASHCTL shape = {.keysize = sizeof(Oid), .entrysize = sizeof(CachedTable)};
	CachedTable fresh = {.table = table, .own.in_all = PG_UINT64_MAX};
	CachedTable *entry;
	HeapTuple row;
	bool found;

	if (cache->tables == NULL)
		cache->tables = hash_create("snowflake tables", 64, &shape, HASH_ELEM | HASH_BLOBS);
	entry = hash_search(cache->tables, &table, HASH_ENTER, &found);
	if (found && entry->is_read)
		return *entry;
	*entry = fresh;

	row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(table));
	if (HeapTupleIsValid(row))
	{
		fresh.own.in_any = fresh.own.in_all = cache->read((Form_pg_class) GETSTRUCT(row));
		fresh.children = find_inheritance_children_extended(table, false, NoLock, NULL, NULL);
	}
	fresh.is_read = true;

	entry = hash_search(cache->tables, &table, HASH_FIND, NULL);
	if (entry != NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(CacheMemoryContext);
		List *children = list_copy(fresh.children);

		MemoryContextSwitchTo(previous);
		*entry = fresh;
		entry->children = children;
	}
	return fresh;
}

static Summary
summarize(TableCache *cache, Oid table, bool with_children)
{
	uint64 began_at = cache->changes;
	CachedTable cached = cached_table(cache, table);
	Summary summary = cached.own;
	CachedTable *entry;
	List *children;
	ListCell *cell;

	if (!with_children || cached.children == NIL)
		return summary;
	if (cached.summed_at == cache->changes)
		return cached.with_children;

	check_stack_depth();
	children = list_copy(cached.children);
	foreach (cell, children)
	{
		Summary below = summarize(cache, lfirst_oid(cell), true);

		summary.in_any |= below.in_any;
		summary.in_all &= below.in_all;
	}
	entry = hash_search(cache->tables, &table, HASH_FIND, NULL);
	if (entry != NULL)
	{
		entry->with_children = summary;
		entry->summed_at = began_at;
	}
	return summary;
}

typedef uint64 (*RowReader)(Oid table, HeapTuple row, TupleDesc shape, uint64 so_far);

/* What the reader makes of the table's rows in a catalog. */
static uint64
read_rows(Oid catalog_id, Oid index, AttrNumber table_column, Oid table, RowReader reader)
{
	Relation catalog = table_open(catalog_id, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;
	uint64 result = 0;

	ScanKeyInit(&key, table_column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table));
	scan = systable_beginscan(catalog, index, true, NULL, 1, &key);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
		result = reader(table, row, RelationGetDescr(catalog), result);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return result;
}

/* NULL if there is none, or it is too large to read.  Then it has nothing of ours that we use. */
static Node *
tree_in_row(HeapTuple row, TupleDesc shape, AttrNumber column)
{
	bool isnull;
	Datum tree = heap_getattr(row, column, shape, &isnull);

	return isnull ? NULL : stored_tree(tree);
}

static bool
is_generated_time(Oid table, AttrNumber column)
{
	HeapTuple row = SearchSysCache2(ATTNUM, ObjectIdGetDatum(table), Int16GetDatum(column));
	bool result;

	if (!HeapTupleIsValid(row))
		return false;
	result = ((Form_pg_attribute) GETSTRUCT(row))->attgenerated == ATTRIBUTE_GENERATED_STORED &&
			 ((Form_pg_attribute) GETSTRUCT(row))->atttypid == TIMESTAMPTZOID;
	ReleaseSysCache(row);
	return result;
}

/* This is a guess, which takes in wrappers of any form.  A wrong yes only keeps a condition. */
static bool
mentions_time(Node *node, Oid *table)
{
	if (node == NULL)
		return false;
	if (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcid >= FirstNormalObjectId)
	{
		Oid type = ((FuncExpr *) node)->funcresulttype;

		if (type == TIMESTAMPTZOID || type == TIMESTAMPOID || type == DATEOID)
			return true;
	}
	if (IsA(node, Var))
		return is_generated_time(*table, ((Var *) node)->varattno);
	return expression_tree_walker(node, mentions_time, table);
}

static uint64
read_index(Oid table, HeapTuple row, TupleDesc shape, uint64 so_far)
{
	Form_pg_index index = (Form_pg_index) GETSTRUCT(row);
	bool uses_time = mentions_time(tree_in_row(row, shape, Anum_pg_index_indexprs), &table) ||
					 mentions_time(tree_in_row(row, shape, Anum_pg_index_indpred), &table);

	for (int i = 0; i < index->indnatts && !uses_time; i++)
		uses_time = is_generated_time(table, index->indkey.values[i]);
	return uses_time ? TABLE_USES_TIME : so_far;
}

static uint64
read_check(Oid table, HeapTuple row, TupleDesc shape, uint64 so_far)
{
	Node *check = tree_in_row(row, shape, Anum_pg_constraint_conbin);

	return mentions_time(check, &table) ? TABLE_USES_TIME : so_far;
}

static uint64
read_partition_key(Oid table, HeapTuple row, TupleDesc shape, uint64 so_far)
{
	Node *key = tree_in_row(row, shape, Anum_pg_partitioned_table_partexprs);
	uint64 traits = mentions_time(key, &table) ? TABLE_USES_TIME : 0;

	if (OidIsValid(((Form_pg_partitioned_table) GETSTRUCT(row))->partdefid))
		traits |= TABLE_HAS_DEFAULT | (get_rel_relispartition(table) ? TABLE_HAS_INNER_DEFAULT : 0);
	return traits;
}

static uint64
read_traits(const FormData_pg_class *class)
{
	uint64 traits = class->relkind == RELKIND_FOREIGN_TABLE ? TABLE_IS_FOREIGN : 0;

	if (class->relhasindex)
		traits |= read_rows(IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid,
							class->oid, read_index);
	if (class->relchecks > 0)
		traits |= read_rows(ConstraintRelationId, ConstraintRelidTypidNameIndexId,
							Anum_pg_constraint_conrelid, class->oid, read_check);
	if (class->relkind == RELKIND_PARTITIONED_TABLE)
		traits |= read_rows(PartitionedRelationId, PartitionedRelidIndexId,
							Anum_pg_partitioned_table_partrelid, class->oid, read_partition_key);
	return traits;
}

/* The traits that any of the tables has. */
uint32
table_traits(Oid table, bool with_children)
{
	uint32 traits = (uint32) summarize(&traits_cache, table, with_children).in_any;

	return with_children ? traits | TABLE_HAS_CHILDREN : traits;
}

/*
 * The time must be NULL exactly when the id is.  So a wrapper may have no argument but the id: if
 * it is strict, any other could make it NULL.
 */
TimeOfId
exact_time_of_id(Node *expression)
{
	const FuncExpr *call = (FuncExpr *) expression;
	TimeOfId source = stored_time_of_id(expression);

	if (call == NULL || source.id == NULL ||
		(own_function(call->funcid) != OWN_GET_TS && get_func_nargs(call->funcid) != 1))
		return (TimeOfId){0};
	return source;
}

/* Milliseconds survive a cast to a column with three digits. */
static TimeOfId
generated_source(Node *expression)
{
	const FuncExpr *cast = (FuncExpr *) expression;

	if (cast != NULL && IsA(cast, FuncExpr) && cast->funcid == F_TIMESTAMPTZ_TIMESTAMPTZ_INT4 &&
		exprTypmod(expression) >= 3)
		expression = linitial(cast->args);
	return exact_time_of_id(expression);
}

/* Adds a hash of how the column is generated, by names: partitions number columns differently. */
static uint64
hash_generated_time(Oid table, HeapTuple row, TupleDesc shape, uint64 so_far)
{
	AttrNumber column = ((Form_pg_attrdef) GETSTRUCT(row))->adnum;
	TimeOfId source;
	char *name;
	char *id_name;
	char *names;
	uint64 layout_hash;

	if (!is_generated_time(table, column))
		return so_far;
	source = generated_source(tree_in_row(row, shape, Anum_pg_attrdef_adbin));
	if (source.id == NULL)
		return so_far;
	name = get_attname(table, column, true);
	id_name = get_attname(table, source.id->varattno, true);
	if (name == NULL || id_name == NULL)
		return so_far; /* just dropped */

	names = quote_qualified_identifier(name, id_name);
	layout_hash = hash_bytes_extended((unsigned char *) DatumGetPointer(source.layout->constvalue),
									  sizeof(Layout), 0);
	return so_far + hash_bytes_extended((unsigned char *) names, (int) strlen(names), layout_hash);
}

/* Another server stores what it likes in a foreign table's generated column. */
static uint64
hash_generated_times(const FormData_pg_class *class)
{
	if (class->relkind == RELKIND_FOREIGN_TABLE)
		return 0;
	return read_rows(AttrDefaultRelationId, AttrDefaultIndexId, Anum_pg_attrdef_adrelid, class->oid,
					 hash_generated_time);
}

/* Is it a generated time, in a table that generates one with get_ts()? */
bool
table_generates_time(Oid table, AttrNumber column)
{
	return is_generated_time(table, column) &&
		   summarize(&generation_cache, table, false).in_any != 0;
}

static bool
children_generate_alike(Oid table)
{
	Summary hashes = summarize(&generation_cache, table, true);

	return hashes.in_all == hashes.in_any;
}

/* Of which id is this column the time, in all the tables?  The query has locked the top one. */
TimeOfId
table_generated_time(Oid table, bool with_children, AttrNumber column)
{
	TimeOfId source = {0};
	Relation relation;

	if (!table_generates_time(table, column) || (with_children && !children_generate_alike(table)))
		return source;

	relation = table_open(table, NoLock);
	source = generated_source(build_column_default(relation, column));
	table_close(relation, NoLock);
	return source;
}

/*
 * For a finished plan that relies on table_generated_time() of these tables with their children.
 * A later change to any of them discards it.  One that came meanwhile, as while the planner waited
 * for that partition's lock, would go unheard, so look again.
 */
void
table_depend_on_children(PlannerGlobal *planning, const List *tables)
{
	ListCell *cell;

	foreach (cell, tables)
	{
		Oid table = lfirst_oid(cell);
		List *tree = list_make1_oid(table);

		if (!children_generate_alike(table))
			ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
							errmsg("a generated column changed in a partition or child of \"%s\" "
								   "while the query was being planned",
								   get_rel_name(table)),
							errhint("Run the query again.")));

		/* Children that are no partitions are in the plan's range table, even if left out. */
		if (get_rel_relkind(table) != RELKIND_PARTITIONED_TABLE)
			continue;
		for (int i = 0; i < list_length(tree); i++)
			tree =
				list_concat(tree, cached_table(&generation_cache, list_nth_oid(tree, i)).children);
		planning->relationOids = list_concat(planning->relationOids, tree);
	}
}
