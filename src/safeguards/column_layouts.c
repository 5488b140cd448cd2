/*
 * column_layouts.c
 *		The layout of the ids in a column.
 *
 * It is that of the column's DEFAULT.  A column without one holds the same ids as the key that it
 * refers to, as its parent, and as its partitions.  Only the catalogs are read, so no table is
 * locked, and nobody's code is run.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "id/layout_text.h"
#include "planner/own_calls.h"
#include "safeguards/column_layouts.h"

/* How far one search goes through keys, parents and partitions. */
#define MAX_COLUMNS 32

/* How much of a function's source is read. */
#define MAX_SOURCE_BYTES 20000

typedef struct Column
{
	Oid relation;
	int32 number;
} Column;

typedef struct Search
{
	Column columns[MAX_COLUMNS];
	int count;
} Search;

typedef struct CachedColumn
{
	Column key;
	bool has_layout;
	Layout layout;
} CachedColumn;

uint64 definitions_version = 1;

/*
 * A body in quotes is not parsed until it runs.  So take any text in quotes between "next_id" and
 * the end of that statement for a layout, if it is one.  Only another layout than the default
 * counts, so that a mistake here causes a refusal, and never a wrong row.
 */
const Layout *
layout_in_source(HeapTuple function)
{
	bool isnull;
	Datum source = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_prosrc, &isnull);
	char *rest =
		TextDatumGetCString(PointerGetDatum(DatumGetTextPSlice(source, 0, MAX_SOURCE_BYTES)));
	Layout *layout = palloc0(sizeof(Layout));
	Problem problem;

	for (char *letter = rest; *letter != '\0'; letter++)
		*letter = (char) pg_ascii_tolower(*letter);
	while ((rest = strstr(rest, "next_id")) != NULL)
		for (rest += strcspn(rest, "';"); *rest == '\''; rest += strcspn(rest, "';"))
		{
			char *end = strchr(++rest, '\'');

			if (end == NULL)
				return NULL;
			*end = '\0';
			if (layout_parse(span_of(rest), layout, &problem) &&
				!layout_equal(layout, layout_default))
				return layout;
			rest = end + 1;
		}
	return NULL;
}

static bool
find_in_sources(Node *node, const Layout **layout)
{
	if (node != NULL && IsA(node, FuncExpr) && ((FuncExpr *) node)->funcid >= FirstNormalObjectId)
	{
		HeapTuple function =
			SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(((FuncExpr *) node)->funcid));

		if (HeapTupleIsValid(function) && (*layout = layout_in_source(function)) != NULL)
			return true;
	}
	return expression_tree_walker(node, find_in_sources, layout);
}

const Layout *
generated_layout(Node *expression)
{
	const Layout *layout = NULL;
	OwnCall next_id;

	if (own_call_within(expression, OWN_NEXT_ID, &next_id))
		return layout_argument(call_argument(next_id.call, 1), next_id.wrapper);
	(void) find_in_sources(expression, &layout);
	return layout;
}

/* Its own, or else its domain's.  NULL if it has neither. */
static Node *
column_default(Column column)
{
	CatalogScan scan = catalog_scan(AttrDefaultRelationId, AttrDefaultIndexId,
									Anum_pg_attrdef_adrelid, column.relation);
	Node *expression = NULL;

	while (catalog_next(&scan))
		if (((Form_pg_attrdef) GETSTRUCT(scan.row))->adnum == column.number)
			expression = stored_tree_in(&scan, Anum_pg_attrdef_adbin);
	if (expression != NULL)
		return expression;
	return stored_tree_of(TYPEOID, get_atttype(column.relation, (AttrNumber) column.number),
						  Anum_pg_type_typdefaultbin);
}

static void
add_column(Search *search, Oid relation, AttrNumber number)
{
	for (int i = 0; i < search->count; i++)
		if (search->columns[i].relation == relation && search->columns[i].number == number)
			return;
	if (search->count < MAX_COLUMNS && number > 0)
		search->columns[search->count++] = (Column){relation, number};
}

