/*
 * catalog.h
 *		Catalog look-ups that take no lock on the object.
 */
#ifndef SNOWFLAKE_CATALOG_H
#define SNOWFLAKE_CATALOG_H

#include "access/attnum.h"
#include "nodes/nodes.h"

extern Node *catalog_node(int cache, Oid object, AttrNumber column);

#endif
