/*
 * time_quals.h
 *		Comparisons on get_ts(id), as ranges of id.
 */
#ifndef SNOWFLAKE_TIME_QUALS_H
#define SNOWFLAKE_TIME_QUALS_H

#include "nodes/pathnodes.h"

#include "planner/time_functions.h"

typedef struct TimeRewrite
{
	PlannerInfo *root;
	TimeFunctions functions; /* zeros until time_quals_prepare() */
	Index relid;			 /* only this relation's columns are rewritten */
	bool keep_both;			 /* add the range to the comparison, not in its place */
	List *indexed;			 /* calls of get_ts() that need no help, and are left alone */
} TimeRewrite;

extern bool time_quals_prepare(TimeRewrite *rewrite, List *quals);
extern List *time_quals_rewrite(const TimeRewrite *rewrite, List *quals);
extern List *time_qual_rewrite(const TimeRewrite *rewrite, Expr *qual, List *siblings);

#endif
