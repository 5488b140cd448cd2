/*
 * counted_guards.h
 *		Finding the quals by which a DELETE, UPDATE or MERGE picks its rows.
 */
#ifndef SNOWFLAKE_COUNTED_GUARDS_H
#define SNOWFLAKE_COUNTED_GUARDS_H

#include "planner/hooks.h"

extern void counted_before_table(PlannerInfo *root, RelOptInfo *table);
extern void counted_after_paths(PlannerInfo *root, RelOptInfo *rel);
extern void counted_after_level(PlannerInfo *root);

#endif
