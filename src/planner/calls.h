/*
 * calls.h
 *		Recognising calls of the extension's functions.
 */
#ifndef SNOWFLAKE_CALLS_H
#define SNOWFLAKE_CALLS_H

#include "nodes/primnodes.h"

typedef enum OwnFunction
{
	OWN_NONE, /* someone else's, or of no interest */
	OWN_NEXT_ID,
	OWN_CURRENT_SHARD,
	OWN_MAKE_SHARD,
	OWN_GET_TS,
	OWN_GET_SHARD,
	OWN_SHARD_HASH,
	OWN_TIME_BOUND
} OwnFunction;

/* Both calls have their arguments in order, with the defaults filled in. */
typedef struct OwnCall
{
	const FuncExpr *call;
	const FuncExpr *wrapper; /* the call of the SQL function that it is in, or NULL */
} OwnCall;

extern OwnFunction own_function(Oid function);
extern Oid own_time_bound(Oid schema, const char *name, const Oid *types, int count);

extern bool own_call_is(Node *expression, OwnFunction wanted, OwnCall *found);
extern bool own_call_within(Node *expression, OwnFunction wanted, OwnCall *found);
extern bool own_call_generates(Node *expression, OwnCall *found);

extern Node *call_argument(const FuncExpr *call, int position);

#endif
