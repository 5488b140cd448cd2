/*
 * foreign_polls.h
 *		Refuses to follow a foreign table with settled_id().
 */
#ifndef SNOWFLAKE_FOREIGN_POLLS_H
#define SNOWFLAKE_FOREIGN_POLLS_H

#include "nodes/pathnodes.h"

extern void foreign_polls_check(const RelOptInfo *rel, const RangeTblEntry *entry);

#endif
