/*
 * own_calls.h
 *		Recognising calls of the extension's functions, without running anything.
 */
#ifndef SNOWFLAKE_OWN_CALLS_H
#define SNOWFLAKE_OWN_CALLS_H

#include "nodes/primnodes.h"

#include "base/catalog_scan.h"
#include "id/layout.h"

typedef enum OwnFunction
{
	OWN_NONE, /* someone else's, or of no interest */
	OWN_NEXT_ID,
	OWN_CURRENT_SHARD,
	OWN_NODE_SHARD,
	OWN_MAKE_SHARD,
	OWN_GET_TS,
	OWN_GET_SHARD,
	OWN_READS_ID,  /* any other that takes an id and a layout */
	OWN_BUILDS_ID, /* min_id(), max_id() or make_id() */
	OWN_SETTLED_ID,
	OWN_WITH_LAYOUT, /* any other whose layout can be omitted */
	OWN_ASSUMED,	 /* stands for an omitted layout */
	OWN_SHARD_HASH,
	OWN_BOUND, /* one that gives an end of a range of ids */
	OWN_RANGE_DECIDES
} OwnFunction;

/* Both calls have their arguments in order, with the defaults filled in. */
typedef struct OwnCall
{
	const FuncExpr *call;
	const FuncExpr *wrapper; /* the call of the SQL function that it is in, or NULL */
} OwnCall;

typedef struct CallSearch
{
	OwnFunction wanted;
	const FuncExpr *wrapper; /* the one whose body is being searched */
	int bodies_read;
	OwnCall *found;
} CallSearch;

/* An expression that equals get_ts(id, layout).  For any other, id is NULL. */
typedef struct TimeOfId
{
	Var *id;
	Const *layout;
} TimeOfId;

extern Node *stored_tree(Datum stored);
extern Node *stored_tree_in(const CatalogScan *scan, AttrNumber column);
extern Node *stored_tree_of(int cache, Oid object, AttrNumber column);

extern OwnFunction own_function(Oid function);
extern void own_functions_forget(void);
extern Oid type_schema(Oid type);
extern Oid function_named(Oid schema, const char *name, const Oid *types, int count);
extern FuncExpr *with_arguments_in_order(const FuncExpr *call);
extern FuncExpr *returned_call(const Node *body, const Node *wrapper);
extern Node *wrapper_body(CallSearch *search, const Node *node);
extern bool take_own_call(CallSearch *search, const Node *node);
extern bool own_call_is(Node *expression, OwnFunction wanted, OwnCall *found);
extern bool own_call_within(Node *expression, OwnFunction wanted, OwnCall *found);

extern Const *make_constant(Oid type, Datum value);
extern Node *call_argument(const FuncExpr *call, int position);
extern Node *resolve_argument(Node *node, const FuncExpr **wrapper);
extern const Layout *layout_argument(Node *argument, const FuncExpr *wrapper);
extern TimeOfId stored_time_of_id(Node *expression);

static inline bool
is_constant(const Node *node)
{
	return node != NULL && IsA(node, Const) && !((const Const *) node)->constisnull;
}

static inline bool
is_own_call(const Node *node, OwnFunction wanted)
{
	return IsA(node, FuncExpr) && own_function(((const FuncExpr *) node)->funcid) == wanted;
}

#endif
