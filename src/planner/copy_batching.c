/*
 * copy_batching.c
 *		Letting COPY insert in batches under a DEFAULT that calls next_id().
 *
 * COPY inserts row by row if a DEFAULT is volatile, in case that reads the table.  It
 * excepts only nextval(), but it simplifies the DEFAULT first.  There, we turn
 * next_id(arguments) into COALESCE(call_in_copy(key, next_id, arguments), NextValueExpr).
 * call_in_copy() is declared STABLE and never returns NULL.  The NextValueExpr is never
 * reached, but makes the whole volatile to every test in the server except COPY's.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "planner/calls.h"
#include "planner/copy_batching.h"

/* Its address is the key.  Early minor releases let SQL pass NULL for the type "internal". */
static const char key;

bool
copy_batching_is_key(Datum value)
{
	return value == PointerGetDatum(&key);
}

/*
 * BeginCopyFrom() simplifies the defaults in a memory context of this name.  Triggers,
 * constraints and whatever else COPY sets off run in others.  A hook would be exact, but
 * a connection's first COPY is under way before the library is loaded.
 *
 * COPY (query) TO has such a context too, and may fill the server's caches from it.  So
 * what we return must be right anywhere, and this test only keeps it out of sight.
 */
static bool
is_starting_copy(const SupportRequestSimplify *request)
{
	return request->root == NULL && strcmp(CurrentMemoryContext->name, "COPY") == 0;
}

/* It is beside the support function, in a schema that only a superuser can write to. */
static Oid
find_call_in_copy(Oid support_function)
{
	const Oid types[] = {INTERNALOID, OIDOID, ANYELEMENTOID, ANYCOMPATIBLEOID};

	return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("call_in_copy"),
						   PointerGetDatum(buildoidvector(types, lengthof(types))),
						   ObjectIdGetDatum(get_func_namespace(support_function)));
}

static Const *
constant(Oid type, Datum value)
{
	return makeConst(type, -1, InvalidOid, get_typlen(type), value, false, true);
}

/* The arguments stay in the tree, where COPY sees whether they are volatile. */
static Expr *
batchable_call(Oid call_in_copy, const FuncExpr *call)
{
	Node *layout = call_argument(call, 1); /* next_id(smallint) has none, and reads none */
	List *arguments =
		list_make4(constant(INTERNALOID, PointerGetDatum(&key)),
				   constant(OIDOID, ObjectIdGetDatum(call->funcid)), call_argument(call, 0),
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
Expr *
copy_batching_simplify(const SupportRequestSimplify *request, Oid support_function)
{
	Oid function = request->fcall->funcid;
	Oid call_in_copy;

	if (!is_starting_copy(request) || own_function(function) != OWN_NEXT_ID ||
		!compat_may_execute(function, GetUserId()))
		return NULL;

	call_in_copy = find_call_in_copy(support_function);
	if (!OidIsValid(call_in_copy) || !compat_may_execute(call_in_copy, GetUserId()))
		return NULL;
	return batchable_call(call_in_copy, request->fcall);
}
