/*
 * stored_expressions.h
 *		What a DEFAULT, a function's body or a partition key computes, found without running it.
 */
#ifndef SNOWFLAKE_STORED_EXPRESSIONS_H
#define SNOWFLAKE_STORED_EXPRESSIONS_H

#include "planner/own_calls.h"

/* What the parameters and columns in an expression stand for. */
typedef struct Bindings
{
	const FuncExpr *wrapper; /* gives the parameters, if the expression is from its body */
	AttrNumber id_column;	 /* holds the id, if valid; only get_shard() may look at it */
	int64 id;
} Bindings;

extern bool is_numeric_cast(const FuncExpr *call);

/* False, or NULL, stands for unknown. */
extern bool integer_value(Node *expression, Bindings bindings, int32 *value);
extern const Layout *time_of_column_layout(Node *expression, AttrNumber column);

#endif
