/*
 * hooks.h
 *		Where the planner calls us.
 */
#ifndef SNOWFLAKE_HOOKS_H
#define SNOWFLAKE_HOOKS_H

extern void planner_hooks_init(void);
extern void planner_relation_changed(Oid relation);
extern bool planner_hooks_are_called(void);

#endif
