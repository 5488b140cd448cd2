/*
 * gate.h
 *		Does the query that is being planned involve our functions?
 */
#ifndef SNOWFLAKE_GATE_H
#define SNOWFLAKE_GATE_H

#include "lib/ilist.h"
#include "nodes/pathnodes.h"

/* One that does, with all its subqueries.  This lasts as long as the planner's own memory. */
typedef struct OwnQuery
{
	const PlannerGlobal *planning;
	List *rewritten;		/* range table entries whose quals we have seen to */
	List *id_orders;		/* those that time_order.c has had the planner look for */
	List *generating_alike; /* OIDs of the tables whose children it takes to generate as they do */
	dlist_node link;
	MemoryContextCallback on_reset;
} OwnQuery;

extern void gate_examine(PlannerInfo *root, const RelOptInfo *table);
extern OwnQuery *gate_own_query(const PlannerInfo *root);

#endif
