/*
 * known.h
 *		The values of a few shapes of expression, found without running them.
 */
#ifndef SNOWFLAKE_KNOWN_H
#define SNOWFLAKE_KNOWN_H

#include "planner/calls.h"
#include "id/layout.h"

/* What the parameters and columns in an expression stand for. */
typedef struct Scope
{
	const FuncExpr *wrapper; /* gives the parameters, if the expression is from its body */
	AttrNumber id_column;	 /* holds the id, if valid; only get_shard() may look at it */
	int64 id;
} Scope;

/* The time of this id.  Both are NULL if the expression is anything else. */
typedef struct TimeColumn
{
	Var *id;
	Const *layout;
} TimeColumn;

/* False, or NULL, stands for unknown. */
extern bool known_integer(Node *expression, Scope scope, int32 *value);
extern const Layout *known_layout(Node *argument, Scope scope);
extern TimeColumn known_time_column(Node *expression);
extern const Layout *known_time_layout(Node *expression, AttrNumber column);

#endif
