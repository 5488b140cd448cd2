/*
 * time_in_tables.h
 *		How a table, with all those below it, uses and generates the time of an id.
 */
#ifndef SNOWFLAKE_TIME_IN_TABLES_H
#define SNOWFLAKE_TIME_IN_TABLES_H

#include "nodes/pathnodes.h"

#include "planner/own_calls.h"

/* The traits of a table. */
#define TABLE_USES_TIME 0x01 /* in an index, a partition key or a CHECK */
#define TABLE_IS_FOREIGN 0x02
#define TABLE_HAS_CHILDREN 0x04
#define TABLE_HAS_DEFAULT 0x08		 /* partition */
#define TABLE_HAS_INNER_DEFAULT 0x10 /* and is itself a partition */

extern uint32 table_traits(Oid table, bool with_children);
extern TimeOfId exact_time_of_id(Node *expression);
extern bool table_generates_time(Oid table, AttrNumber column);
extern TimeOfId table_generated_time(Oid table, bool with_children, AttrNumber column);
extern void table_depend_on_children(PlannerGlobal *planning, const List *tables);
extern void table_forget(Oid table);

#endif
