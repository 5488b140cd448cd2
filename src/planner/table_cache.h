/*
 * table_cache.h
 *		Remembers a word about each table, and sums it up over all those below one.
 */
#ifndef SNOWFLAKE_TABLE_CACHE_H
#define SNOWFLAKE_TABLE_CACHE_H

#include "catalog/pg_class.h"

typedef uint64 (*TableReader)(const FormData_pg_class *class);

/* The bits of the words.  If the two are equal, so are all the words. */
typedef struct TableSummary
{
	uint64 in_any;
	uint64 in_all;
} TableSummary;

extern TableSummary table_cache_get(Oid table, bool with_children, TableReader reader);

#endif
