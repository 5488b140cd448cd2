/*
 * invalidation.c
 *		Tells a connection that what decides its shards may have changed.
 *
 * Schemas are watched for what has no OID yet: the mark of a restored dump is one,
 * and creating Citus or updating this extension makes one.
 */
#include "postgres.h"

#include "shards/invalidation.h"

uint64 shards_version = 1;

static Oid watched[WATCHED_COUNT];

void
shards_relation_changed(Oid relation)
{
	for (int slot = 0; slot < WATCHED_COUNT; slot++)
		if (relation == watched[slot] || !OidIsValid(relation))
			shards_version++;
}

void
shards_schema_changed(void)
{
	shards_version++;
}

void
watch_relation(Watched slot, Oid relation)
{
	watched[slot] = relation;
}
