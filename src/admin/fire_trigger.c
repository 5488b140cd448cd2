/*
 * fire_trigger.c
 *		Shows what a BEFORE INSERT trigger makes of a row's id, without inserting the row.
 *
 * A real INSERT would need a row that passes every constraint, and we have only a copy of an
 * old one.  The caller rolls back whatever the trigger did.
 */
#include "postgres.h"

#include "access/table.h"
#include "commands/trigger.h"
#include "executor/executor.h"

#include "admin/id_column.h"
#include "base/sql_values.h"
#include "base/compat.h"

PG_FUNCTION_INFO_V1(snowflake_fire_trigger);

/* What fits any integer type, and is unlikely to be a trigger's own choice. */
#define NARROW_ID 32123

/* The executor's copy of the list is left with one, which fires as for an ordinary session. */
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

static TupleTableSlot *
stand_in(Relation table, Datum model, bool isnull)
{
	TupleTableSlot *row =
		MakeSingleTupleTableSlot(CreateTupleDescCopy(RelationGetDescr(table)), &TTSOpsVirtual);

	if (isnull)
		ExecStoreAllNullTuple(row);
	else
		ExecStoreHeapTupleDatum(model, row);
	return row;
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
	bool is_kept;

	if (!compat_owns_relation(relid, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(relid));
	table = table_open(relid, AccessShareLock);
	if (row_type != table->rd_rel->reltype)
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("the row is not one of \"%s\"", RelationGetRelationName(table))));
	column = id_column(table, name);
	is_kept = keeps_id(table, trigger, column, column.type == INT8OID ? id : NARROW_ID,
					   stand_in(table, PG_GETARG_DATUM(4), PG_ARGISNULL(4)));
	table_close(table, NoLock);
	PG_RETURN_BOOL(is_kept);
}
