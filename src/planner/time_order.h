/*
 * time_order.h
 *		Lets ORDER BY get_ts(id), min() and max() use the order of id.
 */
#ifndef SNOWFLAKE_TIME_ORDER_H
#define SNOWFLAKE_TIME_ORDER_H

#include "nodes/pathnodes.h"

extern void time_order_for_children(PlannerInfo *root, const RelOptInfo *parent);
extern void time_order_for_table(PlannerInfo *root, RelOptInfo *rel);
extern void time_order_for_join(PlannerInfo *root, RelOptInfo *join);
extern void time_order_finish(PlannerInfo *root, const RelOptInfo *input, RelOptInfo *ordered);

#endif
