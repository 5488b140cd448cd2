/*
 * id_tree.h
 *		Taking a search for an id through a table's partitions and children.
 */
#ifndef SNOWFLAKE_ID_TREE_H
#define SNOWFLAKE_ID_TREE_H

#include "base/id_scan.h"

/* Reads one table that is not partitioned, and none below it. */
typedef void (*IdVisitor)(IdScan *search, Relation table, void *argument);

extern void id_tree_scan(IdScan *search, Oid table, IdVisitor visit, void *argument);

#endif
