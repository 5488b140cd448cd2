/*
 * time_estimate.h
 *		Keeps a condition and its range of ids from being counted twice.
 */
#ifndef SNOWFLAKE_TIME_ESTIMATE_H
#define SNOWFLAKE_TIME_ESTIMATE_H

#include "nodes/pathnodes.h"

extern List *time_estimate_indexed(const RelOptInfo *rel);
extern void time_estimate_correct(PlannerInfo *root, RelOptInfo *rel);

#endif
