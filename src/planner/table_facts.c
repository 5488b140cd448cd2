/*
 * table_facts.c
 *		What the time rewrite must know of a table and of all those below it.
 *
 * This is asked before partitions are pruned, so it reads only catalogs and locks no partition.
 *
 * A plan may leave a partition out, and is then not told when that changes.  The TABLE_ facts need
 * no more: they choose between equal plans, or are about a table that the plan has.  But how a
 * partition generates its time decides whether it may be left out: see table_depend_on_children().
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "catalog/pg_partitioned_table.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "planner/catalog.h"
#include "planner/table_cache.h"
#include "planner/table_facts.h"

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
stored_tree(HeapTuple row, TupleDesc shape, AttrNumber column)
{
	bool isnull;
	Datum tree = heap_getattr(row, column, shape, &isnull);

	return isnull ? NULL : catalog_tree(tree);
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

/* A guess that takes in wrappers of any form.  A wrong yes only keeps a condition. */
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
	bool indexed = mentions_time(stored_tree(row, shape, Anum_pg_index_indexprs), &table);

	for (int i = 0; i < index->indnatts && !indexed; i++)
		indexed = is_generated_time(table, index->indkey.values[i]);
	if (indexed)
		return so_far | TABLE_USES_TIME | TABLE_INDEXES_TIME;
	return mentions_time(stored_tree(row, shape, Anum_pg_index_indpred), &table)
			   ? so_far | TABLE_USES_TIME
			   : so_far;
}

static uint64
read_check(Oid table, HeapTuple row, TupleDesc shape, uint64 so_far)
{
	return mentions_time(stored_tree(row, shape, Anum_pg_constraint_conbin), &table)
			   ? so_far | TABLE_USES_TIME
			   : so_far;
}

static uint64
read_partition_key(Oid table, HeapTuple row, TupleDesc shape, uint64 so_far)
{
	Node *key = stored_tree(row, shape, Anum_pg_partitioned_table_partexprs);
	uint64 facts = mentions_time(key, &table) ? TABLE_USES_TIME : 0;

	if (OidIsValid(((Form_pg_partitioned_table) GETSTRUCT(row))->partdefid))
		facts |= TABLE_HAS_DEFAULT | (get_rel_relispartition(table) ? TABLE_HAS_INNER_DEFAULT : 0);
	return so_far | facts;
}

static uint64
read_facts(const FormData_pg_class *class)
{
	uint64 facts = class->relkind == RELKIND_FOREIGN_TABLE ? TABLE_IS_FOREIGN : 0;

	if (class->relhasindex)
		facts |= read_rows(IndexRelationId, IndexIndrelidIndexId, Anum_pg_index_indrelid,
						   class->oid, read_index);
	if (class->relchecks > 0)
		facts |= read_rows(ConstraintRelationId, ConstraintRelidTypidNameIndexId,
						   Anum_pg_constraint_conrelid, class->oid, read_check);
	if (class->relkind == RELKIND_PARTITIONED_TABLE)
		facts |= read_rows(PartitionedRelationId, PartitionedRelidIndexId,
						   Anum_pg_partitioned_table_partrelid, class->oid, read_partition_key);
	return facts;
}

uint32
table_facts(Oid table, bool with_children)
{
	return (uint32) table_cache_get(table, with_children, read_facts).in_any;
}

/* A wrapper may have no argument but the id.  If it is strict, any other could make it NULL. */
TimeColumn
exact_time_column(Node *expression)
{
	const FuncExpr *call = (FuncExpr *) expression;
	TimeColumn source = known_time_column(expression);

	if (call == NULL || source.id == NULL ||
		(own_function(call->funcid) != OWN_GET_TS && get_func_nargs(call->funcid) != 1))
		return (TimeColumn){0};
	return source;
}

/* Milliseconds survive a cast to a column with three digits. */
static TimeColumn
generated_source(Node *expression)
{
	const FuncExpr *cast = (FuncExpr *) expression;

	if (cast != NULL && IsA(cast, FuncExpr) && cast->funcid == F_TIMESTAMPTZ_TIMESTAMPTZ_INT4 &&
		exprTypmod(expression) >= 3)
		expression = linitial(cast->args);
	return exact_time_column(expression);
}

/* By name, since a partition may number its columns differently. */
static uint64
hash_time_column(Oid table, HeapTuple row, TupleDesc shape, uint64 so_far)
{
	AttrNumber column = ((Form_pg_attrdef) GETSTRUCT(row))->adnum;
	TimeColumn source;
	char *name;
	char *id_name;
	char *names;

	if (!is_generated_time(table, column))
		return so_far;
	source = generated_source(stored_tree(row, shape, Anum_pg_attrdef_adbin));
	if (source.layout == NULL)
		return so_far;
	name = get_attname(table, column, true);
	id_name = get_attname(table, source.id->varattno, true);
	if (name == NULL || id_name == NULL)
		return so_far; /* just dropped */
	names = quote_qualified_identifier(name, id_name);
	return so_far + hash_bytes_extended((unsigned char *) names, (int) strlen(names),
										hash_bytes_extended((unsigned char *) DatumGetPointer(
																source.layout->constvalue),
															sizeof(Layout), 0));
}

/* Another server stores what it likes in a foreign table's generated column. */
static uint64
hash_time_columns(const FormData_pg_class *class)
{
	if (class->relkind == RELKIND_FOREIGN_TABLE)
		return 0;
	return read_rows(AttrDefaultRelationId, AttrDefaultIndexId, Anum_pg_attrdef_adrelid, class->oid,
					 hash_time_column);
}

/* Is it a generated time, in a table that generates one with get_ts()? */
bool
table_generates_time(Oid table, AttrNumber column)
{
	return is_generated_time(table, column) &&
		   table_cache_get(table, false, hash_time_columns).in_any != 0;
}

static bool
children_generate_alike(Oid table)
{
	TableSummary hashes = table_cache_get(table, true, hash_time_columns);

	return hashes.in_all == hashes.in_any;
}

/* Of a table that the query has locked.  Those below it must not generate otherwise. */
TimeColumn
table_time_column(Oid table, bool with_children, AttrNumber column)
{
	TimeColumn source = {0};
	Relation relation;

	if (!table_generates_time(table, column) || (with_children && !children_generate_alike(table)))
		return source;

	relation = table_open(table, NoLock);
	source = generated_source(build_column_default(relation, column));
	table_close(relation, NoLock);
	return source;
}

/*
 * For a finished plan that relies on table_time_column() of these tables and their children.  A
 * later change to any partition discards it.  One that came meanwhile, as while the planner
 * waited for that partition's lock, would go unheard, so look again.
 */
void
table_depend_on_children(PlannerGlobal *planning, const List *tables)
{
	ListCell *cell;

	foreach (cell, tables)
	{
		Oid table = lfirst_oid(cell);

		if (!children_generate_alike(table))
			ereport(ERROR, (errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
							errmsg("a generated column changed in a partition or child of \"%s\" "
								   "while the query was being planned",
								   get_rel_name(table)),
							errhint("Run the query again.")));

		/* Other children are in the plan's range table, even if they are left out. */
		if (get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE)
			planning->relationOids =
				list_concat(planning->relationOids, table_cache_tree(table, hash_time_columns));
	}
}
