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

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "api/arguments.h"
#include "base/compat.h"
#include "planner/key_check.h"

PG_FUNCTION_INFO_V1(snowflake_execute_as);
PG_FUNCTION_INFO_V1(snowflake_evaluate_as);

static void
name_the_role(void *name)
{
	errcontext("acting as role \"%s\", in a restricted operation, with search_path %s",
			   (const char *) name, namespace_search_path);
}

static void
execute(SPIPlanPtr plan)
{
	int status = key_check_execute_safely(plan);

	if (status < 0)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot execute the statement: %s", SPI_result_code_string(status))));
}

/* An abort restores the user by itself. */
static void
execute_restricted(Oid owner, const char *statement, bool parse_as_caller)
{
	/* A superuser's code gains nothing from the caller's rights. */
	Oid role = superuser_arg(owner) ? GetUserId() : owner;
	ErrorContextCallback context = {.previous = error_context_stack,
									.callback = name_the_role,
									.arg = GetUserNameFromId(role, false)};
	int restrictions = SECURITY_LOCAL_USERID_CHANGE | SECURITY_RESTRICTED_OPERATION;
	SPIPlanPtr plan = NULL;
	Oid caller;
	int security_context;

	error_context_stack = &context;
	compat_check_can_set_role(GetUserId(), role);

	/* Only for a caller who sees every row anyway: it also opens other owners' views. */
	if (has_bypassrls_privilege(GetUserId()))
		restrictions |= SECURITY_NOFORCE_RLS;

	if (parse_as_caller)
		plan = SPI_prepare(statement, 0, NULL);
	GetUserIdAndSecContext(&caller, &security_context);
	SetUserIdAndSecContext(role, security_context | restrictions);
	execute(parse_as_caller ? plan : SPI_prepare(statement, 0, NULL));
	SetUserIdAndSecContext(caller, security_context);
	error_context_stack = context.previous;
}

/* The path lasts until end(), or an abort. */
static int
begin(FunctionCallInfo fcinfo)
{
	int settings_level = NewGUCNestLevel();

	/* The script of 1.0 declares no such argument. */
	if (PG_NARGS() > 2 && !PG_ARGISNULL(2))
		(void) set_config_option("search_path", TextDatumGetCString(PG_GETARG_DATUM(2)),
								 PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	SPI_connect();
	return settings_level;
}

/* Returns the first value of the result if it has that type, or else NULL. */
static Datum
end(FunctionCallInfo fcinfo, int settings_level, Oid type)
{
	Datum value = 0;

	fcinfo->isnull = true;
	if (SPI_tuptable != NULL && SPI_processed > 0 &&
		SPI_gettypeid(SPI_tuptable->tupdesc, 1) == type)
		value = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &fcinfo->isnull);
	if (!fcinfo->isnull)
		value = SPI_datumTransfer(value, get_typbyval(type), get_typlen(type));
	SPI_finish();

	/* What another role's code has set is undone.  The caller's own statement may set things. */
	AtEOXact_GUC(PG_ARGISNULL(0), settings_level);
	return value;
}

/* A query's names are looked up with the caller's rights.  With no role, it runs as the caller. */
Datum
snowflake_execute_as(PG_FUNCTION_ARGS)
{
	char *statement = TextDatumGetCString(required_arg(fcinfo, 1, "statement"));
	int settings_level = begin(fcinfo);

	if (PG_ARGISNULL(0))
		execute(SPI_prepare(statement, 0, NULL));
	else
		execute_restricted(PG_GETARG_OID(0), statement, true);
	return end(fcinfo, settings_level, INT8OID);
}

/* For a query that quotes the role's expressions.  Even parsing those can run its code. */
Datum
snowflake_evaluate_as(PG_FUNCTION_ARGS)
{
	Oid role = DatumGetObjectId(required_arg(fcinfo, 0, "role"));
	char *query = TextDatumGetCString(required_arg(fcinfo, 1, "query"));
	int settings_level = begin(fcinfo);

	execute_restricted(role, query, false);
	return end(fcinfo, settings_level, TEXTOID);
}
