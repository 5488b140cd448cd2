/*
 * columns.c
 *		What the view snowflake_columns cannot learn in SQL: which shard and layout
 *		a DEFAULT generates for, and whether such an id fits a partition.
 *
 * The expressions belong to other roles and the reader may be a superuser, so none
 * of their functions is ever run as the reader.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "api/arguments.h"
#include "base/settings.h"
#include "pure/layout_text.h"

PG_FUNCTION_INFO_V1(snowflake_inspect_default);
PG_FUNCTION_INFO_V1(snowflake_fits_partition);

typedef struct Search
{
	Oid schema;	   /* the extension's */
	Node *shard;   /* of the call of next_id() that was found */
	Node *layout;  /* NULL for the default */
	Oid wrapper;   /* the SQL function that the call is in, if any */
	List *outside; /* and that function's arguments */
} Search;

/* Only a superuser can create a C function, so its name and schema can be trusted. */
static bool
is_ours(Oid function, Oid schema, const char *name)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc form;
	bool ours;

	if (!HeapTupleIsValid(row))
		return false;
	form = (Form_pg_proc) GETSTRUCT(row);
	ours = form->prolang == ClanguageId && form->pronamespace == schema &&
		   strcmp(NameStr(form->proname), name) == 0;
	ReleaseSysCache(row);
	return ours;
}

/* The parsed body of a function written with RETURN or BEGIN ATOMIC, or NULL. */
static Node *
sql_body(Oid function)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	bool isnull;
	Datum body;
	Node *tree;

	if (!HeapTupleIsValid(row))
		return NULL;
	body = SysCacheGetAttr(PROCOID, row, Anum_pg_proc_prosqlbody, &isnull);
	tree = isnull ? NULL : stringToNode(TextDatumGetCString(body));
	ReleaseSysCache(row);
	return tree;
}

static Node *
argument(List *args, int position)
{
	ListCell *cell;

	foreach (cell, args)
	{
		NamedArgExpr *named = IsA(lfirst(cell), NamedArgExpr) ? lfirst(cell) : NULL;

		if ((named ? named->argnumber : foreach_current_index(cell)) == position)
			return named ? (Node *) named->arg : lfirst(cell);
	}
	return NULL;
}

/* Find a call of next_id(), directly or one wrapper down. */
static bool
find_next_id(Node *node, Search *search)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_next_id, search, 0);

	if (IsA(node, FuncExpr))
	{
		FuncExpr *call = (FuncExpr *) node;

		if (is_ours(call->funcid, search->schema, "next_id"))
		{
			search->shard = argument(call->args, 0);
			search->layout = argument(call->args, 1);
			return true;
		}
		if (!OidIsValid(search->wrapper) && call->funcid >= FirstNormalObjectId)
		{
			search->wrapper = call->funcid;
			search->outside = call->args;
			if (find_next_id(sql_body(call->funcid), search))
				return true;
			search->wrapper = InvalidOid;
			search->outside = NIL;
		}
	}
	return expression_tree_walker(node, find_next_id, search);
}

static bool
is_foldable(Node *node, Oid schema)
{
	if (IsA(node, FuncExpr))
		return ((FuncExpr *) node)->funcid < FirstNormalObjectId ||
			   is_ours(((FuncExpr *) node)->funcid, schema, "make_shard");
	if (IsA(node, OpExpr))
		return ((OpExpr *) node)->opno < FirstNormalObjectId;
	return IsA(node, Const) || IsA(node, List) || IsA(node, NamedArgExpr) || IsA(node, RelabelType);
}

/* Fill in the wrapper's arguments and current_shard(); anything unsafe becomes an unknown. */
static Node *
resolve(Node *node, Search *search)
{
	if (node == NULL)
		return NULL;
	if (IsA(node, Param))
	{
		Search caller = {.schema = search->schema};
		Node *passed = argument(search->outside, ((Param *) node)->paramid - 1);

		return passed ? resolve(passed, &caller) : node;
	}
	if (IsA(node, FuncExpr) &&
		is_ours(((FuncExpr *) node)->funcid, search->schema, "current_shard"))
		return (Node *) makeConst(INT4OID, -1, InvalidOid, sizeof(int32),
								  Int32GetDatum(settings.shard), settings.shard == SHARD_UNSET,
								  true);
	if (!is_foldable(node, search->schema))
		return (Node *) makeVar(1, 1, exprType(node), -1, InvalidOid, 0);
	return expression_tree_mutator(node, resolve, search);
}

/* The argument's value if it is always the same, or else NULL. */
static Const *
constant_argument(Node *node, Search *search)
{
	Node *folded = eval_const_expressions(NULL, resolve(node, search));

	return IsA(folded, Const) && !((Const *) folded)->constisnull ? (Const *) folded : NULL;
}

