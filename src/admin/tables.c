/*
 * tables.c
 *		What a job does to a table without a statement: lock it, read its ids, and try a trigger.
 *
 * Any role can call these functions, so each checks the rights itself.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "base/id_scan.h"
#include "base/sql_values.h"

/* An id that fits any integer type, and is unlikely to be a trigger's own choice. */
#define NARROW_ID 32123

PG_FUNCTION_INFO_V1(snowflake_lock_table);
PG_FUNCTION_INFO_V1(snowflake_scan_ids);
PG_FUNCTION_INFO_V1(snowflake_fire_trigger);

static LOCKMODE
mode_named(const char *name)
{
	static const char *const names[] = {[ShareUpdateExclusiveLock] = "SHARE UPDATE EXCLUSIVE",
										[ShareLock] = "SHARE",
										[ShareRowExclusiveLock] = "SHARE ROW EXCLUSIVE",
										[ExclusiveLock] = "EXCLUSIVE",
										[AccessExclusiveLock] = "ACCESS EXCLUSIVE"};

	for (LOCKMODE mode = ShareUpdateExclusiveLock; mode <= AccessExclusiveLock; mode++)
		if (strcmp(name, names[mode]) == 0)
			return mode;
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("unknown lock mode")));
}

/* LOCK TABLE, but by OID, and also for an owner who has given up the right to change rows. */
Datum
snowflake_lock_table(PG_FUNCTION_ARGS)
{
	Oid table = PG_GETARG_OID(0);
	LOCKMODE mode = mode_named(text_to_cstring(PG_GETARG_TEXT_PP(1)));
	char kind = get_rel_relkind(table);

	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("relation %u is not a table", table)));
	if (!compat_may_use_schema(get_rel_namespace(table), GetUserId()) ||
		(!compat_owns_relation(table, GetUserId()) &&
		 pg_class_aclcheck(table, GetUserId(), ACL_UPDATE | ACL_DELETE | ACL_TRUNCATE) !=
			 ACLCHECK_OK))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(table));

	LockRelationOid(table, mode);
	if (PG_GETARG_BOOL(2))
		(void) find_all_inheritors(table, mode, NULL);
	PG_RETURN_VOID();
}

/*
 * A scan sees every row, so it is only for the owner, or a role from which none is hidden.  As in a
 * query, a right to a partitioned table reaches its partitions.
 */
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

/* The snapshot is taken after the locks, so it has all that they waited for. */
Datum
snowflake_scan_ids(PG_FUNCTION_ARGS)
{
	Oid root = DatumGetObjectId(required_arg(fcinfo, 0, "table"));
	IdScan search = {.column = PG_ARGISNULL(1) ? NULL : NameStr(*PG_GETARG_NAME(1)),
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

		if (!id_scan_table(&search, table))
			ereport(ERROR,
					(errcode(ERRCODE_WRONG_OBJECT_TYPE),
					 errmsg("\"%s\" is not an ordinary table", RelationGetRelationName(table))));
		table_close(table, NoLock);
	}
	UnregisterSnapshot(search.snapshot);

	fcinfo->isnull = !search.found;
	PG_RETURN_INT64(search.id);
}

/* Leaves one trigger in the executor's copy of the list, to fire as in an ordinary session. */
static void
keep_one_trigger(ResultRelInfo *target, Oid trigger)
{
	TriggerDesc *all = target->ri_TrigDesc;

	for (int i = 0; all != NULL && i < all->numtriggers; i++)
		if (all->triggers[i].tgoid == trigger && all->triggers[i].tgenabled != TRIGGER_DISABLED)
		{
			all->triggers += i;
			all->numtriggers = 1;
			all->triggers->tgenabled = TRIGGER_FIRES_ALWAYS;
			return;
		}
	ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
					errmsg("the table has no enabled trigger with OID %u", trigger)));
}

/* Whether the row goes on to be inserted, with the id that it came with. */
static bool
keeps_id(Relation table, Oid trigger, IdColumn column, int64 id, TupleTableSlot *row)
{
	EState *executor = CreateExecutorState();
	ResultRelInfo *target = makeNode(ResultRelInfo);
	bool is_kept;

	InitResultRelInfo(target, table, 0, NULL, 0);
	keep_one_trigger(target, trigger);
	row->tts_values[column.number - 1] =
		column.type == INT8OID ? Int64GetDatum(id) : Int32GetDatum((int32) id);
	row->tts_isnull[column.number - 1] = false;
	is_kept = ExecBRInsertTriggers(executor, target, row) && !slot_attisnull(row, column.number) &&
			  id_column_value(column, row->tts_values[column.number - 1]) == id;
	FreeExecutorState(executor);
	return is_kept;
}

/*
 * A real INSERT would need a row that passes every constraint, and we have only a copy of an old
 * one.  So just the trigger is fired.  The caller rolls back whatever it did.
 */
Datum
snowflake_fire_trigger(PG_FUNCTION_ARGS)
{
	Oid relid = DatumGetObjectId(required_arg(fcinfo, 0, "table"));
	Oid trigger = DatumGetObjectId(required_arg(fcinfo, 1, "trigger"));
	const char *name = NameStr(*DatumGetName(required_arg(fcinfo, 2, "column")));
	int64 id = DatumGetInt64(required_arg(fcinfo, 3, "id"));
	Oid row_type = get_fn_expr_argtype(fcinfo->flinfo, 4);
	Relation table;
	IdColumn column;
	TupleTableSlot *row;
	bool is_kept;

	if (!compat_owns_relation(relid, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(relid));
	table = table_open(relid, AccessShareLock);
	if (row_type != table->rd_rel->reltype)
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("the row is not one of \"%s\"", RelationGetRelationName(table))));
	column = id_column(table, name);

	row = MakeSingleTupleTableSlot(CreateTupleDescCopy(RelationGetDescr(table)), &TTSOpsVirtual);
	if (PG_ARGISNULL(4))
		ExecStoreAllNullTuple(row);
	else
		ExecStoreHeapTupleDatum(PG_GETARG_DATUM(4), row);
	is_kept = keeps_id(table, trigger, column, column.type == INT8OID ? id : NARROW_ID, row);
	table_close(table, NoLock);
	PG_RETURN_BOOL(is_kept);
}
