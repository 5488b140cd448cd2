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
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "planner/catalog.h"
#include "planner/calls.h"

/* However many functions an expression calls, one search reads no more bodies than this. */
#define MAX_BODIES 16

typedef struct CallSearch
{
	OwnFunction wanted;
	const FuncExpr *wrapper; /* the one whose body is being searched */
	int bodies_read;
	OwnCall *found;
} CallSearch;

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

/* Of a call whose arguments are in order.  NULL if the function has no such parameter. */
Node *
call_argument(const FuncExpr *call, int position)
{
	return position >= 0 && position < list_length(call->args) ? list_nth(call->args, position)
															   : NULL;
}

/*
 * The same call with its arguments in order and the defaults filled in, or NULL.  This is only for
 * our functions and those with a parsed body: neither kind is polymorphic, so it cannot fail.
 */
static FuncExpr *
with_arguments_in_order(const FuncExpr *call)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(call->funcid));
	FuncExpr *ordered = NULL;
	bool has_none;
	Datum defaults;

	if (!HeapTupleIsValid(row))
		return NULL;
	defaults = SysCacheGetAttr(PROCOID, row, Anum_pg_proc_proargdefaults, &has_none);
	if (has_none || catalog_tree(defaults) != NULL)
	{
		ordered = copyObject((FuncExpr *) call);
		ordered->args = expand_function_arguments(ordered->args, false, call->funcresulttype, row);
	}
	ReleaseSysCache(row);
	return ordered;
}

/* The parsed body, if this calls a user's function that is written with RETURN or BEGIN ATOMIC. */
static Node *
wrapper_body(CallSearch *search, const Node *node)
{
	Node *body;

	if (!IsA(node, FuncExpr) || ((const FuncExpr *) node)->funcid < FirstNormalObjectId ||
		search->bodies_read == MAX_BODIES)
		return NULL;
	body = catalog_node(PROCOID, ((const FuncExpr *) node)->funcid, Anum_pg_proc_prosqlbody);
	if (body != NULL)
		search->bodies_read++;
	return body;
}

/* The call that a body RETURNs, or NULL.  If its type is not the wrapper's, it would be cast. */
static FuncExpr *
returned_call(const Node *body, const Node *wrapper)
{
	Node *returned;

	if (body == NULL || !IsA(body, Query) || list_length(((const Query *) body)->targetList) != 1)
		return NULL;
	returned = (Node *) linitial_node(TargetEntry, ((const Query *) body)->targetList)->expr;
	return IsA(returned, FuncExpr) && exprType(returned) == exprType(wrapper)
			   ? (FuncExpr *) returned
			   : NULL;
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
is_call_of_alias(CallSearch *search, const FuncExpr *call)
{
	const Node *node = (const Node *) call;
	const FuncExpr *passed_on = returned_call(wrapper_body(search, node), node);
	ListCell *cell;

	if (passed_on == NULL || own_function(passed_on->funcid) != search->wanted ||
		list_length(passed_on->args) != get_func_nargs(call->funcid))
		return false;
	foreach (cell, passed_on->args)
		if (!is_parameter(lfirst(cell), foreach_current_index(cell) + 1))
			return false;
	return true;
}

/* Fills in the result, if this is the wanted call.  Only a wrapper may make it through an alias. */
static bool
take_call(CallSearch *search, const Node *node)
{
	const FuncExpr *call = (const FuncExpr *) node;
	OwnCall *found = search->found;

	if (node == NULL || !IsA(node, FuncExpr) ||
		(own_function(call->funcid) != search->wanted &&
		 (search->wrapper == NULL || !is_call_of_alias(search, call))))
		return false;
	found->call = with_arguments_in_order(call);
	found->wrapper = search->wrapper != NULL ? with_arguments_in_order(search->wrapper) : NULL;
	return found->call != NULL && (search->wrapper == NULL || found->wrapper != NULL);
}

/* Is the expression just that call, or a wrapper that only RETURNs it? */
bool
own_call_is(Node *expression, OwnFunction wanted, OwnCall *found)
{
	CallSearch search = {.wanted = wanted, .found = found};

	if (expression == NULL || !IsA(expression, FuncExpr))
		return false;
	if (take_call(&search, expression))
		return true;
	search.wrapper = (FuncExpr *) expression;
	return take_call(&search,
					 (Node *) returned_call(wrapper_body(&search, expression), expression));
}

static bool
search_for_call(Node *node, CallSearch *search)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, search_for_call, search, 0);
	if (take_call(search, node))
		return true;
	if (IsA(node, FuncExpr) && search->wrapper == NULL)
	{
		search->wrapper = (FuncExpr *) node;
		if (search_for_call(wrapper_body(search, node), search))
			return true;
		search->wrapper = NULL;
	}
	return expression_tree_walker(node, search_for_call, search);
}

/* Find the first such call anywhere in the expression, or one wrapper down. */
bool
own_call_within(Node *expression, OwnFunction wanted, OwnCall *found)
{
	return search_for_call(expression, &(CallSearch){.wanted = wanted, .found = found});
}

/* Lists the calls that could generate something, but not those in their arguments. */
static bool
list_volatile_calls(Node *node, List **calls)
{
	HeapTuple row;
	bool is_volatile;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, list_volatile_calls, calls, 0);
	if (!IsA(node, FuncExpr))
		return expression_tree_walker(node, list_volatile_calls, calls);

	row = SearchSysCache1(PROCOID, ObjectIdGetDatum(((FuncExpr *) node)->funcid));
	if (!HeapTupleIsValid(row))
		return false;
	is_volatile = ((Form_pg_proc) GETSTRUCT(row))->provolatile == PROVOLATILE_VOLATILE;
	ReleaseSysCache(row);
	if (!is_volatile)
		return expression_tree_walker(node, list_volatile_calls, calls);
	*calls = lappend(*calls, node);
	return false;
}

static Node *
only_volatile_call(Node *expression)
{
	List *calls = NIL;

	(void) list_volatile_calls(expression, &calls);
	return list_length(calls) == 1 ? linitial(calls) : NULL;
}

/* Is next_id(), here or one wrapper down, all that the expression can get an id from? */
bool
own_call_generates(Node *expression, OwnCall *found)
{
	CallSearch search = {.wanted = OWN_NEXT_ID, .found = found};
	Node *source = only_volatile_call(expression);

	if (source == NULL || take_call(&search, source))
		return source != NULL;
	search.wrapper = (FuncExpr *) source;
	return take_call(&search, only_volatile_call(wrapper_body(&search, source)));
}
