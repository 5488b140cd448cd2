/*
 * stored_calls.c
 *		Omitted layouts in indexes, constraints, views and the like; and the watch on DDL.
 *
 * The server simplifies such an expression with no word of its table, and each write relies on
 * that to succeed.  So it is checked only by the transaction that makes it, at its commit, and not
 * in a restore.  The view snowflake_internal.wrong_layouts lists those that are in doubt.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "base/own_relations.h"
#include "base/sql_values.h"
#include "planner/own_calls.h"
#include "safeguards/assumptions.h"
#include "safeguards/layouts_in_use.h"
#include "safeguards/stored_calls.h"

PG_FUNCTION_INFO_V1(snowflake_doubt_in);
PG_FUNCTION_INFO_V1(snowflake_is_own_transaction);

static object_access_hook_type previous_access_hook;
static bool checks_at_commit;

/*
 * InvalidOid in a database without it.  Plans that assume a layout depend on this view, so that
 * invalidating it has them made again.
 */
Oid
stored_calls_view(void)
{
	return get_relname_relid("wrong_layouts", get_namespace_oid("snowflake_internal", true));
}

/* Where the extension is absent, anyone could have made a view of that name. */
static bool
is_installed(void)
{
	Oid view = stored_calls_view();

	return OidIsValid(view) && OidIsValid(getExtensionOfObject(RelationRelationId, view)) &&
		   getExtensionOfObject(RelationRelationId, view) == get_extension_oid("snowflake", true);
}

/* pg_dump turns this setting off. */
void
stored_calls_check_at_commit(void)
{
	checks_at_commit |= check_function_bodies;
}

static bool
is_called_by_stored(Oid function, bool through_wrappers)
{
	ListCell *cell;

	foreach (cell, dependents_of(ProcedureRelationId, function))
	{
		const ObjectAddress *caller = lfirst(cell);

		if (caller->classId == RewriteRelationId ||
			OidIsValid(getExtensionOfObject(caller->classId, caller->objectId)))
			continue;
		if (caller->classId != ProcedureRelationId ||
			(through_wrappers && is_called_by_stored(caller->objectId, false)))
			return true;
	}
	return false;
}

/* Does an index, a constraint or the like call the function? */
bool
stored_calls_may_use(Oid function)
{
	return is_called_by_stored(function, true);
}

static void
refuse_new_doubts(void)
{
	LayoutsInUse in_use;

	CommandCounterIncrement();
	if (!is_installed())
		return;
	in_use = layouts_in_use();
	if (!has_rival(&in_use))
		return;

	PushActiveSnapshot(GetTransactionSnapshot());
	SPI_connect();
	SPI_execute(
		"SELECT subject, function, rival FROM snowflake_internal.wrong_layouts WHERE is_new", true,
		1);
	if (SPI_processed > 0)
	{
		HeapTuple row = SPI_tuptable->vals[0];
		TupleDesc shape = SPI_tuptable->tupdesc;

		ereport(ERROR, (errcode(ERRCODE_AMBIGUOUS_PARAMETER),
						errmsg("%s() needs its layout in %s", SPI_getvalue(row, shape, 2),
							   SPI_getvalue(row, shape, 1)),
						errhint("Name the layout of its ids in the call, such as layout => '%s'.",
								SPI_getvalue(row, shape, 3))));
	}
	SPI_finish();
	PopActiveSnapshot();
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	bool is_due = checks_at_commit;

	if (is_due && (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) &&
		TransactionIdIsValid(GetTopTransactionIdIfAny()))
		refuse_new_doubts();
	checks_at_commit = false;
}

/* For a column's DEFAULT, the object is the table. */
static void
on_object_access(ObjectAccessType access, Oid catalog, Oid object, int column, void *arg)
{
	bool is_new = access == OAT_POST_CREATE;
	bool is_default = is_new && catalog == AttrDefaultRelationId;
	bool has_body = (is_new || access == OAT_POST_ALTER) &&
					(catalog == ProcedureRelationId || catalog == TypeRelationId);

	if (previous_access_hook != NULL)
		previous_access_hook(access, catalog, object, column, arg);
	if (is_new && (catalog == ConstraintRelationId || catalog == RewriteRelationId))
		stored_calls_check_at_commit();

	/* If a layout may be coming into use, have the plans that assume one made again. */
	if ((is_default || has_body) && !creating_extension && is_installed() &&
		(has_body ? layouts_in_use_note(catalog, object)
				  : !isAnyTempNamespace(get_rel_namespace(object))))
		CacheInvalidateRelcacheByRelid(stored_calls_view());
}

void
stored_calls_init(void)
{
	previous_access_hook = object_access_hook;
	object_access_hook = on_object_access;
	RegisterXactCallback(on_transaction_event, NULL);
}

/* The call in a stored expression or query that is in doubt, and the layout that it may need. */
Datum
snowflake_doubt_in(PG_FUNCTION_ARGS)
{
	RangeTblEntry table = {
		.type = T_RangeTblEntry, .rtekind = RTE_RELATION, .relid = PG_GETARG_OID(1)};
	Query query = {
		.type = T_Query,
		.rtable = list_make2(&table, &table), /* a trigger's condition has OLD and NEW */
		.havingQual = stored_tree(PG_GETARG_DATUM(0)),
	};
	LayoutsInUse in_use = layouts_in_use();
	Doubt doubt = doubt_in_query(&query, NIL, &in_use, &(List *){NIL});

	if (!OidIsValid(doubt.function))
		PG_RETURN_NULL();
	return record_result(fcinfo,
						 (Datum[]){ObjectIdGetDatum(doubt.function), PointerGetDatum(&doubt.rival)},
						 (bool[]){false, false});
}

Datum
snowflake_is_own_transaction(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(TransactionIdIsCurrentTransactionId(PG_GETARG_TRANSACTIONID(0)));
}
