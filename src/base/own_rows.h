/*
 * own_rows.h
 *		Writes the rows of our materialized views, unseen by change streams.
 */
#ifndef SNOWFLAKE_OWN_ROWS_H
#define SNOWFLAKE_OWN_ROWS_H

#include "access/generic_xlog.h"
#include "storage/itemptr.h"
#include "utils/relcache.h"

/* These obey the transaction.  "places" is a list of ItemPointer. */
extern void own_row_insert(Relation view, HeapTuple row);
extern void own_rows_delete(Relation view, List *places);

/* For a change in place, which does not.  The caller has locked the buffer exclusively. */
extern Page own_page_to_write(GenericXLogState *wal, Buffer buffer);

#endif
