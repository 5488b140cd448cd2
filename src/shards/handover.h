/*
 * handover.h
 *		Claiming and releasing shards.
 */
#ifndef SNOWFLAKE_HANDOVER_H
#define SNOWFLAKE_HANDOVER_H

#include "shards/shard_sets.h"

#define NO_HANDOVER PG_INT64_MIN

extern void handover_claim(const ShardList *shards, int64 after_ms, bool force);

/* The caller commits between these two. */
extern void handover_release(const ShardList *shards);
extern int64 handover_time_ms(const ShardList *shards);

#endif
