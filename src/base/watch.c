/*
 * watch.c
 *		Tells a connection that what decides its shards may have changed.
 *
 * Schemas are watched for what has no OID yet: the mark of a restored dump is one,
 * and creating Citus or updating this extension makes one.
 */
#include "postgres.h"

#include "utils/inval.h"
#include "utils/syscache.h"

#include "base/watch.h"

uint64 watch_version = 1;

static Oid watched[WATCHED_COUNT];

static void
on_relation_change(Datum arg, Oid relation)
{
	for (int slot = 0; slot < WATCHED_COUNT; slot++)
		if (relation == watched[slot] || !OidIsValid(relation))
			watch_version++;
}

static void
on_schema_change(Datum arg, int cache, uint32 hash)
{
	watch_version++;
}

void
watch_init(void)
{
	CacheRegisterRelcacheCallback(on_relation_change, (Datum) 0);
	CacheRegisterSyscacheCallback(NAMESPACEOID, on_schema_change, (Datum) 0);
}

void
watch_relation(Watched slot, Oid relation)
{
	watched[slot] = relation;
}
