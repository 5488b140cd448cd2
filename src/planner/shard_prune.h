/*
 * shard_prune.h
 *		Lets a condition on get_shard(id) leave out the partitions of other shards.
 */
#ifndef SNOWFLAKE_SHARD_PRUNE_H
#define SNOWFLAKE_SHARD_PRUNE_H

#include "nodes/pathnodes.h"

extern void shard_prune(PlannerInfo *root, const RelOptInfo *parent, RelOptInfo *child);

#endif
