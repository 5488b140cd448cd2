/*
 * own_calls.c
 *		The one place that says whether a function is ours, and what a stored call passes to it.
 *
 * A name proves nothing, since others may create functions in our schema.  But only a superuser
 * can create one in C, so we go by the C symbol.  A "wrapper" is a SQL function around one of
 * ours, as in a bound schema.  It may call ours through an "alias", which only passes its
 * arguments on.  Any role may have written what is read here, and the reader may be a superuser,
 * so nothing is ever evaluated: even the server's constant folding could run the writer's code.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/sql_values.h"
#include "id/layout_text.h"
#include "planner/own_calls.h"

/*
 * The server stores trees that are too deep to walk, and large enough to use up a reader's memory.
 * One role's table must not break a view for the others, so we read only small trees, and only so
 * many functions' bodies for one expression.
 */
#define MAX_TREE_BYTES 100000
#define MAX_TREE_DEPTH 50
#define MAX_BODIES 16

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
	{"snowflake_node_shard", OWN_NODE_SHARD},
	{"snowflake_make_shard", OWN_MAKE_SHARD},
	{"snowflake_get_sequence", OWN_READS_ID},
	{"snowflake_decode_id", OWN_READS_ID},
	{"snowflake_id_to_text", OWN_READS_ID},
	{"snowflake_advance", OWN_READS_ID},
	{"snowflake_min_id", OWN_BUILDS_ID},
	{"snowflake_max_id", OWN_BUILDS_ID},
	{"snowflake_make_id", OWN_BUILDS_ID},
	{"snowflake_settled_id", OWN_SETTLED_ID},
	{"snowflake_next_ids", OWN_WITH_LAYOUT},
	{"snowflake_id_from_text", OWN_WITH_LAYOUT},
	{"snowflake_layout_info", OWN_WITH_LAYOUT},
	{"snowflake_assumed", OWN_ASSUMED},
	{"snowflake_shard_hash_int8", OWN_SHARD_HASH},
	{"snowflake_shard_hash_int4", OWN_SHARD_HASH},
	{"snowflake_twitter_shard_hash_int8", OWN_SHARD_HASH},
	{"snowflake_twitter_shard_hash_int4", OWN_SHARD_HASH},
	{"snowflake_lower_bound", OWN_BOUND},
	{"snowflake_upper_bound", OWN_BOUND},
	{"snowflake_date_instant", OWN_BOUND},
	{"snowflake_timestamp_instant", OWN_BOUND},
	{"snowflake_first_match", OWN_BOUND},
	{"snowflake_last_match", OWN_BOUND},
	{"snowflake_range_decides", OWN_RANGE_DECIDES},
};

/* Planning one query asks about the same few functions dozens of times.  The OID picks the slot. */
static struct
{
	Oid oid;
	OwnFunction function;
} answers[64];

/* Each node is in braces, and a backslash escapes those that are part of a name. */
static bool
is_shallow(const char *tree)
{
	int depth = 0;

	for (; *tree != '\0' && depth <= MAX_TREE_DEPTH; tree++)
	{
		if (*tree == '\\' && tree[1] != '\0')
			tree++;
		else if (*tree == '{')
			depth++;
		else if (*tree == '}')
			depth--;
	}
	return depth <= MAX_TREE_DEPTH;
}

/* The tree in a value of type pg_node_tree, or NULL if it is too large. */
Node *
stored_tree(Datum stored)
{
	char *tree;

	if (toast_raw_datum_size(stored) > MAX_TREE_BYTES)
		return NULL;
	tree = TextDatumGetCString(stored);
	return is_shallow(tree) ? stringToNode(tree) : NULL;
}

/* The same for a column of the row that a scan is at. */
Node *
stored_tree_in(const CatalogScan *scan, AttrNumber column)
{
	bool isnull;
	Datum stored = heap_getattr(scan->row, column, RelationGetDescr(scan->catalog), &isnull);

	return isnull ? NULL : stored_tree(stored);
}

/* The tree in a catalog's column.  NULL if it is missing or too large, or the object is gone. */
Node *
stored_tree_of(int cache, Oid object, AttrNumber column)
{
	HeapTuple row = SearchSysCache1(cache, ObjectIdGetDatum(object));
	bool isnull;
	Datum stored;
	Node *tree;

	if (!HeapTupleIsValid(row))
		return NULL;
	stored = SysCacheGetAttr(cache, row, column, &isnull);
	tree = isnull ? NULL : stored_tree(stored);
	ReleaseSysCache(row);
	return tree;
}

static OwnFunction
look_up_function(Oid function)
{
	OwnFunction found = OWN_NONE;
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));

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

OwnFunction
own_function(Oid function)
{
	size_t slot = function % lengthof(answers);

	if (function < FirstNormalObjectId)
		return OWN_NONE;
	if (answers[slot].oid != function)
	{
		answers[slot].function = look_up_function(function);
		answers[slot].oid = function;
	}
	return answers[slot].function;
}

/* For any change to pg_proc. */
void
own_functions_forget(void)
{
	memset(answers, 0, sizeof(answers));
}

/* That of the layout's type is the extension's. */
Oid
type_schema(Oid type)
{
	return GetSysCacheOid1(TYPEOID, Anum_pg_type_typnamespace, ObjectIdGetDatum(type));
}

