/*
 * time_quals.h
 *		Conditions on the time of an id, as ranges of id.
 */
#ifndef SNOWFLAKE_TIME_QUALS_H
#define SNOWFLAKE_TIME_QUALS_H

#include "planner/time_range.h"

/* Only the first three are for the caller to fill in. */
typedef struct TimeRewrite
{
	IdTimeSearch search; /* only its relation's columns are rewritten */
	List *indexed;		 /* expressions that need no help, and are left alone */
	bool only_adds;		 /* every condition stays */
	bool prepared;
	uint32 facts;
	bool may_misprune;
	bool found[2]; /* the functions for a chain, and those for a bare comparison */
	RangeOptions options;
} TimeRewrite;

extern List *time_quals_rewrite(TimeRewrite *rewrite, List *quals);

#endif
