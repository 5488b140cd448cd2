/*
 * time_functions.h
 *		The functions that a rewritten comparison calls.
 */
#ifndef SNOWFLAKE_TIME_FUNCTIONS_H
#define SNOWFLAKE_TIME_FUNCTIONS_H

typedef struct TimeFunctions
{
	Oid get_ts;
	Oid lower_bound;
	Oid upper_bound;
	Oid date_instant;
	Oid timestamp_instant;
	Oid at_least; /* the operators on bigint */
	Oid at_most;
} TimeFunctions;

extern bool time_functions_find(Oid get_ts, Oid layout_type, TimeFunctions *functions);

#endif
