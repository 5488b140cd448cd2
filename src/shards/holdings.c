/*
 * holdings.c
 *		Decides which shards this connection may generate for, and says why not.
 *
 * The database holds what it has claimed.  Until a first claim it also holds the rest, less what
 * it has released.  snowflake.allowed_shards applies on top.  A connection keeps the result until
 * an invalidation or a setting outdates it.
 *
 * Citus evaluates one DEFAULT on several nodes.  So a worker's group number is its shard for good,
 * the other shards are the coordinator's, and no claim or setting adds to a node's share.  Before
 * its first id, a worker takes its shard over from the coordinator, whose claims must cover it.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "base/clock.h"
#include "base/errors.h"
#include "base/own_relations.h"
#include "base/settings.h"
#include "horizon/horizon.h"
#include "shards/citus.h"
#include "shards/holdings.h"
#include "shards/invalidation.h"

PG_FUNCTION_INFO_V1(snowflake_current_shard);
PG_FUNCTION_INFO_V1(snowflake_citus_shard);
PG_FUNCTION_INFO_V1(snowflake_hand_to_worker);
PG_FUNCTION_INFO_V1(snowflake_worker_obstacle);
PG_FUNCTION_INFO_V1(snowflake_list_has_shard);

/* The map takes 8 kB.  Calls that hop between ranges past it miss the shortcut. */
#define LAST_MAPPED_SHARD 65535

typedef struct Holdings
{
	uint64 shards_version; /* 0 while it is being built */
	uint32 settings_version;
	Claims claims;
	const ShardList *permitted;
	Bitmapset *map; /* NULL if one range says it all */
} Holdings;

int32
holdings_own_shard(void)
{
	if (settings.shard != NO_SHARD || citus_node().group == CITUS_NO_GROUP)
		return settings.shard;
	return citus_node().group;
}

__attribute__((noreturn)) static void
report_no_group(void)
{
	ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("this Citus node does not know its group number"),
					errdetail("It lacks its metadata, or was removed from its cluster."),
					errhint("On the coordinator, run start_metadata_sync_to_all_nodes() or "
							"citus_add_node(). After pg_upgrade, run citus_finish_pg_upgrade(). "
							"To use a removed node alone, DROP EXTENSION citus there.")));
}

static int32
checked_own_shard(void)
{
	int32 shard = holdings_own_shard();

	settings_check_shard();
	if (shard != NO_SHARD)
		return shard;
	if (citus_node().in_cluster)
		report_no_group();
	ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("snowflake.shard is not set"),
					errhint("Give each server its own, in postgresql.conf or with "
							"ALTER DATABASE ... SET snowflake.shard.")));
}

static ShardList *
shards_of_other_nodes(void)
{
	CitusNode node = citus_node();
	ShardList *all = shards_between(0, PG_INT32_MAX);

	if (node.group == CITUS_NO_GROUP)
		return node.in_cluster ? all : shards_none();
	if (node.group == CITUS_COORDINATOR)
		return citus_worker_groups();
	return shards_combine(all, SET_MINUS, shards_between(node.group, node.group));
}

static void
check_not_of_other_nodes(const ShardList *shards)
{
	int32 shard = shards_first_common(shards, shards_of_other_nodes());

	if (shard == NO_SHARD)
		return;
	if (citus_node().group == CITUS_NO_GROUP)
		report_no_group();
	ereport(ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("shard %d does not belong to this Citus node", shard),
			 errdetail("A worker has its group number alone, and the coordinator has the other "
					   "shards. This node's group is %d.",
					   citus_node().group),
			 errhint("Use next_id(%s.current_shard()), with snowflake.shard unset. For a constant "
					 "shard or a pool, choose numbers that no worker will get.",
					 own_schema_name())));
}

static ShardList *
held_by_claims(const Claims *claims)
{
	ShardList *rest = claims->keeps_rest ? shards_between(0, PG_INT32_MAX) : shards_none();

	return shards_combine(claims->claimed, SET_OR,
						  shards_combine(rest, SET_MINUS, claims->released));
}

ShardList *
holdings_held(const Claims *claims)
{
	return shards_combine(held_by_claims(claims), SET_MINUS, shards_of_other_nodes());
}

static Bitmapset *
make_map(const ShardList *list)
{
	Bitmapset *map = NULL;

	/* From the top, so that it is allocated once. */
	for (int i = list->count - 1; i >= 0 && list->count > 1; i--)
		map =
			bms_add_range(map, list->ranges[i].first, Min(list->ranges[i].last, LAST_MAPPED_SHARD));
	return map;
}

