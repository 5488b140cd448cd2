/*
 * time_rewrite.h
 *		Lets conditions on the time of an id use the index and partitions on id.
 */
#ifndef SNOWFLAKE_TIME_REWRITE_H
#define SNOWFLAKE_TIME_REWRITE_H

#include "nodes/pathnodes.h"

extern void time_rewrite_table(PlannerInfo *root, const RelOptInfo *rel);
extern void time_rewrite_union(PlannerInfo *root, RelOptInfo *parent);

#endif
