/*
 * table_cache.c
 *		Remembers 64 bits about each table, and sums them up over all those below one.
 *
 * A change to a table forgets that table alone.  It outdates every sum, but those are then
 * made again from memory.  A change to a table that nobody asked about costs nothing.
 * Reading a catalog can deliver a change, so no pointer to an entry is kept across that.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "planner/hooks.h"
#include "planner/table_cache.h"

#define MAX_READERS 2

typedef struct CachedTable
{
	Oid table; /* the hash key */
	bool is_read;
	TableSummary own; /* of one that has been dropped, it changes no sum */
	List *children;
	TableSummary summary;
	uint64 summed_at; /* a value of "changes", or 0 */
} CachedTable;

static struct
{
	TableReader reader;
	HTAB *tables;
} caches[MAX_READERS];

static uint64 changes = 1;

static void
forget(HTAB *tables, CachedTable *entry)
{
	list_free(entry->children);
	hash_search(tables, &entry->table, HASH_REMOVE, NULL);
	changes++;
}

static void
forget_relation(HTAB *tables, Oid relation)
{
	CachedTable *entry = hash_search(tables, &relation, HASH_FIND, NULL);
	HASH_SEQ_STATUS all;

	if (entry != NULL)
		forget(tables, entry);
	if (OidIsValid(relation))
		return;
	hash_seq_init(&all, tables);
	while ((entry = hash_seq_search(&all)) != NULL)
		forget(tables, entry);
}

void
planner_relation_changed(Oid relation)
{
	for (int i = 0; i < MAX_READERS && caches[i].reader != NULL; i++)
		forget_relation(caches[i].tables, relation);
}

static HTAB *
cache_of(TableReader reader)
{
	HASHCTL shape = {.keysize = sizeof(Oid), .entrysize = sizeof(CachedTable)};
	int i = 0;

	while (caches[i].reader != NULL && caches[i].reader != reader)
		i++;
	Assert(i < MAX_READERS);
	if (caches[i].reader == NULL)
	{
		caches[i].tables = hash_create("snowflake tables", 64, &shape, HASH_ELEM | HASH_BLOBS);
		caches[i].reader = reader;
	}
	return caches[i].tables;
}

/* Returns a copy.  A new entry is made first, so that a change meanwhile can take it away. */
static CachedTable
read_table(HTAB *tables, Oid table, TableReader reader)
{
	CachedTable fresh = {.table = table, .own.in_all = PG_UINT64_MAX};
	bool found;
	CachedTable *entry = hash_search(tables, &table, HASH_ENTER, &found);
	HeapTuple row;

	if (found && entry->is_read)
		return *entry;
	*entry = fresh;
	row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(table));
	if (HeapTupleIsValid(row))
	{
		fresh.own.in_any = fresh.own.in_all = reader((Form_pg_class) GETSTRUCT(row));
		fresh.children = find_inheritance_children_extended(table, false, NoLock, NULL, NULL);
	}
	fresh.is_read = true;

	entry = hash_search(tables, &table, HASH_FIND, NULL);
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

TableSummary
table_cache_get(Oid table, bool with_children, TableReader reader)
{
	HTAB *tables = cache_of(reader);
	uint64 began_at = changes;
	CachedTable known = read_table(tables, table, reader);
	TableSummary summary = known.own;
	CachedTable *entry;
	List *children;
	ListCell *cell;

	if (!with_children || known.children == NIL)
		return summary;
	if (known.summed_at == changes)
		return known.summary;

	check_stack_depth();
	children = list_copy(known.children);
	foreach (cell, children)
	{
		TableSummary below = table_cache_get(lfirst_oid(cell), true, reader);

		summary.in_any |= below.in_any;
		summary.in_all &= below.in_all;
	}
	entry = hash_search(tables, &table, HASH_FIND, NULL);
	if (entry != NULL)
	{
		entry->summary = summary;
		entry->summed_at = began_at;
	}
	return summary;
}

/* The OIDs of a partitioned table and of all those below it. */
List *
table_cache_tree(Oid table, TableReader reader)
{
	HTAB *tables = cache_of(reader);
	List *tree = list_make1_oid(table);

	for (int i = 0; i < list_length(tree); i++)
		tree = list_concat(tree, read_table(tables, list_nth_oid(tree, i), reader).children);
	return tree;
}