static void
add_referenced_keys(Search *search, Column column)
{
	CatalogScan scan = catalog_scan(ConstraintRelationId, ConstraintRelidTypidNameIndexId,
									Anum_pg_constraint_conrelid, column.relation);

	while (catalog_next(&scan))
	{
		Form_pg_constraint constraint = (Form_pg_constraint) GETSTRUCT(scan.row);
		AttrNumber own[INDEX_MAX_KEYS];
		AttrNumber referenced[INDEX_MAX_KEYS];
		int count = 0;

		if (constraint->contype == CONSTRAINT_FOREIGN && !OidIsValid(constraint->conparentid))
			compat_foreign_key_columns(scan.row, &count, own, referenced);
		for (int i = 0; i < count; i++)
			if (own[i] == column.number)
				add_column(search, constraint->confrelid, referenced[i]);
	}
}

static void
add_relatives(Search *search, Column column)
{
	const char *name = get_attname(column.relation, (AttrNumber) column.number, true);
	CatalogScan scan;

	if (name == NULL)
		return;
	scan = catalog_scan(InheritsRelationId, InheritsRelidSeqnoIndexId, Anum_pg_inherits_inhrelid,
						column.relation);
	while (catalog_next(&scan))
	{
		Oid parent = ((Form_pg_inherits) GETSTRUCT(scan.row))->inhparent;

		add_column(search, parent, get_attnum(parent, name));
	}
	if (get_rel_relkind(column.relation) != RELKIND_PARTITIONED_TABLE)
		return;
	scan = catalog_scan(InheritsRelationId, InheritsParentIndexId, Anum_pg_inherits_inhparent,
						column.relation);
	while (catalog_next(&scan))
	{
		Oid partition = ((Form_pg_inherits) GETSTRUCT(scan.row))->inhrelid;

		if (search->count < MAX_COLUMNS)
			add_column(search, partition, get_attnum(partition, name));
	}
}

/* Moves *column to the one whose DEFAULT has it. */
static const Layout *
find_layout(Column *column)
{
	Search search = {.columns = {*column}, .count = 1};

	for (int i = 0; i < search.count; i++)
	{
		Node *expression = column_default(search.columns[i]);
		const Layout *layout = generated_layout(expression);

		if (layout != NULL)
		{
			*column = search.columns[i];
			return layout;
		}
		add_referenced_keys(&search, search.columns[i]);
		if (expression == NULL)
			add_relatives(&search, search.columns[i]);
	}
	return NULL;
}

/* From a column that has a layout to the one that generates its ids. */
void
column_to_generator(Oid *relation, AttrNumber *number)
{
	Column column = {*relation, *number};

	(void) find_layout(&column);
	*relation = column.relation;
	*number = (AttrNumber) column.number;
}

const Layout *
column_layout(Oid relation, AttrNumber column)
{
	static HTAB *cache;
	static uint64 cache_version;
	Column key = {relation, column};
	CachedColumn *cached;

	if (relation < FirstNormalObjectId || column <= 0)
		return NULL;
	if (cache_version != definitions_version)
	{
		hash_destroy(cache);
		cache = NULL;
		cache = hash_create("snowflake columns", 16,
							&(HASHCTL){.keysize = sizeof(key), .entrysize = sizeof(CachedColumn)},
							HASH_ELEM | HASH_BLOBS);
		cache_version = definitions_version;
	}

	cached = hash_search(cache, &key, HASH_FIND, NULL);
	if (cached == NULL)
	{
		const Layout *layout = find_layout(&(Column){relation, column});

		cached = hash_search(cache, &key, HASH_ENTER, NULL);
		cached->has_layout = layout != NULL;
		if (layout != NULL)
			cached->layout = *layout;
	}
	return cached->has_layout ? memcpy(palloc(sizeof(Layout)), &cached->layout, sizeof(Layout))
							  : NULL;
}