/* InvalidOid if there is none.  It may be anyone's. */
Oid
function_named(Oid schema, const char *name, const Oid *types, int count)
{
	return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
						   PointerGetDatum(buildoidvector(types, count)), ObjectIdGetDatum(schema));
}

/* Of a call whose arguments are in order.  NULL if the function has no such parameter. */
Node *
call_argument(const FuncExpr *call, int position)
{
	return position >= 0 && position < list_length(call->args) ? list_nth(call->args, position)
															   : NULL;
}

static bool
has_readable_defaults(HeapTuple function)
{
	bool has_none;
	Datum defaults = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_proargdefaults, &has_none);

	return has_none || stored_tree(defaults) != NULL;
}

/*
 * The same call with its arguments in order and the defaults filled in, or NULL.  This is only for
 * our functions and those with a parsed body: neither kind is polymorphic, so it cannot fail.
 */
FuncExpr *
with_arguments_in_order(const FuncExpr *call)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(call->funcid));
	FuncExpr *ordered = NULL;

	if (!HeapTupleIsValid(row))
		return NULL;

	/* The server reads the defaults only if an argument is missing. */
	if (list_length(call->args) >= ((Form_pg_proc) GETSTRUCT(row))->pronargs ||
		has_readable_defaults(row))
	{
		ordered = copyObject((FuncExpr *) call);
		ordered->args = expand_function_arguments(ordered->args, false, call->funcresulttype, row);
	}
	ReleaseSysCache(row);
	return ordered;
}

/* The parsed body, if this calls a user's function that is written with RETURN or BEGIN ATOMIC. */
Node *
wrapper_body(CallSearch *search, const Node *node)
{
	Node *body;

	if (!IsA(node, FuncExpr) || ((const FuncExpr *) node)->funcid < FirstNormalObjectId ||
		search->bodies_read == MAX_BODIES)
		return NULL;
	body = stored_tree_of(PROCOID, ((const FuncExpr *) node)->funcid, Anum_pg_proc_prosqlbody);
	if (body != NULL)
		search->bodies_read++;
	return body;
}

/* The call that a body RETURNs, or NULL.  If its type is not the wrapper's, it would be cast. */
FuncExpr *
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
bool
take_own_call(CallSearch *search, const Node *node)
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
	if (take_own_call(&search, expression))
		return true;
	search.wrapper = (FuncExpr *) expression;
	return take_own_call(&search,
						 (Node *) returned_call(wrapper_body(&search, expression), expression));
}

static bool
search_for_call(Node *node, CallSearch *search)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, search_for_call, search, 0);
	if (take_own_call(search, node))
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

/*
 * Looks through relabelling, and from a parameter in a wrapper's body to what the wrapper was
 * passed.  That is outside the wrapper, so *wrapper then becomes NULL.
 */
Node *
resolve_argument(Node *node, const FuncExpr **wrapper)
{
	while (node != NULL)
	{
		if (IsA(node, RelabelType))
			node = (Node *) ((RelabelType *) node)->arg;
		else if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXTERN &&
				 *wrapper != NULL)
		{
			node = call_argument(*wrapper, ((Param *) node)->paramid - 1);
			*wrapper = NULL;
		}
		else
			break;
	}
	return node;
}

/* For a type of fixed length. */
Const *
make_constant(Oid type, Datum value)
{
	return makeConst(type, -1, InvalidOid, get_typlen(type), value, false, get_typbyval(type));
}

/* A dump from the SQL edition has each layout as text with a cast. */
static const Layout *
layout_in_text(const Const *constant)
{
	Layout *layout = palloc0(sizeof(Layout));
	Problem problem;

	if (constant->consttype != TEXTOID ||
		!layout_parse(span_of(TextDatumGetCString(constant->constvalue)), layout, &problem))
		return NULL;
	return layout;
}

/* NULL unless it is a constant.  A form of a function that takes no layout uses the default. */
const Layout *
layout_argument(Node *argument, const FuncExpr *wrapper)
{
	Node *node = resolve_argument(argument, &wrapper);

	if (argument == NULL)
		return layout_default;
	if (node != NULL && is_own_call(node, OWN_ASSUMED))
		node = call_argument((FuncExpr *) node, 0);
	if (node != NULL && IsA(node, CoerceViaIO) && is_constant((Node *) ((CoerceViaIO *) node)->arg))
		return layout_in_text((Const *) ((CoerceViaIO *) node)->arg);
	return is_constant(node) ? DatumGetLayout(((Const *) node)->constvalue) : NULL;
}

/* For an expression that the planner has not simplified: is it get_ts() of a column? */
TimeOfId
stored_time_of_id(Node *expression)
{
	OwnCall get_ts;
	const Layout *layout;
	Node *id;

	if (!own_call_is(expression, OWN_GET_TS, &get_ts) || list_length(get_ts.call->args) != 2)
		return (TimeOfId){0};
	layout = layout_argument(call_argument(get_ts.call, 1), get_ts.wrapper);
	id = resolve_argument(call_argument(get_ts.call, 0), &get_ts.wrapper);
	if (layout == NULL || id == NULL || !IsA(id, Var))
		return (TimeOfId){0};

	return (TimeOfId){.id = (Var *) id,
					  .layout = makeConst(exprType(call_argument(get_ts.call, 1)), -1, InvalidOid,
										  sizeof(Layout), PointerGetDatum(layout), false, false)};
}
