/*
 * leases.c
 *		Lends shards for a span of time to generators outside the database.
 *
 * A holder stamps ids only within its span, so all that matters is that a shard's spans
 * never overlap.  Each begins where the last one ended, or later, and only the latest can
 * grow.  The clock only says when a shard may be taken from a silent holder.  A span also
 * begins past the horizon, and so after the database's own ids and any failover margin.
 */
#include "postgres.h"

#include "base/clock.h"
#include "base/compat.h"
#include "base/sql_values.h"
#include "shards/holdings.h"
#include "shards/leases.h"
#include "horizon/horizon.h"

static void
check_pool(const Claims *claims, const ShardList *pool)
{
	int32 held = shards_first_common(pool, holdings_held(claims));
	int32 of_node = shards_first_common(pool, holdings_of_other_nodes());

	holdings_check_not_foreign(claims);
	if (held != NO_SHARD || claims->state == CLAIMS_NONE)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						held != NO_SHARD ? errmsg("this database holds shard %d of the pool", held)
										 : errmsg("this database has not released the pool"),
						errhint("Set the pool aside first, with CALL snowflake_release(pool).")));
	if (of_node != NO_SHARD)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("shard %d of the pool belongs to a Citus node", of_node),
						errhint("Choose shards above any group number that a node will get.")));
}

/* The leases are in order, and all in the pool. */
static int32
first_never_leased(const ShardList *pool, List *leases)
{
	int passed = 0;

	for (int i = 0; i < pool->count; i++)
		for (int64 shard = pool->ranges[i].first; shard <= pool->ranges[i].last; shard++)
			if (passed == list_length(leases) ||
				((Lease *) list_nth(leases, passed++))->shard != shard)
				return (int32) shard;
	return NO_SHARD;
}

/* A shard with a row comes first, so there are only as many rows as were ever live at once. */
static Lease *
find_free(const ShardList *pool, int64 clock_ms)
{
	List *leases = lease_rows_read(pool, true);
	Lease *best = NULL;
	ListCell *cell;

	foreach (cell, leases)
	{
		Lease *lease = lfirst(cell);

		if (!lease_is_live(lease, clock_ms) && (best == NULL || lease->until_ms < best->until_ms))
			best = lease;
	}
	if (best != NULL)
		return best;

	best = palloc0(sizeof(Lease));
	best->shard = first_never_leased(pool, leases);
	if (best->shard == NO_SHARD)
		ereport(ERROR, (errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
						errmsg("no shard of the pool is free"),
						errhint("Try again when a lease has ended; see snowflake_shards.")));
	return best;
}

Lease *
lease_take(const ShardList *pool, int64 duration_ms)
{
	Claims claims = claims_lock_and_read();
	int64 clock_ms = clock_now_ms();
	int64 fence_ms;
	Lease *lease;

	check_pool(&claims, pool);
	lease = find_free(pool, clock_ms);
	fence_ms = horizon_fence(clock_ms);

	lease->lessee = GetUserId();
	lease->timeline = compat_timeline();
	lease->from_ms = Max(Max(clock_ms, fence_ms + 1), lease->until_ms);
	lease->until_ms = lease->from_ms + duration_ms;
	lease->free_ms = clock_ms + duration_ms;
	lease_row_write(lease);
	return lease;
}

static void
report_lost(int32 shard, int64 from_ms, const char *why)
{
	ereport(ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("there is no lease of shard %d from %s", shard, time_ms_to_cstring(from_ms)),
			 errdetail_internal("%s", why), errhint("Take a new one with snowflake_lease().")));
}

static Lease *
lock_lease(int32 shard, int64 from_ms)
{
	Claims claims = claims_lock_and_read();
	List *leases = lease_rows_read(shards_between(shard, shard), true);

	holdings_check_not_foreign(&claims);
	if (leases == NIL || ((Lease *) linitial(leases))->from_ms != from_ms)
		report_lost(shard, from_ms,
					"The shard has gone to someone else, or was never leased then.");
	return linitial(leases);
}

Lease *
lease_renew(int32 shard, int64 from_ms, int64 duration_ms)
{
	Lease *lease = lock_lease(shard, from_ms);
	int64 clock_ms = clock_now_ms();
	int64 floor_ms = horizon_preview(clock_ms).floor_ms;
	int64 now_ms = Max(clock_ms, floor_ms);

	if (lease->free_ms == LEASE_ENDED)
		report_lost(shard, from_ms, "It was ended.");

	/* The old server may have leased it again, in WAL that we lack. */
	if (lease->timeline != compat_timeline() && !lease_is_live(lease, now_ms))
		report_lost(shard, from_ms, "It ran out within the margin of a failover.");

	lease->timeline = compat_timeline();
	lease->until_ms = Max(lease->until_ms, Max(now_ms, lease->from_ms) + duration_ms);
	lease->free_ms = Max(lease->free_ms, clock_ms + duration_ms);
	lease_row_write(lease);
	return lease;
}

void
lease_end(int32 shard, int64 from_ms, int64 last_used_ms)
{
	Lease *lease = lock_lease(shard, from_ms);

	if (last_used_ms >= lease->until_ms)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("last_used, %s, is not within the lease", time_ms_to_cstring(last_used_ms)),
			 errdetail("Its ids must be stamped before %s.", time_ms_to_cstring(lease->until_ms))));
	if (lease->free_ms == LEASE_ENDED)
		return;

	/* Never empty, or the next lease could have the same start, and pass for this one. */
	lease->until_ms = Max(last_used_ms, lease->from_ms) + 1;
	lease->free_ms = LEASE_ENDED;
	lease_row_write(lease);
}

int64
leases_end_ms(const ShardList *shards)
{
	List *leases = lease_rows_read(shards, false);
	int64 end_ms = 0;
	ListCell *cell;

	foreach (cell, leases)
		end_ms = Max(end_ms, ((Lease *) lfirst(cell))->until_ms - 1);
	return end_ms;
}

void
leases_check_none_live(const ShardList *shards)
{
	List *leases = lease_rows_read(shards, true);
	ListCell *cell;

	foreach (cell, leases)
	{
		const Lease *lease = lfirst(cell);

		if (lease_is_live(lease, clock_now_ms()))
			ereport(ERROR, (errcode(ERRCODE_OBJECT_IN_USE),
							errmsg("shard %d is leased until %s", lease->shard,
								   time_ms_to_cstring(lease->free_ms)),
							errhint("Have its holder end the lease, or let it run out.")));
	}
}

/* So that none can be renewed across the time in which the database held its shard. */
void
leases_forget(const ShardList *shards)
{
	List *leases = lease_rows_read(shards, true);
	ListCell *cell;

	foreach (cell, leases)
		lease_row_delete(lfirst(cell));
	CommandCounterIncrement();
}
