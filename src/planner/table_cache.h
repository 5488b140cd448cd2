/*
 * table_cache.h
 *		Remembers 64 bits about each table, and sums them up over all those below one.
 */
#ifndef SNOWFLAKE_TABLE_CACHE_H
#define SNOWFLAKE_TABLE_CACHE_H

#include "catalog/pg_class.h"
#include "nodes/pg_list.h"

typedef uint64 (*TableReader)(const FormData_pg_class *class);

/* The OR and the AND of the tables' bits.  They are equal if all the tables agree. */
typedef struct TableSummary
{
	uint64 in_any;
	uint64 in_all;
} TableSummary;

extern TableSummary table_cache_get(Oid table, bool with_children, TableReader reader);
extern List *table_cache_tree(Oid table, TableReader reader);

#endif
