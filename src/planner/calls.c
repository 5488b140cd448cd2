/*
 * calls.c
 *		The one place that says whether a function is ours.
 *
 * A name proves nothing, since others may create functions in our schema.  But only a
 * superuser can create one in C, so we go by the C symbol.  A "wrapper" is a SQL
 * function around one of ours, as in a bound schema; its body is read, and never run.
 * It may call ours through an "alias", which only passes its arguments on.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"

#include "base/catalog.h"
#include "planner/calls.h"

static const struct
{
	const char *symbol;
	OwnFunction function;
} own_symbols[] = {
	{"snowflake_get_ts", OWN_GET_TS},
	{"snowflake_get_shard", OWN_GET_SHARD},
	{"snowflake_next_id_int2", OWN_NEXT_ID},
	{"snowflake_next_id_int4", OWN_NEXT_ID},
	{"snowflake_next_id_float8", OWN_NEXT_ID},
	{"snowflake_current_shard", OWN_CURRENT_SHARD},
	{"snowflake_make_shard", OWN_MAKE_SHARD},
	{"snowflake_shard_hash_int8", OWN_SHARD_HASH},
	{"snowflake_shard_hash_int4", OWN_SHARD_HASH},
	{"snowflake_twitter_shard_hash_int8", OWN_SHARD_HASH},
	{"snowflake_twitter_shard_hash_int4", OWN_SHARD_HASH},
	{"snowflake_lower_bound", OWN_TIME_BOUND},
	{"snowflake_upper_bound", OWN_TIME_BOUND},
	{"snowflake_date_instant", OWN_TIME_BOUND},
	{"snowflake_timestamp_instant", OWN_TIME_BOUND},
	{"snowflake_first_match", OWN_TIME_BOUND},
	{"snowflake_last_match", OWN_TIME_BOUND},
	{"snowflake_range_decides", OWN_TIME_BOUND},
};

OwnFunction
own_function(Oid function)
{
	OwnFunction found = OWN_NONE;
	HeapTuple row;

	if (function < FirstNormalObjectId)
		return OWN_NONE;
	row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(row))
		return OWN_NONE;

	if (((Form_pg_proc) GETSTRUCT(row))->prolang == ClanguageId)
	{
		bool isnull;
		char *symbol =
			TextDatumGetCString(SysCacheGetAttr(PROCOID, row, Anum_pg_proc_prosrc, &isnull));

		for (size_t i = 0; i < lengthof(own_symbols) && found == OWN_NONE; i++)
			if (strcmp(symbol, own_symbols[i].symbol) == 0)
				found = own_symbols[i].function;
		pfree(symbol);
	}
	ReleaseSysCache(row);
	return found;
}

/* One of the functions that the time rewrite calls, or InvalidOid. */
Oid
own_time_bound(Oid schema, const char *name, const Oid *types, int count)
{
	Oid function =
		GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
						PointerGetDatum(buildoidvector(types, count)), ObjectIdGetDatum(schema));

	return own_function(function) == OWN_TIME_BOUND ? function : InvalidOid;
}

/* NULL if it was left to its default. */
Node *
call_argument(const FuncExpr *call, int position)
{
	ListCell *cell;

	foreach (cell, call->args)
	{
		NamedArgExpr *named = IsA(lfirst(cell), NamedArgExpr) ? lfirst(cell) : NULL;

		if ((named ? named->argnumber : foreach_current_index(cell)) == position)
			return named ? (Node *) named->arg : lfirst(cell);
	}
	return NULL;
}

/* The parsed body of a user's function that is written with RETURN or BEGIN ATOMIC, or NULL. */
static Node *
wrapper_body(const FuncExpr *call)
{
	CHECK_FOR_INTERRUPTS();
	if (call->funcid < FirstNormalObjectId)
		return NULL;
	return catalog_node(PROCOID, call->funcid, Anum_pg_proc_prosqlbody);
}

static bool
is_call_of(Node *node, OwnFunction wanted)
{
	return node != NULL && IsA(node, FuncExpr) &&
		   own_function(((FuncExpr *) node)->funcid) == wanted;
}

/* What a call of a function that is written with RETURN stands for, or NULL. */
static Node *
returned_by(Node *node)
{
	Node *body = node != NULL && IsA(node, FuncExpr) ? wrapper_body((FuncExpr *) node) : NULL;

	if (body == NULL || !IsA(body, Query))
		return NULL;
	return (Node *) linitial_node(TargetEntry, ((Query *) body)->targetList)->expr;
}

static bool
is_parameter(Node *node, int number)
{
	if (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcid == F_INT4_INT2)
		node = linitial(((FuncExpr *) node)->args);
	return IsA(node, Param) && ((Param *) node)->paramid == number;
}

/* If so, the call's arguments can be read as those of our function. */
static bool
is_call_of_alias(Node *node, OwnFunction wanted)
{
	Node *passed_on = returned_by(node);
	ListCell *cell;

	if (passed_on == NULL || !is_call_of(passed_on, wanted) ||
		list_length(((FuncExpr *) passed_on)->args) != list_length(((FuncExpr *) node)->args))
		return false;
	foreach (cell, ((FuncExpr *) passed_on)->args)
		if (!is_parameter(lfirst(cell), foreach_current_index(cell) + 1))
			return false;
	return true;
}

/* Is the expression just that call, or a wrapper that only RETURNs it? */
bool
own_call_is(Node *expression, OwnFunction wanted, OwnCall *found)
{
	Node *returned = returned_by(expression);

	if (returned == NULL)
	{
		*found = (OwnCall){.call = (FuncExpr *) expression};
		return is_call_of(expression, wanted);
	}
	*found = (OwnCall){.call = (FuncExpr *) returned, .wrapper = (FuncExpr *) expression};
	return is_call_of(returned, wanted) || is_call_of_alias(returned, wanted);
}

typedef struct CallSearch
{
	OwnFunction wanted;
	OwnCall *found;
} CallSearch;

static bool
search_for_call(Node *node, CallSearch *search)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, search_for_call, search, 0);
	if (is_call_of(node, search->wanted) || is_call_of_alias(node, search->wanted))
	{
		search->found->call = (FuncExpr *) node;
		return true;
	}
	if (IsA(node, FuncExpr) && search->found->wrapper == NULL)
	{
		search->found->wrapper = (FuncExpr *) node;
		if (search_for_call(wrapper_body((FuncExpr *) node), search))
			return true;
		search->found->wrapper = NULL;
	}
	return expression_tree_walker(node, search_for_call, search);
}

/* Find the first such call anywhere in the expression, or one wrapper down. */
bool
own_call_within(Node *expression, OwnFunction wanted, OwnCall *found)
{
	found->wrapper = NULL;
	return search_for_call(expression, &(CallSearch){wanted, found});
}
