/*
 * execute_as.c
 *		Runs a statement on another role's object with no more than that role's rights.
 *
 * Even planning a query runs code that a table's owner chose, in its indexes, checks
 * and partition key.  So adopting becomes the owner, as ANALYZE and REINDEX do.  Unlike
 * SET ROLE, this leaves that code no way back to the caller's rights or session.
 *
 * Anyone may call it, but only for a role that they could become anyway.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/builtins.h"

#include "api/arguments.h"
#include "base/compat.h"
#include "planner/key_check.h"

PG_FUNCTION_INFO_V1(snowflake_execute_as);

static void
name_the_role(void *name)
{
	errcontext("acting as role \"%s\", in a restricted operation", (const char *) name);
}

/* An abort restores the user and the settings by itself. */
static void
execute_restricted(SPIPlanPtr plan, Oid role)
{
	ErrorContextCallback context = {.previous = error_context_stack,
									.callback = name_the_role,
									.arg = GetUserNameFromId(role, false)};
	int restrictions = SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION;
	Oid caller;
	int security_context;
	int settings_level;
	int status;

	error_context_stack = &context;
	compat_check_can_set_role(GetUserId(), role);

	/* A caller who sees every row still does. */
	if (has_bypassrls_privilege(GetUserId()))
		restrictions |= SECURITY_NOFORCE_RLS;

	GetUserIdAndSecContext(&caller, &security_context);
	SetUserIdAndSecContext(role, security_context | restrictions);
	settings_level = NewGUCNestLevel();
	status = key_check_execute_safely(plan);
	if (status < 0)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot execute the statement: %s", SPI_result_code_string(status))));
	AtEOXact_GUC(false, settings_level);
	SetUserIdAndSecContext(caller, security_context);
	error_context_stack = context.previous;
}

/* Returns the first value of the result if that is a bigint, or else NULL. */
Datum
snowflake_execute_as(PG_FUNCTION_ARGS)
{
	Oid role = DatumGetObjectId(required_arg(fcinfo, 0, "role"));
	char *statement = TextDatumGetCString(required_arg(fcinfo, 1, "statement"));
	SPIPlanPtr plan;
	bool isnull = true;
	int64 result = 0;

	/* A query's names are looked up here, with the caller's rights.  It is planned later. */
	SPI_connect();
	plan = SPI_prepare(statement, 0, NULL);

	/* A superuser's code gains nothing from the caller's rights. */
	execute_restricted(plan, superuser_arg(role) ? GetUserId() : role);

	if (SPI_tuptable != NULL && SPI_processed > 0 &&
		SPI_gettypeid(SPI_tuptable->tupdesc, 1) == INT8OID)
	{
		Datum value = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &isnull);

		result = isnull ? 0 : DatumGetInt64(value);
	}
	SPI_finish();

	if (isnull)
		PG_RETURN_NULL();
	PG_RETURN_INT64(result);
}
