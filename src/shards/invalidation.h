/*
 * invalidation.h
 *		Tells a connection that what decides its shards may have changed.
 */
#ifndef SNOWFLAKE_INVALIDATION_H
#define SNOWFLAKE_INVALIDATION_H

typedef enum Watched
{
	WATCHED_CLAIMS,
	WATCHED_CITUS_GROUP,
	WATCHED_CITUS_NODES,
	WATCHED_COUNT
} Watched;

/*
 * Rises when a watched relation is invalidated, or any schema changes.  A cache notes it
 * before it reads anything, and is good while it stays.  It is never 0.
 */
extern uint64 shards_version;

extern void shards_relation_changed(Oid relation);
extern void shards_schema_changed(void);
extern void watch_relation(Watched slot, Oid relation);

#endif
