/*
 * annex.h
 *		What a database's connections share, and the library of 1.0 does not know of.
 */
#ifndef SNOWFLAKE_ANNEX_H
#define SNOWFLAKE_ANNEX_H

#include "access/xlogdefs.h"

#include "base/shared_area.h"
#include "id/counter.h"

/* A limit of the horizon, and where its WAL ends. */
typedef struct Flush
{
	int64 limit_ms;
	XLogRecPtr lsn;
} Flush;

typedef struct Flushes
{
	Flush latest;
	Flush previous; /* serves while the latest is on its way to the standbys */
} Flushes;

typedef struct Annex
{
	/* Published with the horizon of the DatabaseState, under the same locks. */
	uint64 horizon_version; /* falls behind when 1.0 publishes */
	Flushes flushes;
	int64 excused_ms;

	bool beside_1_0; /* it may be in use until the server stops; under the renewal lock */

	Oid payers[COUNTER_FAMILIES]; /* see quota.c; under the registry lock */

	/* These belong to annex.c. */
	Oid database;
	dsa_pointer next;
} Annex;

extern Annex *annex_attach(const SharedArea *area);

#endif
