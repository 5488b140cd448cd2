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
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "commands/sequence.h"
#include "parser/parse_func.h"
#include "tcop/tcopprot.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/own_relations.h"
#include "base/own_rows.h"
#include "base/sql_values.h"
#include "horizon/horizon.h"
#include "shards/citus.h"
#include "shards/invalidation.h"

PG_FUNCTION_INFO_V1(snowflake_node_shard);
PG_FUNCTION_INFO_V1(snowflake_last_worker_number);
PG_FUNCTION_INFO_V1(snowflake_worker_took_over);
PG_FUNCTION_INFO_V1(snowflake_advance_here);
PG_FUNCTION_INFO_V1(snowflake_horizon_here);

/* How Citus has a worker alter its part of a table.  The id of that part comes next. */
#define ALTER_PART "SELECT worker_apply_shard_ddl_command ("

/* A node id in snowflake_internal.workers.  Citus counts from 1. */
#define MADE_ON_WORKER 0

/* A row of snowflake_internal.workers. */
typedef struct WorkerRow
{
	int32 group;
	int32 node_id;
	int64 system_identifier; /* the coordinator's, when it handed the shard over; 0 if it did not */
} WorkerRow;

static Oid
catalog_named(const char *name)
{
	return get_relname_relid(name, PG_CATALOG_NAMESPACE);
}

/* The values in an integer column, of the rows that match the key if there is one. */
static ShardList *
numbers_in(Oid table, const char *column, ScanKey key)
{
	ShardList *numbers = shards_none();
	Relation relation = table_open(table, AccessShareLock);
	SysScanDesc scan = systable_beginscan(relation, InvalidOid, false, NULL, key != NULL, key);
	HeapTuple row;

	while (HeapTupleIsValid(row = systable_getnext(scan)))
	{
		bool isnull;
		int32 number = DatumGetInt32(
			heap_getattr(row, get_attnum(table, column), RelationGetDescr(relation), &isnull));

		numbers = shards_combine(numbers, SET_OR, shards_between(number, number));
	}
	systable_endscan(scan);
	table_close(relation, AccessShareLock);
	return numbers;
}

static ShardList *
nodes_in_group(int32 group)
{
	Oid table = catalog_named("pg_dist_node");
	ScanKeyData key;

	ScanKeyInit(&key, get_attnum(table, "groupid"), BTEqualStrategyNumber, F_INT4EQ,
				Int32GetDatum(group));
	return numbers_in(table, "nodeid", &key);
}

static int32
highest_of(const ShardList *numbers)
{
	return numbers->count == 0 ? CITUS_NO_GROUP : numbers->ranges[numbers->count - 1].last;
}

/* CITUS_NO_GROUP if the table is empty. */
static int32
highest_in(Oid table, const char *column)
{
	return highest_of(numbers_in(table, column, NULL));
}

/* No node that was added from here has a higher id.  A crash may raise this. */
static int64
last_node_id_drawn(void)
{
	Relation sequence = table_open(catalog_named("pg_dist_node_nodeid_seq"), AccessShareLock);
	SysScanDesc scan = systable_beginscan(sequence, InvalidOid, false, NULL, 0, NULL);
	HeapTuple row = systable_getnext(scan);
	Form_pg_sequence_data state = (Form_pg_sequence_data) GETSTRUCT(row);
	int64 last = state->last_value - !state->is_called;

	systable_endscan(scan);
	table_close(sequence, AccessShareLock);
	return last;
}

/* A column of the record.  A database that is still at release 1.1 has none. */
static ShardList *
recorded(const char *column)
{
	if (!OidIsValid(get_relname_relid("workers", get_namespace_oid("snowflake_internal", true))))
		return shards_none();
	return numbers_in(own_view("workers"), column, NULL);
}

/*
 * A worker has the coordinator's group until it gets its metadata, and again once it is removed.
 * The first lists no node, yet another one calls it.  The second lists nodes that it did not add.
 * pg_upgrade hides that, so the record says too whether it was made on a worker.
 */
static bool
is_stray_worker(Oid nodes)
{
	int32 last_listed = highest_in(nodes, "nodeid");

	if (last_listed == CITUS_NO_GROUP)
		return strncmp(application_name, "citus_", strlen("citus_")) == 0 &&
			   strstr(application_name, " gpid=") != NULL;
	return last_listed > last_node_id_drawn() ||
		   shard_list_find(recorded("nodeid"), MADE_ON_WORKER) != NULL;
}

