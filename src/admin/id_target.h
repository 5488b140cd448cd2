/*
 * id_target.h
 *		The column that snowflake_id_at() finds ids for.
 */
#ifndef SNOWFLAKE_ID_TARGET_H
#define SNOWFLAKE_ID_TARGET_H

#include "utils/hsearch.h"

#include "base/id_scan.h"
#include "id/layout.h"

/* One of the tables that hold the rows. */
typedef struct IdTable
{
	Oid table;
	Oid index;
	IdColumn column;
	IdRange span;	 /* it can have no other ids */
	IdRange gap;	 /* it had none of these when the statement first looked */
	uint64 gap_look; /* which look that was */
} IdTable;

/* Good for as long as no definition or setting changes, and the locks of its making are held. */
typedef struct IdTarget
{
	Oid root; /* the table, or for a partition the top of its tree */
	AttrNumber root_column;
	Layout layout;
	int32 shard; /* that of the DEFAULT, or NO_SHARD */
	IdRange
		history; /* where a gap may lie: past counted values, and before ids that are arriving */
	uint64 look;
	const char *column;
	HTAB *tables; /* those that a search has come to */
} IdTarget;

extern IdTarget *id_target_make(Oid table, const char *column);
extern void id_target_check_right(Oid root, AttrNumber column);
extern void id_target_look_again(IdTarget *target, int64 history_end_ms);
extern void id_target_scan(IdTarget *target, IdScan *search);

#endif