static const Holdings *
current_holdings(void)
{
	static Holdings cached;
	static MemoryContext memory;
	Holdings fresh = {.shards_version = shards_version, .settings_version = settings.version};
	MemoryContext previous;

	if (cached.shards_version == shards_version && cached.settings_version == settings.version)
		return &cached;

	if (memory == NULL)
		memory = AllocSetContextCreate(TopMemoryContext, "snowflake shards", ALLOCSET_SMALL_SIZES);
	cached.shards_version = 0;
	MemoryContextReset(memory);
	previous = MemoryContextSwitchTo(memory);
	fresh.claims = claims_read();
	fresh.permitted =
		shards_combine(holdings_held(&fresh.claims), SET_AND, settings.allowed_shards);
	fresh.map = make_map(fresh.permitted);
	MemoryContextSwitchTo(previous);
	cached = fresh;
	return &cached;
}

bool
holdings_is_permitted(int32 shard)
{
	return shard_list_find(current_holdings()->permitted, shard) != NULL;
}

void
holdings_check_not_foreign(const Claims *claims)
{
	if (claims->state == CLAIMS_FOREIGN)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("this database is a copy, and holds no shard"),
				 errdetail("The database that it was copied from may still be generating ids."),
				 errhint("To replace that database, run %s.snowflake_claim(shards, after => a time "
						 "past its last id and lease). For shards that no other database uses, "
						 "pass force => true instead.",
						 own_schema_name())));
}

__attribute__((noreturn)) static void
report_not_permitted(int32 shard, const Claims *claims)
{
	if (shard_list_find(settings.allowed_shards, shard) == NULL)
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("generating ids for shard %d is not allowed here", shard),
						errdetail("snowflake.allowed_shards is \"%s\".",
								  abbreviate(settings.allowed_shards_text))));
	check_not_of_other_nodes(shards_between(shard, shard));
	holdings_check_not_foreign(claims);
	if (shard_list_find(claims->released, shard) != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("this database has released shard %d", shard),
				 errhint("To take it back, CALL %s.snowflake_hand_over('%d') where it is now, and "
						 "here run %s.snowflake_claim('%d', after => that handover).",
						 own_schema_name(), shard, own_schema_name(), shard)));
	ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
					errmsg("this database has not claimed shard %d", shard),
					errhint("If no other database holds it, run %s.snowflake_claim('%d').",
							own_schema_name(), shard)));
}

/* Until Citus gave a worker its number, the coordinator could generate for that shard. */
static void
take_over_from_coordinator(void)
{
	static int32 done_for_group = CITUS_NO_GROUP;
	int32 group = citus_node().group;

	if (group == CITUS_NO_GROUP || group == done_for_group)
		return;
	citus_check_not_clone();
	if (!horizon_has_joined(group))
	{
		/* It has been a worker, so it is no coordinator, whatever its catalogs say. */
		if (group == CITUS_COORDINATOR)
			report_no_group();
		horizon_join(group, citus_coordinator_horizon_ms());
	}
	done_for_group = group;
}

/*
 * Why the worker with this number gets no shard, or NULL.  A worker that has its shard never asks
 * again.  So one that does after pg_upgrade is another, even with the same node id: Citus then
 * gives out the group numbers and node ids of removed workers once more.
 */
static const char *
worker_obstacle(int32 group, bool is_asking)
{
	WorkerHistory history = citus_worker_history(group);
	Claims claims = claims_read();

	if (history == WORKER_WAS_REMOVED || (history == WORKER_TOOK_OVER_BEFORE_UPGRADE && is_asking))
		return "belongs to a node that was removed";
	if ((history == WORKER_IS_NEW || is_asking) &&
		shard_list_find(held_by_claims(&claims), group) == NULL)
		return "is not held by the coordinator";
	return NULL;
}

