/*
 * id_target.c
 *		The column that snowflake_id_at() finds ids for: its checks, and the indexes to read.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/partition.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "admin/defaults.h"
#include "admin/id_target.h"
#include "admin/partition_fit.h"
#include "base/compat.h"
#include "base/id_tree.h"
#include "id/shard_list.h"
#include "safeguards/column_layouts.h"
#include "safeguards/counted_origins.h"
#include "safeguards/counted_rows.h"

/* A result tells which ids the table has, so it is only for a role from which no row is hidden. */
void
id_target_check_right(Oid root, AttrNumber column)
{
	Oid role = GetUserId();

	if (compat_owns_relation(root, role))
		return;
	if (!compat_may_use_schema(get_rel_namespace(root), role) ||
		(pg_class_aclcheck(root, role, ACL_SELECT) != ACLCHECK_OK &&
		 pg_attribute_aclcheck(root, column, role, ACL_SELECT) != ACLCHECK_OK))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(root));
	if (check_enable_rls(root, InvalidOid, true) == RLS_ENABLED)
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("row security hides ids of table \"%s\"", get_rel_name(root)),
						errhint("Call this as the table's owner, or as a role with BYPASSRLS.")));
}

static char *
column_label(Oid table, const char *column)
{
	return quote_qualified_identifier(get_rel_name(table), column);
}

/* Renumbering moves rows between partitions, which no foreign key may take for deletes. */
static void
check_moves_are_safe(Relation table)
{
	const TriggerDesc *triggers = table->trigdesc;

	if (triggers == NULL || !table->rd_rel->relispartition || !COMPAT_MOVED_ROW_IS_DELETED)
		return;
	for (int i = 0; i < triggers->numtriggers; i++)
	{
		Oid action = triggers->triggers[i].tgfoid;

		if (action == F_RI_FKEY_CASCADE_DEL || action == F_RI_FKEY_SETNULL_DEL ||
			action == F_RI_FKEY_SETDEFAULT_DEL)
			ereport(
				ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("a foreign key of table \"%s\" would take a renumbered row for deleted",
						get_rel_name(triggers->triggers[i].tgconstrrelid)),
				 errdetail("PostgreSQL 14 runs ON DELETE for a row that changes partition."),
				 errhint("Drop that key meanwhile, and renumber both tables in one statement.")));
	}
}

static IdTable
read_table(Relation table, const char *name)
{
	Oid relid = RelationGetRelid(table);
	IdTable result = {.table = relid};
	Relation index;

	if (table->rd_rel->relkind != RELKIND_RELATION || RELATION_IS_OTHER_TEMP(table) ||
		table->rd_tableam != GetHeapamTableAmRoutine() || is_managed_by_citus(relid))
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE),
				 errmsg("cannot read the ids of \"%s\"", RelationGetRelationName(table)),
				 errdetail("It is foreign, managed by Citus, another session's, or not a heap.")));
	check_moves_are_safe(table);
	result.column = id_column(table, name);
	index = id_index_open(table, result.column.number, true);
	if (index == NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("no unique index begins with column %s", column_label(relid, name)),
						errhint("Create one that does, and has no WHERE clause. On a partitioned "
								"table, put the partition key after the column.")));
	result.index = RelationGetRelid(index);
	index_close(index, NoLock);

	/* It may be any level of the tree that divides the rows by id. */
	for (; get_rel_relispartition(relid); relid = get_partition_parent(relid, true))
		if (partition_id_span(relid, name, &result.span))
			return result;
	result.span = (IdRange){PG_INT64_MIN, PG_INT64_MAX};
	return result;
}

static void
read_default(IdTarget *target, Oid relid, const char *name)
{
	Relation table = table_open(relid, NoLock);
	IdColumn column = id_column(table, name);
	const Layout *layout = column_layout(relid, column.number);

	table_close(table, NoLock);
	if (get_typlen(column.type) != sizeof(int64))
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("column %s is too narrow for ids", column_label(relid, name)),
						errhint("Run snowflake_adopt() first.")));
	if (layout == NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("the layout of %s is unknown", column_label(relid, name)),
						errhint("Give it a DEFAULT that calls next_id() with a constant layout, as "
								"snowflake_adopt() does.")));
	target->layout = *layout;

	column_to_generator(&relid, &column.number);
	table = table_open(relid, AccessShareLock);
	target->shard = generated_shard(build_column_default(table, column.number));
	table_close(table, AccessShareLock);
}

