/*
 * citus.h
 *		This database's place in a Citus cluster.
 */
#ifndef SNOWFLAKE_CITUS_H
#define SNOWFLAKE_CITUS_H

#include "pure/layout.h"

#define CITUS_COORDINATOR 0
#define CITUS_NO_GROUP (-1)

/* Without Citus it has no group, and is in no cluster. */
typedef struct CitusNode
{
	int32 group;	  /* a node and its standbys have one; unknown without Citus's metadata */
	bool in_cluster;  /* there are other nodes, which evaluate the same DEFAULTs */
	int32 last_group; /* nodes have or had the groups from 0 to this */
} CitusNode;

extern CitusNode citus_node(void);

/* These connect to other nodes. */
extern int64 citus_coordinator_horizon_ms(void);
extern void citus_advance_workers(int64 id, const Layout *layout);

#endif
