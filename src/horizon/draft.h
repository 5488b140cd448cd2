/*
 * draft.h
 *		The next horizon, as it is worked out under the renewal lock.
 */
#ifndef SNOWFLAKE_DRAFT_H
#define SNOWFLAKE_DRAFT_H

#include "horizon/store.h"
#include "id/draw.h"

typedef struct Draft
{
	Store store; /* open */
	Horizon horizon;
	Record record;		/* its limit_ms is filled in when it is published */
	bool foreign_write; /* the sequence holds someone else's value, which is ignored */
	bool needs_version; /* a new one, even if nothing else changes */
} Draft;

extern void draft_reconcile(Draft *draft);
extern void draft_raise_floor(Draft *draft, int64 floor_ms);
extern void draft_put_in_use(Draft *draft, int64 clock_ms);
extern void draft_publish(Draft *draft);

#endif
