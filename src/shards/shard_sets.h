/*
 * shard_sets.h
 *		Lists of shards in the current memory context, and as SQL values.
 */
#ifndef SNOWFLAKE_SHARD_SETS_H
#define SNOWFLAKE_SHARD_SETS_H

#include "id/shard_list.h"

extern ShardList *shards_none(void);
extern ShardList *shards_between(int32 first, int32 last);
extern ShardList *shards_combine(const ShardList *a, Combination operation, const ShardList *b);

/* The lowest shard that is in both, or NO_SHARD. */
extern int32 shards_first_common(const ShardList *a, const ShardList *b);

extern ShardList *shards_from_text(Datum value);
extern ShardList *shards_from_array(Datum value);
extern Datum shards_to_array(const ShardList *list);

#endif
