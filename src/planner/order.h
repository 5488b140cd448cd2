/*
 * order.h
 *		Letting ORDER BY get_ts(id), min() and max() use the order of the id.
 */
#ifndef SNOWFLAKE_ORDER_H
#define SNOWFLAKE_ORDER_H

#include "planner/time_of_id.h"

extern List *order_keys(const PlannerInfo *root);
extern void order_rewrite(TimeSearch *search);
extern void order_add_index_paths(TimeSearch *search, RelOptInfo *rel);

#endif
