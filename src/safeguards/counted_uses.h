/*
 * counted_uses.h
 *		Guarding the times of ids that a query works out anywhere but in its quals.
 */
#ifndef SNOWFLAKE_COUNTED_USES_H
#define SNOWFLAKE_COUNTED_USES_H

#include "nodes/pathnodes.h"

extern List *counted_guard_uses(PlannerInfo *root, List *quals, List *all_quals);
extern List *counted_guard_assignments(PlannerInfo *root, List *assignments, List *quals);
extern void counted_guard_in_place(PlannerInfo *root, List *all_quals);

#endif
