/*
 * pruning.h
 *		Leaving out the partitions of other shards and other times.
 */
#ifndef SNOWFLAKE_PRUNING_H
#define SNOWFLAKE_PRUNING_H

#include "planner/time_of_id.h"

extern void prune_by_shard(PlannerInfo *root, const RelOptInfo *parent, RelOptInfo *child);
extern void pruning_withhold_bounds(QueryNotes *notes, RelOptInfo *parent);
extern void pruning_restore_bounds(const QueryNotes *notes, RelOptInfo *parent);

#endif