static bool
shard_from_const(const Const *value, int32 *shard)
{
	float8 number;

	if (value == NULL)
		return false;
	number = value->consttype == FLOAT8OID ? DatumGetFloat8(value->constvalue)
			 : value->consttype == INT2OID ? DatumGetInt16(value->constvalue)
										   : DatumGetInt32(value->constvalue);
	if (!FLOAT8_FITS_IN_INT32(number))
		return false;
	*shard = (int32) number;
	return *shard == number;
}

/* A row of (shard, layout, wrapper, allowed), or NULL if the expression generates no ids. */
Datum
snowflake_inspect_default(PG_FUNCTION_ARGS)
{
	Search search = {.schema = get_func_namespace(fcinfo->flinfo->fn_oid)};
	Datum values[4] = {0, PointerGetDatum(layout_default)};
	bool nulls[4] = {false};
	int32 shard = 0;

	if (!find_next_id(stringToNode(text_to_cstring(PG_GETARG_TEXT_PP(0))), &search))
		PG_RETURN_NULL();

	nulls[0] = nulls[3] = !shard_from_const(constant_argument(search.shard, &search), &shard);
	values[0] = Int32GetDatum(shard);
	if (search.layout != NULL)
	{
		Const *layout = constant_argument(search.layout, &search);

		nulls[1] = layout == NULL;
		values[1] = layout ? layout->constvalue : (Datum) 0;
	}
	values[2] = ObjectIdGetDatum(search.wrapper);
	nulls[2] = !OidIsValid(search.wrapper);
	values[3] = BoolGetDatum(shard_list_find(settings.allowed_shards, shard) != NULL);
	return record_result(fcinfo, values, nulls);
}

typedef struct Trial
{
	Oid schema; /* the extension's */
	AttrNumber column;
	int64 id;
	bool only_shard_matters; /* within the function call now being copied */
} Trial;

/* Does the function use nothing of an id but its shard? */
static bool
looks_only_at_shard(const FuncExpr *call, Oid schema)
{
	Relation parent;
	Oid hash;

	if (call->funcid != F_SATISFIES_HASH_PARTITION)
		return is_ours(call->funcid, schema, "get_shard");

	parent = relation_open(DatumGetObjectId(linitial_node(Const, call->args)->constvalue),
						   AccessShareLock);
	hash = RelationGetPartitionKey(parent)->partsupfunc[0].fn_oid;
	relation_close(parent, AccessShareLock);
	return is_ours(hash, schema, "snowflake_shard_hash") ||
		   is_ours(hash, schema, "snowflake_twitter_shard_hash");
}

/* Put the id in the column's place wherever only its shard matters. */
static Node *
substitute_id(Node *node, Trial *trial)
{
	Trial inner = *trial;

	if (node == NULL)
		return NULL;
	if (IsA(node, Var) && trial->only_shard_matters && ((Var *) node)->varattno == trial->column &&
		getBaseType(exprType(node)) == INT8OID)
		return (Node *) makeConst(exprType(node), -1, InvalidOid, sizeof(int64),
								  Int64GetDatum(trial->id), false, FLOAT8PASSBYVAL);
	if (IsA(node, FuncExpr))
		inner.only_shard_matters = looks_only_at_shard((FuncExpr *) node, trial->schema);
	else if (!IsA(node, RelabelType) && !IsA(node, List))
		inner.only_shard_matters = false;
	return expression_tree_mutator(node, substitute_id, &inner);
}

/* False if the id's shard alone rules the id out of the partition. */
Datum
snowflake_fits_partition(PG_FUNCTION_ARGS)
{
	Trial trial = {get_func_namespace(fcinfo->flinfo->fn_oid), PG_GETARG_INT16(1),
				   PG_GETARG_INT64(2), false};
	Relation table = try_relation_open(PG_GETARG_OID(0), AccessShareLock);
	Node *verdict;
	Oid user;
	int security_context;
	int settings_level;

	if (table == NULL)
		PG_RETURN_NULL();

	/* Merely loading a partition key can run the owner's functions, so be the owner. */
	GetUserIdAndSecContext(&user, &security_context);
	SetUserIdAndSecContext(table->rd_rel->relowner,
						   security_context | SECURITY_RESTRICTED_OPERATION);
	settings_level = NewGUCNestLevel();

	verdict = (Node *) make_ands_explicit(RelationGetPartitionQual(table));
	verdict = eval_const_expressions(NULL, substitute_id(verdict, &trial));

	AtEOXact_GUC(false, settings_level);
	SetUserIdAndSecContext(user, security_context);
	relation_close(table, AccessShareLock);
	PG_RETURN_BOOL(!IsA(verdict, Const) || DatumGetBool(((Const *) verdict)->constvalue));
}
