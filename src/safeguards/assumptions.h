/*
 * assumptions.h
 *		The calls in a statement that omit their layout, and the columns that they meet.
 */
#ifndef SNOWFLAKE_ASSUMPTIONS_H
#define SNOWFLAKE_ASSUMPTIONS_H

#include "nodes/parsenodes.h"

#include "base/shared_layouts.h"

/* A call whose omitted layout could be the wrong one.  If there is none, "function" is invalid. */
typedef struct Doubt
{
	Oid function;
	Layout assumed;
	Layout rival;
	Oid table; /* the column that has the rival, if the call meets one */
	AttrNumber column;
	bool is_either; /* both layouts are in use, and no column tells */
} Doubt;

extern const Layout *assumed_layout(const FuncExpr *call);
extern bool has_rival(const LayoutsInUse *in_use);

extern Doubt doubt_in_command(const FuncExpr *call, List *tables, const LayoutsInUse *in_use);
extern Doubt doubt_in_query(Query *query, List *outer_queries, const LayoutsInUse *in_use,
							List **confirmed);

#endif
