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
	void (*after_level)(PlannerInfo *root);
} PlannerGuards;

extern void planner_hooks_init(const PlannerGuards *given);
extern void planner_relation_changed(Oid relation);
extern bool planner_hooks_are_called(void);
extern const RestrictInfo *least_trusted(List *restrictions);

/* Is it a DELETE, an UPDATE or a MERGE? */
static inline bool
changes_rows(const Query *query)
{
	return query->resultRelation != 0 && query->commandType != CMD_INSERT;
}

#endif
