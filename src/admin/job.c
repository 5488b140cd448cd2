/*
 * job.c
 *		Runs an adoption, a binding or the upkeep of partitions as the owner, and then advances.
 *
 * Even planning a query on a table runs code that its owner chose.  So a job runs whole as that
 * owner, whom the caller must be able to become, under the restrictions of REINDEX.  Unlike SET
 * ROLE, those leave no way back to the caller's rights.  The owner's code still shares the
 * caller's session, so it is also kept from three things there: settings; temporary objects, which
 * the caller's names would find; and cursors, which hold the caller's rows.
 *
 * That code can still mislead the job, so nothing that comes back is trusted: the statements are
 * only shown, and the time to advance past is checked here.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_statistic_ext.h"
#include "executor/executor.h"
#include "executor/spi.h"
#include "parser/parse_func.h"
#include "utils/portal.h"

#include "base/clock.h"
#include "base/compat.h"
#include "base/own_relations.h"
#include "base/sql_values.h"
#include "generator/controls.h"
#include "horizon/horizon.h"
#include "horizon/store.h"

/* How far past the clock a role that may not advance can have the ids moved. */
#define HARMLESS_LEAD_MS INT64CONST(5000)

#define NO_ADVANCE PG_INT64_MIN

PG_FUNCTION_INFO_V1(snowflake_run_job);
PG_FUNCTION_INFO_V1(snowflake_may_move_ids);

/* Statistics are left out: widening a temporary table makes them anew, and nothing calls them. */
static List *
temporary_objects(void)
{
	List *objects = NIL;
	ListCell *cell;
	Oid schema;
	Oid toast_schema;

	GetTempNamespaceState(&schema, &toast_schema);
	foreach (cell, schema_members(schema))
	{
		const ObjectAddress *member = lfirst(cell);

		if (member->classId != StatisticExtRelationId)
			objects = lappend_oid(objects, member->objectId);
	}
	return objects;
}

static void
name_the_role(void *name)
{
	errcontext(
		"acting as the owner, role \"%s\", in a restricted operation with a fixed search_path",
		(const char *) name);
}

/* The session's cursors that are open, and not running. */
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

/* The one change of role.  An abort restores the role and the settings by itself. */
static Datum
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

/* A time that the horizon has passed moves nothing.  Only one who may read the horizon is told. */
static bool
may_move_ids(Oid role, int64 stamp_ms)
{
	int64 clock_ms = clock_now_ms();

	return stamp_ms <= clock_ms + HARMLESS_LEAD_MS || store_may_advance(role) ||
		   (!RecoveryInProgress() &&
			pg_class_aclcheck(own_sequence(), GetUserId(), ACL_SELECT) == ACLCHECK_OK &&
			stamp_ms <= horizon_foresee(clock_ms).horizon.limit_ms);
}

Datum
snowflake_may_move_ids(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(may_move_ids(PG_GETARG_OID(0), timestamp_to_ms(PG_GETARG_TIMESTAMPTZ(1))));
}

static void
refuse_advance(int64 stamp_ms)
{
	ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					errmsg("refusing to advance the ids to %s", time_ms_to_cstring(stamp_ms))));
}

static int64
stamp_or_none(Datum time, bool isnull)
{
	return isnull ? NO_ADVANCE : timestamp_to_ms(DatumGetTimestampTz(time));
}

/*
 * Calls the carry_out() for the job's type.  Anyone may pass any job, since it runs only as a role
 * that they could become anyway.  Advancing comes last, as no rollback undoes it.
 */
Datum
snowflake_run_job(PG_FUNCTION_ARGS)
{
	Datum job = required_arg(fcinfo, 0, "job");
	Oid owner = DatumGetObjectId(required_arg(fcinfo, 1, "owner"));
	bool force = DatumGetBool(required_arg(fcinfo, 2, "force"));
	Oid job_type = get_fn_expr_argtype(fcinfo->flinfo, 0);
	List *name = list_make2(makeString("snowflake_internal"), makeString("carry_out"));
	HeapTupleHeader outcome;
	Datum asked;
	bool isnull;
	int64 stamp_ms;

	outcome =
		DatumGetHeapTupleHeader(call_as(owner, LookupFuncName(name, 1, &job_type, false), job));

	asked = GetAttributeByName(outcome, "advance_past", &isnull);
	stamp_ms = stamp_or_none(asked, isnull);
	if (!force && !may_move_ids(owner, stamp_ms))
		refuse_advance(stamp_ms);
	stamp_ms = Max(stamp_ms, stamp_or_none(PG_GETARG_DATUM(3), PG_ARGISNULL(3)));
	if (stamp_ms > clock_now_ms() + MAX_UNFORCED_ADVANCE_MS)
		refuse_advance(stamp_ms);
	if (stamp_ms != NO_ADVANCE)
		advance_everywhere(fcinfo->flinfo->fn_oid, stamp_ms);
	return GetAttributeByName(outcome, "statements", &fcinfo->isnull);
}
