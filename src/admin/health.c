/*
 * health.c
 *		What snowflake_health and adopting ask about the generator.  Nothing here changes it.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/sql_values.h"
#include "base/clock.h"
#include "base/own_relations.h"
#include "generator/generator.h"
#include "shards/citus.h"
#include "shards/holdings.h"
#include "shards/lease_store.h"
#include "horizon/horizon.h"
#include "planner/hooks.h"

PG_FUNCTION_INFO_V1(snowflake_own_shard);
PG_FUNCTION_INFO_V1(snowflake_check_permitted);
PG_FUNCTION_INFO_V1(snowflake_rehearse);
PG_FUNCTION_INFO_V1(snowflake_unexplained_lead);
PG_FUNCTION_INFO_V1(snowflake_is_unclaimed_copy);
PG_FUNCTION_INFO_V1(snowflake_rejects_setting);
PG_FUNCTION_INFO_V1(snowflake_rewrite_is_hooked);
PG_FUNCTION_INFO_V1(snowflake_pglogical_has_horizon);

Datum
snowflake_own_shard(PG_FUNCTION_ARGS)
{
	int32 shard = holdings_own_shard();

	if (shard == NO_SHARD)
		PG_RETURN_NULL();
	PG_RETURN_INT32(shard);
}

Datum
snowflake_check_permitted(PG_FUNCTION_ARGS)
{
	settings_check_guards();
	holdings_check_permitted(PG_GETARG_INT32(0));
	PG_RETURN_VOID();
}

/* A standby refuses every insert anyway. */
Datum
snowflake_rehearse(PG_FUNCTION_ARGS)
{
	if (!RecoveryInProgress())
	{
		citus_check_not_clone();
		generator_rehearse(PG_GETARG_LAYOUT(0));
	}
	PG_RETURN_VOID();
}

Datum
snowflake_unexplained_lead(PG_FUNCTION_ARGS)
{
	int64 lead_ms = horizon_unexplained_lead_ms(clock_now_ms());

	if (lead_ms == 0 || leases_explain_lead(clock_now_ms(), lead_ms))
		PG_RETURN_NULL();
	return interval_from_ms(lead_ms);
}

Datum
snowflake_is_unclaimed_copy(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(claims_read().state == CLAIMS_FOREIGN);
}

Datum
snowflake_rejects_setting(PG_FUNCTION_ARGS)
{
	char *name = TextDatumGetCString(required_arg(fcinfo, 0, "name"));

	PG_RETURN_BOOL(
		settings_rejects(name, PG_ARGISNULL(1) ? NULL : TextDatumGetCString(PG_GETARG_DATUM(1))));
}

Datum
snowflake_rewrite_is_hooked(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(planner_hooks_are_called());
}

/* Not a query, for which a monitoring role lacks the right.  The name could be anyone's table. */
Datum
snowflake_pglogical_has_horizon(PG_FUNCTION_ARGS)
{
	Oid members = get_relname_relid("replication_set_seq", get_namespace_oid("pglogical", true));
	Oid horizon = own_sequence();
	AttrNumber column = get_attnum(members, "set_seqoid");
	Relation table;
	SysScanDesc scan;
	HeapTuple row;
	bool found = false;

	if (!OidIsValid(getExtensionOfObject(RelationRelationId, members)) ||
		get_rel_relkind(members) != RELKIND_RELATION || get_atttype(members, column) != REGCLASSOID)
		PG_RETURN_BOOL(false);

	table = table_open(members, AccessShareLock);
	scan = systable_beginscan(table, InvalidOid, false, NULL, 0, NULL);
	while (!found && HeapTupleIsValid(row = systable_getnext(scan)))
	{
		bool isnull;

		found = DatumGetObjectId(heap_getattr(row, column, table->rd_att, &isnull)) == horizon;
	}
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	PG_RETURN_BOOL(found);
}
