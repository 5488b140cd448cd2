/*
 * ranges.h
 *		Turning the conditions on the time of an id, in a list of quals, into ranges of the id.
 */
#ifndef SNOWFLAKE_RANGES_H
#define SNOWFLAKE_RANGES_H

#include "planner/time_of_id.h"

extern List *ranges_rewrite(TimeSearch *search, List *quals);
extern List *ranges_implied_by(TimeSearch *search, List *quals);

#endif