/* An id for a partition may belong in another, so the whole tree counts. */
IdTarget *
id_target_make(Oid table, const char *column)
{
	char kind = get_rel_relkind(table);
	List *ancestors = get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL;
	Oid root = ancestors != NIL ? llast_oid(ancestors) : table;
	AttrNumber root_column = get_attnum(root, column);
	IdTarget *target;
	HASHCTL by_table = {
		.keysize = sizeof(Oid), .entrysize = sizeof(IdTable), .hcxt = CurrentMemoryContext};

	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("%s is not a table", DatumGetCString(DirectFunctionCall1(
														regclassout, ObjectIdGetDatum(table))))));
	if (root_column <= 0)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_COLUMN),
						errmsg("column %s does not exist", column_label(table, column))));
	id_target_check_right(root, root_column);

	LockRelationOid(root, AccessShareLock);
	LockRelationOid(table, AccessShareLock);
	target = palloc(sizeof(IdTarget));
	*target = (IdTarget){.root = root,
						 .root_column = root_column,
						 .column = pstrdup(column),
						 .tables = hash_create("snowflake tables", 16, &by_table,
											   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT)};
	read_default(target, table, column);
	return target;
}

/*
 * Finds each row that any transaction sees or may come to see: also one whose insert is not yet
 * committed, and one whose delete may be rolled back, or is later than some snapshot.
 */
static void
scan_member(Relation table, const IdTable *member, IdScan *search)
{
	Relation index = index_open(member->index, NoLock);
	SnapshotData snapshot;

	InitNonVacuumableSnapshot(snapshot, GlobalVisTestFor(table));
	search->snapshot = &snapshot;
	id_scan_column(search, table, member->column, index);
	search->snapshot = NULL;
	index_close(index, NoLock);
}

static bool
is_within(const IdScan *search, IdRange range)
{
	return search->low >= range.first && search->high <= range.last;
}

/* History usually goes where the table has no rows, and then these are the only probes. */
static IdRange
find_gap(Relation table, const IdTable *member, IdRange history, int64 id)
{
	IdScan below = {.low = history.first, .high = id};
	IdScan above = {.low = id, .high = history.last, .wants_least = true};

	scan_member(table, member, &below);
	scan_member(table, member, &above);
	return (IdRange){below.found ? below.id + 1 : history.first,
					 above.found ? above.id - 1 : history.last};
}

void
id_target_look_again(IdTarget *target, int64 history_end_ms)
{
	target->history =
		(IdRange){target->layout.is_unsigned ? PG_INT64_MIN + 1 : counted_end(&target->layout),
				  Max(layout_min_id(&target->layout, history_end_ms), PG_INT64_MIN + 1) - 1};
	target->look++;
}

static void
visit_table(IdScan *search, Relation table, void *argument)
{
	IdTarget *target = argument;
	IdTable *member = hash_search(target->tables, &table->rd_id, HASH_FIND, NULL);

	if (member == NULL)
	{
		IdTable checked = read_table(table, target->column);

		member = hash_search(target->tables, &table->rd_id, HASH_ENTER, NULL);
		*member = checked;
	}
	if (search->high < member->span.first || search->low > member->span.last)
		return;
	if (member->gap_look != target->look && is_within(search, target->history))
	{
		member->gap = find_gap(table, member, target->history, search->low);
		member->gap_look = target->look;
	}
	if (member->gap_look != target->look || !is_within(search, member->gap))
		scan_member(table, member, search);
}

/* May miss rows that have come since id_target_look_again(). */
void
id_target_scan(IdTarget *target, IdScan *search)
{
	search->column = target->column;
	id_tree_scan(search, target->root, visit_table, target);
}
