/*
 * citus.c
 *		This database's place in a Citus cluster, and what its nodes ask of each other.
 *
 * Citus exports no function that tells the place, so we read its catalogs.  They are in pg_catalog,
 * where no other role can put a table, and it invalidates them whenever a row changes.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_namespace.h"
#include "commands/sequence.h"
#include "parser/parse_func.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/sql_values.h"
#include "horizon/horizon.h"
#include "shards/citus.h"
#include "shards/invalidation.h"

PG_FUNCTION_INFO_V1(snowflake_advance_here);
PG_FUNCTION_INFO_V1(snowflake_horizon_here);

/* How Citus names the connections that it opens between nodes. */
#define INTERNAL_NAME "citus_internal"

static Oid
catalog_named(const char *name)
{
	return get_relname_relid(name, PG_CATALOG_NAMESPACE);
}

static ShardList *
groups_in(Oid table, Watched slot)
{
	ShardList *groups = shards_none();
	Relation relation;
	SysScanDesc scan;
	HeapTuple row;

	watch_relation(slot, table);
	relation = table_open(table, AccessShareLock);
	scan = systable_beginscan(relation, InvalidOid, false, NULL, 0, NULL);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
	{
		bool isnull;
		Datum group =
			heap_getattr(row, get_attnum(table, "groupid"), RelationGetDescr(relation), &isnull);

		groups = shards_combine(groups, SET_OR,
								shards_between(DatumGetInt32(group), DatumGetInt32(group)));
	}
	systable_endscan(scan);
	table_close(relation, AccessShareLock);
	return groups;
}

static int32
highest_group_in(Oid table, Watched slot)
{
	ShardList *groups = groups_in(table, slot);

	return groups->count == 0 ? CITUS_NO_GROUP : groups->ranges[groups->count - 1].last;
}

/* A node that was removed keeps its number, and only the coordinator's sequence remembers it. */
static int32
last_group_given(void)
{
	Oid sequence = catalog_named("pg_dist_groupid_seq");
	Relation relation;
	SysScanDesc scan;
	HeapTuple row;
	Form_pg_sequence_data state;
	int32 last;

	if (!OidIsValid(sequence))
		return CITUS_COORDINATOR;
	relation = table_open(sequence, AccessShareLock);
	scan = systable_beginscan(relation, InvalidOid, false, NULL, 0, NULL);
	row = systable_getnext(scan);
	state = (Form_pg_sequence_data) GETSTRUCT(row);
	last = (int32) state->last_value - !state->is_called;
	systable_endscan(scan);
	table_close(relation, AccessShareLock);
	return last;
}

static CitusNode
read_node(void)
{
	Oid local_group = catalog_named("pg_dist_local_group");
	CitusNode node = {CITUS_NO_GROUP, false};
	int32 last_listed;

	if (!OidIsValid(local_group))
		return node;
	node.group = highest_group_in(local_group, WATCHED_CITUS_GROUP);
	last_listed = highest_group_in(catalog_named("pg_dist_node"), WATCHED_CITUS_NODES);

	/* A worker without metadata has a coordinator's group.  Only its callers' name tells. */
	if (last_listed == CITUS_NO_GROUP &&
		strncmp(application_name, INTERNAL_NAME, strlen(INTERNAL_NAME)) == 0 &&
		node.group == CITUS_COORDINATOR)
		node.group = CITUS_NO_GROUP;

	node.in_cluster = node.group != CITUS_COORDINATOR || last_listed > CITUS_COORDINATOR;
	return node;
}

CitusNode
citus_node(void)
{
	static CitusNode cached;
	static uint64 cached_version;
	uint64 version = shards_version;

	if (version != cached_version)
	{
		cached = read_node();
		cached_version = version;
	}
	return cached;
}

/* Those that nodes have, or that Citus gave to one that is gone. */
ShardList *
citus_groups(void)
{
	Oid nodes = catalog_named("pg_dist_node");

	if (!OidIsValid(nodes))
		return shards_none();
	return shards_combine(groups_in(nodes, WATCHED_CITUS_NODES), SET_OR,
						  shards_between(CITUS_COORDINATOR, last_group_given()));
}

/* The helpers that connect to other nodes are written in SQL. */
static Oid
helper_named(char *name)
{
	return LookupFuncName(list_make2(makeString("snowflake_internal"), makeString(name)), -1,
						  &(Oid){0}, false);
}

int64
citus_coordinator_horizon_ms(void)
{
	return DatumGetInt64(OidFunctionCall0(helper_named("coordinator_horizon")));
}

void
citus_advance_other_nodes(int64 stamp_ms)
{
	if (citus_node().in_cluster)
		(void) OidFunctionCall1(helper_named("advance_other_nodes"), Int64GetDatum(stamp_ms));
}

Datum
snowflake_advance_here(PG_FUNCTION_ARGS)
{
	int64 stamp_ms = PG_GETARG_INT64(0);

	check_can_write(fcinfo->flinfo->fn_oid);
	horizon_check_right();
	if (stamp_ms > LAYOUT_MAX_TIME_MS)
		ereport(ERROR, (errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
						errmsg("no id is stamped as late as %lld", (long long) stamp_ms)));
	horizon_advance(stamp_ms);
	PG_RETURN_VOID();
}

/* Not the record, which is blank in a database that was just restored. */
Datum
snowflake_horizon_here(PG_FUNCTION_ARGS)
{
	check_can_write(fcinfo->flinfo->fn_oid);
	PG_RETURN_INT64(horizon_preview(clock_now_ms()).limit_ms);
}
