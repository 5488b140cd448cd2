/*
 * table_facts.h
 *		What the time rewrite must know of a table and of all those below it.
 */
#ifndef SNOWFLAKE_TABLE_FACTS_H
#define SNOWFLAKE_TABLE_FACTS_H

#include "nodes/pathnodes.h"

#include "planner/known.h"

/* "The time" is any call that may be get_ts(), or a generated timestamptz column. */
#define TABLE_USES_TIME 0x01	/* in an index, a partition key or a CHECK */
#define TABLE_INDEXES_TIME 0x02 /* in an index's columns */
#define TABLE_IS_FOREIGN 0x04
#define TABLE_HAS_DEFAULT 0x08		 /* partition */
#define TABLE_HAS_INNER_DEFAULT 0x10 /* and is itself a partition */

extern TimeColumn exact_time_column(Node *expression);
extern uint32 table_facts(Oid table, bool with_children);
extern bool table_generates_time(Oid table, AttrNumber column);
extern TimeColumn table_time_column(Oid table, bool with_children, AttrNumber column);
extern void table_depend_on_children(PlannerGlobal *planning, const List *tables);

#endif
