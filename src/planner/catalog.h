/*
 * catalog.h
 *		Reads the expression trees that any role can store in the catalogs.
 */
#ifndef SNOWFLAKE_CATALOG_H
#define SNOWFLAKE_CATALOG_H

#include "access/attnum.h"
#include "nodes/nodes.h"

extern Node *catalog_tree(Datum stored);
extern Node *catalog_node(int cache, Oid object, AttrNumber column);

#endif
