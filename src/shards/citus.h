/*
 * citus.h
 *		This database's place in a Citus cluster.
 */
#ifndef SNOWFLAKE_CITUS_H
#define SNOWFLAKE_CITUS_H

#include "shards/shard_sets.h"

#define CITUS_COORDINATOR 0
#define CITUS_NO_GROUP (-1)

/* Without Citus it has no group, and is in no cluster. */
typedef struct CitusNode
{
	int32 group;	 /* a node and its standbys have one; none if it cannot be sure */
	bool in_cluster; /* there are other nodes, which evaluate the same DEFAULTs */
} CitusNode;

/* What the coordinator remembers of a group number.  A later value overrides an earlier one. */
typedef enum WorkerHistory
{
	WORKER_IS_NEW,
	WORKER_TOOK_OVER,
	WORKER_TOOK_OVER_BEFORE_UPGRADE,
	WORKER_WAS_REMOVED
} WorkerHistory;

extern CitusNode citus_node(void);

/* For the coordinator.  A worker's number is its own for good, even if it is removed. */
extern ShardList *citus_worker_groups(void);
extern WorkerHistory citus_worker_history(int32 group);
extern void citus_record_worker(int32 group, int32 node_id);

extern void citus_check_not_clone(void);
extern void citus_check_not_filling_copy(void);

/* These connect to other nodes. */
extern int64 citus_coordinator_horizon_ms(void);
extern void citus_advance_other_nodes(int64 stamp_ms);

/* A server without Citus counts as a coordinator, which it may become. */
static inline int32
citus_node_shard(void)
{
	int32 group = citus_node().group;

	return Max(group, CITUS_COORDINATOR);
}

#endif
