/*
 * id_target.h
 *		The column that snowflake_id_at() finds ids for.
 */
#ifndef SNOWFLAKE_ID_TARGET_H
#define SNOWFLAKE_ID_TARGET_H

#include "base/id_scan.h"
#include "id/layout.h"

/* One of the tables that hold the rows. */
typedef struct IdTable
{
	Oid table;
	Oid index;
	IdColumn column;
	IdRange span; /* it can have no other ids */
} IdTable;

/* Good for as long as no definition or setting changes, and the locks of its making are held. */
typedef struct IdTarget
{
	Oid root; /* the table, or for a partition the top of its tree */
	AttrNumber root_column;
	Layout layout;
	int32 shard; /* that of the DEFAULT, or NO_SHARD */
	int table_count;
	IdTable tables[FLEXIBLE_ARRAY_MEMBER];
} IdTarget;

extern IdTarget *id_target_make(Oid table, const char *column);
extern void id_target_check_right(Oid root, AttrNumber column);
extern void id_target_scan(const IdTarget *target, IdScan *search);

#endif
