/*
 * copy_batching.c
 *		Letting COPY insert in batches under a DEFAULT that calls next_id().
 *
 * COPY inserts row by row if a DEFAULT is volatile, unless it is nextval().  No extension can ask
 * for the same, so this is a trick, and sql/copy.sql fails on a server where it stops working.  As
 * COPY simplifies the DEFAULT, next_id(arguments) becomes COALESCE(call_in_copy(key, next_id,
 * arguments), NextValueExpr).  call_in_copy() is declared STABLE and never returns NULL.  The
 * NextValueExpr is never reached, but makes the whole volatile to every test except COPY's.
 */
#include "postgres.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "planner/copy_batching.h"
#include "planner/own_calls.h"

PG_FUNCTION_INFO_V1(snowflake_call_in_copy);

/* Its address is the key.  Early minor releases let SQL pass NULL for the type "internal". */
static const char key;

/*
 * BeginCopyFrom() simplifies the defaults in a memory context of this name.  Triggers,
 * constraints and whatever else COPY sets off run in others.  A hook would be exact, but
 * a connection's first COPY is under way before the library is loaded.
 *
 * COPY (query) TO has such a context too, and may fill the server's caches from it.  So
 * what we return must be right anywhere, and this test only keeps it out of sight.
 */
static bool
is_starting_copy(const PlannerInfo *root)
{
	return root == NULL && strcmp(CurrentMemoryContext->name, "COPY") == 0;
}

/* It is beside the support function, in a schema that only a superuser can write to. */
static Oid
find_call_in_copy(Oid support_function)
{
	const Oid types[] = {INTERNALOID, OIDOID, ANYELEMENTOID, ANYCOMPATIBLEOID};

	return function_named(get_func_namespace(support_function), "call_in_copy", types,
						  lengthof(types));
}

/* The arguments stay in the tree, where COPY sees whether they are volatile. */
static Expr *
batchable_call(Oid call_in_copy, const FuncExpr *call)
{
	Node *layout = call_argument(call, 1); /* next_id(smallint) has none, and reads none */
	List *arguments =
		list_make4(make_constant(INTERNALOID, PointerGetDatum(&key)),
				   make_constant(OIDOID, ObjectIdGetDatum(call->funcid)), call_argument(call, 0),
				   layout != NULL ? layout : (Node *) makeBoolConst(false, true));
	NextValueExpr *unreached = makeNode(NextValueExpr);
	CoalesceExpr *whole = makeNode(CoalesceExpr);

	unreached->typeId = INT8OID;
	whole->coalescetype = INT8OID;
	whole->args = list_make2(makeFuncExpr(call_in_copy, INT8OID, arguments, InvalidOid, InvalidOid,
										  COERCE_EXPLICIT_CALL),
							 unreached);
	whole->location = -1;
	return (Expr *) whole;
}

/* NULL leaves the call as it is, and the server then checks the right to it as ever. */
Node *
call_for_copy(const PlannerInfo *root, Node *call, Oid support_function)
{
	Oid call_in_copy;

	if (!is_starting_copy(root) || !is_own_call(call, OWN_NEXT_ID) ||
		!compat_may_execute(((FuncExpr *) call)->funcid, GetUserId()))
		return NULL;

	call_in_copy = find_call_in_copy(support_function);
	if (!OidIsValid(call_in_copy) || !compat_may_execute(call_in_copy, GetUserId()))
		return NULL;
	return (Node *) batchable_call(call_in_copy, (FuncExpr *) call);
}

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

	if (unlikely(PG_ARGISNULL(0) || PG_GETARG_DATUM(0) != PointerGetDatum(&key)))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("call_in_copy() cannot be called from SQL")));
	if (unlikely(self->fn_extra == NULL))
		self->fn_extra = prepare_call(PG_GETARG_OID(1), self->fn_mcxt);

	InitFunctionCallInfoData(*call, self->fn_extra, 2, InvalidOid, NULL, NULL);
	call->args[0] = fcinfo->args[2];
	call->args[1] = fcinfo->args[3];
	return FunctionCallInvoke(call);
}