static pg_noinline CitusNode
read_node(void)
{
	Oid local_group = catalog_named("pg_dist_local_group");
	Oid nodes = catalog_named("pg_dist_node");
	int32 group;

	if (!OidIsValid(local_group))
		return (CitusNode){CITUS_NO_GROUP, false};
	watch_relation(WATCHED_CITUS_GROUP, local_group);
	watch_relation(WATCHED_CITUS_NODES, nodes);

	group = highest_in(local_group, "groupid");
	if (group != CITUS_COORDINATOR)
		return (CitusNode){group, true};
	if (is_stray_worker(nodes))
		return (CitusNode){CITUS_NO_GROUP, true};
	return (CitusNode){group, highest_in(nodes, "groupid") > CITUS_COORDINATOR};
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

Datum
snowflake_node_shard(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT32(citus_node_shard());
}

/* The record needs no watching: it matters only once the list of nodes has changed. */
ShardList *
citus_worker_groups(void)
{
	ShardList *groups = numbers_in(catalog_named("pg_dist_node"), "groupid", NULL);

	groups = shards_combine(groups, SET_OR, recorded("groupid"));
	return shards_combine(groups, SET_AND, shards_between(CITUS_COORDINATOR + 1, PG_INT32_MAX));
}

Datum
snowflake_last_worker_number(PG_FUNCTION_ARGS)
{
	int32 last = citus_node().group == CITUS_COORDINATOR ? highest_of(citus_worker_groups()) : 0;

	PG_RETURN_INT32(Max(last, 0));
}

WorkerHistory
citus_worker_history(int32 group)
{
	ShardList *listed = nodes_in_group(group);
	Relation record = own_view_open("workers", AccessShareLock);
	SysScanDesc scan = systable_beginscan(record, InvalidOid, false, NULL, 0, NULL);
	WorkerHistory history = WORKER_IS_NEW;
	HeapTuple tuple;

	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		const WorkerRow *row = (const WorkerRow *) GETSTRUCT(tuple);

		if (row->group != group)
			continue;
		if (shard_list_find(listed, row->node_id) == NULL)
			history = WORKER_WAS_REMOVED;
		else if (row->system_identifier == (int64) GetSystemIdentifier())
			history = Max(history, WORKER_TOOK_OVER);
		else if (row->system_identifier != 0)
			history = Max(history, WORKER_TOOK_OVER_BEFORE_UPGRADE);
	}
	systable_endscan(scan);
	table_close(record, AccessShareLock);
	return history;
}

Datum
snowflake_worker_took_over(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(citus_node().group == CITUS_COORDINATOR &&
				   citus_worker_history(PG_GETARG_INT32(0)) != WORKER_IS_NEW);
}

/* An error unless that node is listed in the group. */
void
citus_record_worker(int32 group, int32 node_id)
{
	Relation record = own_view_open("workers", RowExclusiveLock);
	Datum values[] = {Int32GetDatum(group), Int32GetDatum(node_id),
					  Int64GetDatum((int64) GetSystemIdentifier())};
	bool nulls[lengthof(values)] = {false};

	if (shard_list_find(nodes_in_group(group), node_id) == NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("the coordinator has no node %d in group %d", node_id, group)));
	if (citus_worker_history(group) != WORKER_TOOK_OVER)
	{
		own_row_insert(record, heap_form_tuple(RelationGetDescr(record), values, nulls));
		ForceSyncCommit();
	}
	table_close(record, NoLock);
}

/*
 * Citus promotes a clone before it gives it a group of its own, while the source goes on.  A
 * standby that has taken the source's place looks just the same.
 */
void
citus_check_not_clone(void)
{
	Oid nodes = catalog_named("pg_dist_node");
	const char *source = "nodeprimarynodeid";

	if (citus_node().group > CITUS_COORDINATOR && get_attnum(nodes, source) != InvalidAttrNumber &&
		shards_first_common(numbers_in(nodes, source, NULL), nodes_in_group(citus_node().group)) !=
			NO_SHARD &&
		horizon_was_promoted())
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("this Citus node may be a clone that has no shard of its own yet"),
				 errdetail("It was promoted, and pg_dist_node lists a clone of its group."),
				 errhint("On the coordinator, finish citus_promote_clone_and_rebalance(), or run "
						 "citus_remove_clone_node().")));
}

/* Each copy of a reference table evaluates the DEFAULT of a new column, or USING, by itself. */
void
citus_check_not_filling_copy(void)
{
	static TimestampTz checked_statement;
	Oid placements;
	ScanKeyData key;
	ShardList *groups;

	if (citus_node().group <= CITUS_COORDINATOR || debug_query_string == NULL ||
		strncmp(debug_query_string, ALTER_PART, strlen(ALTER_PART)) != 0 ||
		checked_statement == GetCurrentStatementStartTimestamp())
		return;

	placements = catalog_named("pg_dist_placement");
	ScanKeyInit(&key, get_attnum(placements, "shardid"), BTEqualStrategyNumber, F_INT8EQ,
				Int64GetDatum(strtoll(debug_query_string + strlen(ALTER_PART), NULL, 10)));
	groups = numbers_in(placements, "groupid", &key);
	if (groups->count > 0 && groups->ranges[0].first != groups->ranges[groups->count - 1].last)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("each Citus node would give its copy of these rows other ids"),
						errhint("Run undistribute_table() first, and distribute the table again "
								"afterwards.")));
	checked_statement = GetCurrentStatementStartTimestamp();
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
	if (PG_NARGS() > 1 && PG_GETARG_BOOL(1))
		horizon_accept_lead(stamp_ms);
	PG_RETURN_VOID();
}

/* Not the record, which is blank in a database that was just restored. */
Datum
snowflake_horizon_here(PG_FUNCTION_ARGS)
{
	check_can_write(fcinfo->flinfo->fn_oid);
	PG_RETURN_INT64(horizon_preview(clock_now_ms()).limit_ms);
}
