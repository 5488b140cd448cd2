/*
 * copy_call.c
 *		The function through which COPY calls next_id(); see planner/copy_batching.c.
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "fmgr.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "planner/copy_batching.h"

PG_FUNCTION_INFO_V1(snowflake_call_in_copy);

/* What the executor does before a call.  The expression may be older than a REVOKE. */
static pg_noinline FmgrInfo *
prepare_call(Oid function, MemoryContext context)
{
	FmgrInfo *prepared;

	if (!compat_may_execute(function, GetUserId()))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, get_func_name(function));
	InvokeFunctionExecuteHook(function);

	prepared = MemoryContextAlloc(context, sizeof(FmgrInfo));
	fmgr_info_cxt(function, prepared, context);
	return prepared;
}

/* Takes the key, the OID of a next_id(), and the arguments for that. */
Datum
snowflake_call_in_copy(PG_FUNCTION_ARGS)
{
	LOCAL_FCINFO(call, 2);
	FmgrInfo *self = fcinfo->flinfo;

	if (unlikely(PG_ARGISNULL(0) || !copy_batching_is_key(PG_GETARG_DATUM(0))))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("call_in_copy() cannot be called from SQL")));
	if (unlikely(self->fn_extra == NULL))
		self->fn_extra = prepare_call(PG_GETARG_OID(1), self->fn_mcxt);

	InitFunctionCallInfoData(*call, self->fn_extra, 2, InvalidOid, NULL, NULL);
	call->args[0] = fcinfo->args[2];
	call->args[1] = fcinfo->args[3];
	return FunctionCallInvoke(call);
}
