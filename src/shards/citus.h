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
	int32 group;	 /* a node and its standbys have one; unknown without Citus's metadata */
	bool in_cluster; /* there are other nodes, which evaluate the same DEFAULTs */
} CitusNode;

extern CitusNode citus_node(void);
extern ShardList *citus_groups(void);

/* These connect to other nodes. */
extern int64 citus_coordinator_horizon_ms(void);
extern void citus_advance_other_nodes(int64 stamp_ms);

#endif
