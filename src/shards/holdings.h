/*
 * holdings.h
 *		The shards that this connection may generate for.
 */
#ifndef SNOWFLAKE_HOLDINGS_H
#define SNOWFLAKE_HOLDINGS_H

#include "nodes/bitmapset.h"

#include "shards/claims.h"

/* Shards that are held, allowed and in a layout, while the two versions stay as they are. */
typedef struct Permit
{
	uint64 shards_version;
	uint32 settings_version;
	int64 first_shard; /* the range around the one that was asked for */
	int64 last_shard;
	int64 last_mapped; /* up to here, the map has the other ranges too */
	const Bitmapset *map;
} Permit;

extern int32 holdings_own_shard(void); /* NO_SHARD where current_shard() is an error */
extern ShardList *holdings_held(const Claims *claims);
extern void holdings_check_node_has(const ShardList *shards);
extern void holdings_check_claim_for_workers(const ShardList *shards);
extern void holdings_check_not_foreign(const Claims *claims);

extern bool holdings_is_permitted(int32 shard);
extern void holdings_check_permitted(int32 shard);
extern Permit holdings_permit(int32 shard, int32 max_shard);
extern bool holdings_catch_up(uint64 horizon_version);

static inline bool
permit_covers(const Permit *permit, int64 shard)
{
	return likely(shard >= permit->first_shard && shard <= permit->last_shard) ||
		   (shard >= 0 && shard <= permit->last_mapped && bms_is_member((int) shard, permit->map));
}

#endif
