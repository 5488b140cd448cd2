/*
 * shared_settling.h
 *		What a database's writers tell settled_id(), and it them; see generator/README.
 */
#ifndef SNOWFLAKE_SHARED_SETTLING_H
#define SNOWFLAKE_SHARED_SETTLING_H

#include "access/twophase.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/spin.h"

#include "id/layout.h"

#define RECENT_ANSWERS 32
#define OLDER_ANSWERS 32

/* An open transaction that has drawn an id. */
typedef struct Hold
{
	pg_atomic_uint64 from_ms;  /* none of its ids is stamped earlier; 0 if there is no holder */
	pg_atomic_uint64 since_ms; /* the clock at its first draw */
	pg_atomic_uint64 since_us; /* and the monotonic clock */
	pg_atomic_uint64 xid;	   /* a FullTransactionId, once it is prepared */
} Hold;

/* A snapshot's place in the order in which transactions end. */
typedef struct Moment
{
	uint64 xmax; /* a FullTransactionId */
	int running; /* how many transactions below that have not ended */
} Moment;

/* Each transaction with an id stamped up to settled_ms had ended by that moment. */
typedef struct Answer
{
	Moment moment;
	int64 settled_ms;
} Answer;

/* For the layouts with one length of tick.  A rewind may leave any stamp here past the limit. */
typedef struct TickSettling
{
	pg_atomic_uint64 stored_ms;	   /* the latest stamp of a committed or prepared transaction */
	pg_atomic_uint64 closed_ms;	   /* a new hold draws only ids that are stamped later */
	pg_atomic_uint64 closed_at_us; /* the monotonic clock when that last rose */

	slock_t mutex; /* for the answers; no writer takes it */
	uint32 answer_count;
	Answer answers[RECENT_ANSWERS + OLDER_ANSWERS];
} TickSettling;

typedef struct Settling
{
	TickSettling by_tick[LAYOUT_TICK_SCALES];
	bool is_polled;		/* only ever set */
	bool has_recovered; /* the holds of an earlier life are in place; under the registry lock */
	Hold holds[FLEXIBLE_ARRAY_MEMBER]; /* one for each backend, then the prepared ones */
} Settling;

static inline int
settling_hold_count(void)
{
	return MaxBackends + max_prepared_xacts;
}

extern Settling *shared_settling(void);

#endif