Datum
snowflake_worker_obstacle(PG_FUNCTION_ARGS)
{
	const char *obstacle = citus_node().group == CITUS_COORDINATOR
							   ? worker_obstacle(PG_GETARG_INT32(0), PG_GETARG_BOOL(1))
							   : NULL;

	if (obstacle == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(cstring_to_text(obstacle));
}

Datum
snowflake_list_has_shard(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(shard_list_find(shards_from_text(PG_GETARG_DATUM(0)), PG_GETARG_INT32(1)) !=
				   NULL);
}

/*
 * The coordinator's side of taking over: afterwards, its horizon is past all its ids of the shard.
 * So are its leases, since no shard is held until they have ended.  Any role may call this, for it
 * gives up only a shard that pg_dist_node has already taken away.
 */
Datum
snowflake_hand_to_worker(PG_FUNCTION_ARGS)
{
	int32 group = PG_GETARG_INT32(0);
	const char *obstacle;

	check_can_write(fcinfo->flinfo->fn_oid);
	if (citus_node().group != CITUS_COORDINATOR || group <= CITUS_COORDINATOR)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("only a Citus coordinator hands out shards, and only to workers")));
	obstacle = worker_obstacle(group, true);
	if (obstacle != NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("shard %d %s", group, obstacle)));
	citus_record_worker(group, PG_GETARG_INT32(1));
	(void) horizon_fence(clock_now_ms());
	PG_RETURN_VOID();
}

/* Before a node releases or leases shards, and so answers for all their ids. */
void
holdings_check_node_has(const ShardList *shards)
{
	check_not_of_other_nodes(shards);
	take_over_from_coordinator();
}

/* A coordinator claims for its workers too, but never gets their shards by that. */
void
holdings_check_claim_for_workers(const ShardList *shards)
{
	Claims claims = claims_read();
	ShardList *workers = citus_worker_groups();
	ShardList *covered = shards_combine(workers, SET_AND, held_by_claims(&claims));
	int32 shard = shards_first_common(shards, workers);

	if (shard == NO_SHARD)
		return;
	if (shards_combine(shards, SET_MINUS, covered)->count == 0)
		check_not_of_other_nodes(shards);
	ereport(NOTICE, (errmsg("shard %d is claimed for a Citus worker, and not for this node", shard),
					 errdetail("So is any other that is, or was, a worker's group number.")));
}

void
holdings_check_permitted(int32 shard)
{
	if (!holdings_is_permitted(shard))
		report_not_permitted(shard, &current_holdings()->claims);
}

/* An error unless the shard is permitted.  Read the horizon after this: a claim may raise it. */
Permit
holdings_permit(int32 shard, int32 max_shard)
{
	const Holdings *holdings = current_holdings();
	const ShardRange *range = shard_list_find(holdings->permitted, shard);

	if (range == NULL)
	{
		/* It may have been claimed since our transaction began. */
		AcceptInvalidationMessages();
		holdings = current_holdings();
		range = shard_list_find(holdings->permitted, shard);
	}
	if (range == NULL)
		report_not_permitted(shard, &holdings->claims);
	citus_check_not_filling_copy();
	take_over_from_coordinator();
	return (Permit){holdings->shards_version,	 holdings->settings_version,		range->first,
					Min(range->last, max_shard), Min(LAST_MAPPED_SHARD, max_shard), holdings->map};
}

/*
 * A running statement hears of no commit unless it asks.  It must ask once for each horizon
 * that it sees, and if this returns true, get a new permit.  An id is then stamped within a
 * limit that was published before any release that we have not heard of.
 */
bool
holdings_catch_up(uint64 horizon_version)
{
	static uint64 asked_for_version;

	if (horizon_version == asked_for_version)
		return false;
	AcceptInvalidationMessages();
	asked_for_version = horizon_version;
	return true;
}

/* What current_shard() last returned.  A DEFAULT calls it for every row. */
static struct
{
	uint64 shards_version;
	uint32 settings_version;
	int32 shard;
} current;

static pg_noinline Datum
look_up_current_shard(void)
{
	uint64 version = shards_version;

	current.shard = checked_own_shard();
	current.shards_version = version;
	current.settings_version = settings.version;
	return Int32GetDatum(current.shard);
}

Datum
snowflake_current_shard(PG_FUNCTION_ARGS)
{
	if (unlikely(current.shards_version != shards_version) ||
		unlikely(current.settings_version != settings.version))
		return look_up_current_shard();
	PG_RETURN_INT32(current.shard);
}

/* Until a single node is given workers, a setting means there what it does anywhere. */
Datum
snowflake_citus_shard(PG_FUNCTION_ARGS)
{
	int32 shard = holdings_own_shard();

	if (shard == NO_SHARD || (!citus_node().in_cluster && settings.shard != NO_SHARD))
		PG_RETURN_NULL();
	PG_RETURN_INT32(shard);
}
