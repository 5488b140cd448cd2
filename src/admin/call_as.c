/*
 * call_as.c
 *		The one change of role.
 *
 * A function is called as an owner whom the caller could become, under the restrictions of
 * REINDEX.  Unlike SET ROLE, those leave no way back to the caller's rights.  The owner's code
 * still shares the caller's session, so it is also kept from three things there: settings,
 * temporary objects, which the caller's names would find, and cursors, which hold the caller's
 * rows and could be swapped for a query of its own.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_statistic_ext.h"
#include "executor/spi.h"
#include "utils/fmgroids.h"
#include "utils/portal.h"

#include "admin/call_as.h"
#include "base/compat.h"

/* Not statistics, which widening a temporary table makes anew, and which nothing calls. */
static List *
temporary_objects(void)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	List *objects = NIL;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple row;
	Oid schema;

	GetTempNamespaceState(&schema, &(Oid){0});
	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(NamespaceRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(schema));
	scan = systable_beginscan(catalog, DependReferenceIndexId, true, NULL, lengthof(keys), keys);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
	{
		Form_pg_depend member = (Form_pg_depend) GETSTRUCT(row);

		if (member->classid != StatisticExtRelationId)
			objects = lappend_oid(objects, member->objid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return objects;
}

static void
name_the_role(void *name)
{
	errcontext(
		"acting as the owner, role \"%s\", in a restricted operation with a fixed search_path",
		(const char *) name);
}

/* Those that are open, and not running. */
static List *
waiting_cursors(void)
{
	MemoryContext outside = CurrentMemoryContext;
	List *cursors = NIL;

	SPI_connect();
	(void) SPI_execute("SELECT name FROM pg_catalog.pg_cursor()", true, 0);
	MemoryContextSwitchTo(outside);
	for (uint64 i = 0; i < SPI_processed; i++)
	{
		Portal cursor =
			SPI_cursor_find(SPI_getvalue(SPI_tuptable->vals[i], SPI_tuptable->tupdesc, 1));

		if (cursor != NULL && cursor->status == PORTAL_READY)
			cursors = lappend(cursors, cursor);
	}
	SPI_finish();
	return cursors;
}

static void
set_status(List *cursors, PortalStatus status)
{
	ListCell *cell;

	foreach (cell, cursors)
		((Portal) lfirst(cell))->status = status;
}

/* The server lets nobody read, move or close a cursor that it takes to be running. */
static Datum
call_apart_from(List *cursors, Oid function, Datum argument)
{
	volatile Datum result = 0;

	set_status(cursors, PORTAL_ACTIVE);
	PG_TRY();
	{
		result = OidFunctionCall1(function, argument);
	}
	PG_CATCH();
	{
		set_status(cursors, PORTAL_READY);
		PG_RE_THROW();
	}
	PG_END_TRY();
	set_status(cursors, PORTAL_READY);
	return result;
}

static void
check_may_become(Oid owner)
{
	if (!has_privs_of_role(GetUserId(), owner))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("must have the privileges of role \"%s\"",
							   GetUserNameFromId(owner, false))));
	compat_check_can_set_role(GetUserId(), owner);
}

/* An abort restores the role and the settings by itself. */
Datum
call_as(Oid owner, Oid function, Datum argument)
{
	ErrorContextCallback context = {.previous = error_context_stack,
									.callback = name_the_role,
									.arg = GetUserNameFromId(owner, false)};
	List *temporaries = temporary_objects();
	int settings_level;
	int restrictions;
	Oid caller;
	Datum result;

	check_may_become(owner);
	error_context_stack = &context;
	GetUserIdAndSecContext(&caller, &restrictions);
	SetUserIdAndSecContext(owner, restrictions | SECURITY_LOCAL_USERID_CHANGE |
									  SECURITY_RESTRICTED_OPERATION);
	settings_level = NewGUCNestLevel();
	result = call_apart_from(waiting_cursors(), function, argument);
	AtEOXact_GUC(false, settings_level);
	SetUserIdAndSecContext(caller, restrictions);

	CommandCounterIncrement();
	if (list_difference_oid(temporary_objects(), temporaries) != NIL)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("cannot create a temporary object within security-restricted operation")));
	error_context_stack = context.previous;
	return result;
}
