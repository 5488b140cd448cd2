/*
 * store.h
 *		The two durable copies of the horizon: our own record, and the sequence.
 */
#ifndef SNOWFLAKE_STORE_H
#define SNOWFLAKE_STORE_H

#include "access/xlogdefs.h"
#include "utils/relcache.h"

#include "id/spans.h"

/* The row of snowflake_internal.horizon, as it lies on the page.  Blank if all zeros. */
typedef struct HorizonRecord
{
	int64 limit_ms;	  /* the highest so far; after a rewind, the spans have the present one */
	int64 excused_ms; /* the lead that a failover, lagging standbys or a skip explain */
	int64 system_identifier; /* with the timeline, the last history that needs no margin */
	int64 timeline;
	int64 citus_group; /* the worker's number that it has taken over from the coordinator */
	bool in_use;	   /* an id has been generated since the extension was created */
	bool beside_1_0;   /* release 1.0 may have written the sequence alone */
} HorizonRecord;

typedef struct HorizonStore
{
	Relation sequence;
	Relation view;				  /* of the record */
	Relation spans_view;		  /* NULL until the database is updated from release 1.1, */
	Relation packed_sequences[2]; /* as are these */

	/* From store_read(). */
	int64 sequence_ms;
	bool has_record; /* if not, it reads as blank, and cannot be written */
	HorizonRecord record;
	bool has_spans; /* likewise */
	Spans spans;
	PackedSpan packed;
} HorizonStore;

extern bool store_may_advance(Oid role);
extern bool store_is_in_use(void);
extern bool store_open(HorizonStore *store, bool wait);
extern bool store_open_limit(HorizonStore *store, bool wait);
extern void store_read(HorizonStore *store);
extern int64 store_read_sequence(Relation sequence);
extern bool store_sequence_differs(Oid sequence, int64 expected_ms);
extern bool store_holds(const HorizonStore *store, const HorizonRecord *record, const Spans *spans);
extern XLogRecPtr store_write(const HorizonStore *store, const HorizonRecord *record,
							  const Spans *spans);
extern void store_close(const HorizonStore *store);

#endif
