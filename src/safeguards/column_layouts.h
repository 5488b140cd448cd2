/*
 * column_layouts.h
 *		The layout of the ids in a column.
 */
#ifndef SNOWFLAKE_COLUMN_LAYOUTS_H
#define SNOWFLAKE_COLUMN_LAYOUTS_H

#include "access/htup.h"
#include "nodes/nodes.h"

#include "id/layout.h"

/* Rises whenever a relation, function or type changes.  What was read before may then be stale. */
extern uint64 definitions_version;

/* NULL stands for none, or unknown.  The result is in the caller's memory. */
extern const Layout *layout_in_source(HeapTuple function);
extern const Layout *generated_layout(Node *expression);
extern const Layout *column_layout(Oid relation, AttrNumber column);

extern void column_to_generator(Oid *relation, AttrNumber *number);

#endif
