/*
 * snowflake.c
 *		Start-up, and the invalidation callbacks.
 *
 * A process has room for only ten relcache callbacks, the server's and those of all libraries
 * together.  So we register one, and hand its calls on.
 */
#include "postgres.h"

#include "utils/inval.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "base/settings.h"
#include "base/shared_state.h"
#include "horizon/horizon.h"
#include "planner/hooks.h"
#include "planner/own_calls.h"
#include "safeguards/column_layouts.h"
#include "safeguards/counted_guards.h"
#include "safeguards/foreign_polls.h"
#include "safeguards/omitted_layout.h"
#include "safeguards/stored_calls.h"
#include "shards/invalidation.h"

PG_MODULE_MAGIC;

/* InvalidOid stands for every relation. */
static void
on_relation_change(Datum arg, Oid relation)
{
	horizon_relation_changed(relation);
	shards_relation_changed(relation);
	planner_relation_changed(relation);
	definitions_version++;
}

static void
on_definition_change(Datum arg, int cache, uint32 hash)
{
	if (cache == PROCOID)
		own_functions_forget();
	definitions_version++;
}

static void
on_schema_change(Datum arg, int cache, uint32 hash)
{
	shards_schema_changed();
}

static void
guard_paths(PlannerInfo *root, RelOptInfo *rel)
{
	omitted_layout_check_source(root, root->simple_rte_array[rel->relid]);
	foreign_polls_check(rel, root->simple_rte_array[rel->relid]);
	counted_after_paths(root, rel);
}

static const PlannerGuards guards = {counted_before_table, guard_paths, counted_after_level};

void
_PG_init(void)
{
	settings_init();
	shared_state_init();
	CacheRegisterRelcacheCallback(on_relation_change, (Datum) 0);
	CacheRegisterSyscacheCallback(NAMESPACEOID, on_schema_change, (Datum) 0);
	CacheRegisterSyscacheCallback(PROCOID, on_definition_change, (Datum) 0);
	CacheRegisterSyscacheCallback(TYPEOID, on_definition_change, (Datum) 0);
	stored_calls_init();
	planner_hooks_init(&guards);
}
