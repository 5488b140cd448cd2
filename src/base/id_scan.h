/*
 * id_scan.h
 *		Reading a table's greatest or least id without a statement.
 */
#ifndef SNOWFLAKE_ID_SCAN_H
#define SNOWFLAKE_ID_SCAN_H

#include "access/htup.h"
#include "utils/relcache.h"
#include "utils/snapshot.h"

/* A column of any integer type, or of a domain over one. */
typedef struct IdColumn
{
	AttrNumber number;
	Oid type; /* under its domains */
} IdColumn;

/* A search for the greatest or least id from "low" to "high", through one table after another. */
typedef struct IdScan
{
	const char *column; /* or NULL, for any row at all */
	int64 low;
	int64 high;
	int64 fixed_bits; /* only ids that agree with "low" in these count */
	bool wants_least;
	Snapshot snapshot;
	bool found;
	int64 id;
} IdScan;

extern IdColumn id_column(Relation table, const char *name);
extern int64 id_column_value(IdColumn column, Datum value);
extern Relation id_index_open(Relation table, AttrNumber column, bool must_be_unique);
extern void id_scan_note(IdScan *search, int64 id);
extern void id_scan_column(IdScan *search, Relation table, IdColumn column, Relation index);
extern bool id_scan_table(IdScan *search, Relation table);

#endif
