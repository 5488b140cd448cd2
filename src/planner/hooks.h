/*
 * hooks.h
 *		Where the planner calls us.
 */
#ifndef SNOWFLAKE_HOOKS_H
#define SNOWFLAKE_HOOKS_H

#include "nodes/pathnodes.h"

/* Calls to the layer above, for every query.  The first sees the quals before they get ranges. */
typedef struct PlannerGuards
{
	void (*before_table)(PlannerInfo *root, RelOptInfo *table);
	void (*after_paths)(PlannerInfo *root, RelOptInfo *rel);
} PlannerGuards;

extern void planner_hooks_init(const PlannerGuards *given);
extern void planner_relation_changed(Oid relation);
extern bool planner_hooks_are_called(void);
extern const RestrictInfo *least_trusted(List *restrictions);

#endif
