/*
 * time_functions.h
 *		The functions that a rewritten condition calls.
 */
#ifndef SNOWFLAKE_TIME_FUNCTIONS_H
#define SNOWFLAKE_TIME_FUNCTIONS_H

#include "planner/time_source.h"

typedef struct TimeFunctions
{
	Oid at_least; /* the operators on bigint */
	Oid at_most;
	Oid lower_bound; /* for a bare comparison */
	Oid upper_bound;
	Oid date_instant;
	Oid timestamp_instant;
	Oid first_match; /* for anything else */
	Oid last_match;
	Oid range_decides;
} TimeFunctions;

extern bool time_functions_find(const IdTime *id_time, bool bare, TimeFunctions *functions);

#endif
