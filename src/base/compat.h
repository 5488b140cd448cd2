/*
 * compat.h
 *		Every difference between PostgreSQL 14 and 19 that matters here.
 */
#ifndef SNOWFLAKE_COMPAT_H
#define SNOWFLAKE_COMPAT_H

#include "access/transam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/plancat.h"
#include "optimizer/restrictinfo.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/acl.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/guc_tables.h"
#include "utils/rel.h"
#include "utils/wait_event.h"

#if PG_VERSION_NUM < 140000
#error "snowflake needs PostgreSQL 14 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#if PG_VERSION_NUM >= 170000
#include "storage/dsm_registry.h"
#define compat_wait_event(name) WaitEventExtensionNew(name)
#define compat_next_oid() (TransamVariables->nextOid)
#else
#define compat_wait_event(name) PG_WAIT_EXTENSION
#define compat_next_oid() (ShmemVariableCache->nextOid)
#endif

#if PG_VERSION_NUM >= 180000
#define compat_grouped_expressions(entry) ((entry)->groupexprs)
#define compat_before_grouping(root, node) \
	remove_nulling_relids(node, bms_make_singleton((root)->group_rtindex), NULL)
#else
#define compat_before_grouping(root, node) (node)
#define compat_grouped_expressions(entry) NIL
#endif

#if PG_VERSION_NUM < 150000
#define MarkGUCPrefixReserved(prefix) EmitWarningsOnPlaceholders(prefix)
#define compat_setter(role_field) InvalidOid /* not recorded, and not needed */
#define compat_timeline() ThisTimeLineID
#define compat_flushed_lsn() GetFlushRecPtr()
#define COMPAT_UPGRADE_KEEPS_DATABASE_OID false
#define compat_foreign_key_columns(...) DeconstructFkConstraintRow(__VA_ARGS__, NULL, NULL, NULL)
#define compat_merge_actions(query) NIL
typedef struct MergeAction /* enough of it to compile a loop over none */
{
	CmdType commandType;
	Node *qual;
	List *targetList;
} MergeAction;
#else
#define compat_setter(role_field) (role_field)
#define compat_timeline() GetWALInsertionTimeLine()
#define compat_flushed_lsn() GetFlushRecPtr(NULL)
#define COMPAT_UPGRADE_KEEPS_DATABASE_OID true
#define compat_foreign_key_columns(...) \
	DeconstructFkConstraintRow(__VA_ARGS__, NULL, NULL, NULL, NULL, NULL)
#define compat_merge_actions(query) ((query)->mergeActionList)
#endif

/* Minor releases before November 2024 lack it, and settings.c notices what they then lose. */
#ifndef GUC_ALLOW_IN_PARALLEL
#define GUC_ALLOW_IN_PARALLEL 0
#endif

#if PG_VERSION_NUM < 160000
extern void _PG_init(void);
#define guc_malloc(elevel, size) malloc(size)
#define guc_free(pointer) free(pointer)
#define compat_relation_file(relation) ((relation)->rd_node.relNode)
#define compat_check_can_set_role(member, role) check_is_member_of_role(member, role)
#define compat_owns_relation(relid, role) pg_class_ownercheck(relid, role)
#define compat_may_use_schema(schema, role) \
	(pg_namespace_aclcheck(schema, role, ACL_USAGE) == ACLCHECK_OK)
#define errsave(context, ...) ereport(ERROR, __VA_ARGS__)
#else
#define compat_relation_file(relation) ((relation)->rd_locator.relNumber)
#define compat_check_can_set_role(member, role) check_can_set_role(member, role)
#define compat_owns_relation(relid, role) object_ownercheck(RelationRelationId, relid, role)
#define compat_may_use_schema(schema, role) \
	(object_aclcheck(NamespaceRelationId, schema, role, ACL_USAGE) == ACLCHECK_OK)
#endif

/* Whether foreign keys take an UPDATE that moves a row to another partition for a DELETE. */
#define COMPAT_MOVED_ROW_IS_DELETED (PG_VERSION_NUM < 150000)

/* The hook for a relation that the planner has just met.  Before 19 it hears only of tables. */
#if PG_VERSION_NUM >= 190000
#define compat_relation_hook build_simple_rel_hook
#define COMPAT_RELATION_PARAMETERS(rel) RelOptInfo *rel, RangeTblEntry *hook_entry
#define COMPAT_RELATION_ARGUMENTS(rel) rel, hook_entry
typedef build_simple_rel_hook_type CompatRelationHook;
#else
#define compat_relation_hook get_relation_info_hook
#define COMPAT_RELATION_PARAMETERS(rel) Oid hook_table, bool hook_is_parent, RelOptInfo *rel
#define COMPAT_RELATION_ARGUMENTS(rel) hook_table, hook_is_parent, rel
typedef get_relation_info_hook_type CompatRelationHook;
#endif

/* What planner_hook takes after the query. */
#if PG_VERSION_NUM >= 190000
#define COMPAT_PLANNER_PARAMETERS \
	const char *source, int options, ParamListInfo parameters, struct ExplainState *explain
#define COMPAT_PLANNER_ARGUMENTS source, options, parameters, explain
#else
#define COMPAT_PLANNER_PARAMETERS const char *source, int options, ParamListInfo parameters
#define COMPAT_PLANNER_ARGUMENTS source, options, parameters
#endif

#if PG_VERSION_NUM >= 190000
#include "nodes/miscnodes.h"
#define COMPAT_JUMBLE_STATE const JumbleState
#define compat_string_setting(setting) (&(setting)->_string)
#define compat_new_tranche(name) LWLockNewTrancheId(name)
#define compat_name_tranche(tranche, name) ((void) 0) /* every process knows the name */
#else
#define COMPAT_JUMBLE_STATE JumbleState
#define compat_string_setting(setting) ((struct config_string *) (setting))
#define compat_new_tranche(name) LWLockNewTrancheId()
#define compat_name_tranche(tranche, name) LWLockRegisterTranche(tranche, name)
#endif

/* Where the casts to timestamptz would overflow, these return the infinity on that side. */
#if PG_VERSION_NUM >= 190000
#define COMPAT_IGNORE_ERROR ((Node *) &(ErrorSaveContext){.type = T_ErrorSaveContext})
#define compat_date_instant(date) date2timestamptz_safe(date, COMPAT_IGNORE_ERROR)
#define compat_timestamp_instant(time) timestamp2timestamptz_safe(time, COMPAT_IGNORE_ERROR)
#else
#define compat_date_instant(date) date2timestamptz_opt_overflow(date, &(int){0})
#define compat_timestamp_instant(time) timestamp2timestamptz_opt_overflow(time, &(int){0})
#endif

/* Has a preload call "request" when the server takes requests for shared memory. */
#if PG_VERSION_NUM >= 150000
#define compat_hook_memory_request(request, next) \
	((next) = shmem_request_hook, shmem_request_hook = (request))
#else
#define compat_hook_memory_request(request, next) (request)()
#endif

#define COMPAT_NAMED_MEMORY_IS_DYNAMIC (PG_VERSION_NUM >= 170000)

/*
 * Shared memory that needs no preload.  It is uninitialized unless *found, and the
 * caller holds a lock that keeps others out meanwhile.  Before 17 it comes from
 * the slack of the main segment, so it must be tiny.
 */
static inline void *
compat_named_shared_memory(const char *name, size_t size, bool *found)
{
#if PG_VERSION_NUM >= 190000
	return GetNamedDSMSegment(name, size, NULL, found, NULL);
#elif PG_VERSION_NUM >= 170000
	return GetNamedDSMSegment(name, size, NULL, found);
#else
	return ShmemInitStruct(name, size, found);
#endif
}

/*
 * The byte in which the checkpointer says whether synchronous_standby_names is set.  The minor
 * releases of May 2025 turned it from a bool into two flags, for "known" and "set".  A library may
 * be built on one side of that and run on the other, so the running server's version decides.
 */
#ifdef SYNC_STANDBY_INIT
#define compat_standbys_byte() (*(volatile uint8 *) &WalSndCtl->sync_standbys_status)
#else
#define compat_standbys_byte() (*(volatile uint8 *) &WalSndCtl->sync_standbys_defined)
#endif
#define COMPAT_STANDBYS_KNOWN 1
#define COMPAT_STANDBYS_SET 2

static inline int
compat_standbys_flags(int server_version)
{
	static const int first_minor[] = {18, 13, 9, 5}; /* of 14 to 17 */
	int major = server_version / 10000;

	if (major >= 18 || server_version % 10000 >= first_minor[major - 14])
		return compat_standbys_byte();
	return COMPAT_STANDBYS_KNOWN | (compat_standbys_byte() != 0 ? COMPAT_STANDBYS_SET : 0);
}

/* Prepare to return a set through the tuplestore in fcinfo->resultinfo. */
static inline void
compat_materialize_result(FunctionCallInfo fcinfo)
{
#if PG_VERSION_NUM >= 150001
	InitMaterializedSRF(fcinfo, 0);
#else
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	MemoryContext previous;

	if (result == NULL || !IsA(result, ReturnSetInfo) || !(result->allowedModes & SFRM_Materialize))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("set-valued function called in context that cannot accept a set")));
	previous = MemoryContextSwitchTo(result->econtext->ecxt_per_query_memory);
	(void) get_call_result_type(fcinfo, NULL, &result->setDesc);
	result->setResult =
		tuplestore_begin_heap(result->allowedModes & SFRM_Materialize_Random, false, work_mem);
	result->returnMode = SFRM_Materialize;
	MemoryContextSwitchTo(previous);
#endif
}

/* The server's record of a setting or placeholder, or NULL. */
static inline struct config_generic *
compat_find_setting(const char *name)
{
#if PG_VERSION_NUM >= 160000
	return find_option(name, false, true, ERROR);
#else
	struct config_generic **settings = get_guc_variables();

	for (int i = 0; i < GetNumConfigOptions(); i++)
		if (pg_strcasecmp(settings[i]->name, name) == 0)
			return settings[i];
	return NULL;
#endif
}

/* A copy that the server may free as one of a setting's values. */
static inline char *
compat_setting_strdup(const char *value)
{
#if PG_VERSION_NUM >= 160000
	return guc_strdup(ERROR, value);
#else
	char *copy = strdup(value);

	if (copy == NULL)
		ereport(ERROR, (errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory")));
	return copy;
#endif
}

/* Would the server let whoever gave a placeholder its value set a PGC_SUSET setting? */
static inline bool
compat_may_set_superuser_setting(const char *name, GucContext context, Oid role)
{
	if (context != PGC_USERSET && context != PGC_BACKEND)
		return true;
#if PG_VERSION_NUM >= 150000
	return pg_parameter_aclcheck(name, role, ACL_SET) == ACLCHECK_OK;
#else
	return false;
#endif
}

static inline bool
compat_may_execute(Oid function, Oid role)
{
#if PG_VERSION_NUM >= 160000
	return object_aclcheck(ProcedureRelationId, function, role, ACL_EXECUTE) == ACLCHECK_OK;
#else
	return pg_proc_aclcheck(function, role, ACL_EXECUTE) == ACLCHECK_OK;
#endif
}

/* From 18 on, the session's zone is asked for an abbreviation first, and 'UTC+3' has "UTC". */
#define COMPAT_UTC_IS_FIXED (PG_VERSION_NUM < 180000)

/* TZ or DTZ with its offset, DYNTZ, or UNKNOWN_FIELD.  The name is in lower case. */
static inline int
compat_zone_abbreviation(char *name, int *offset_s)
{
	pg_tz *rules;
#if PG_VERSION_NUM >= 160000
	DateTimeErrorExtra problem;
	int kind;

	return DecodeTimezoneAbbrev(0, name, &kind, offset_s, &rules, &problem) == 0 ? kind
																				 : UNKNOWN_FIELD;
#else
	return DecodeTimezoneAbbrev(0, name, offset_s, &rules);
#endif
}

/* Does an outer join lie between it and its expression, unknown to the columns in that? */
static inline bool
compat_is_nulled(const PlaceHolderVar *placeholder)
{
#if PG_VERSION_NUM >= 160000
	return !bms_is_empty(placeholder->phnullingrels);
#else
	return false;
#endif
}

/* NULL for a relation that is no child, or that another extension has made in its own way. */
static inline RelOptInfo *
compat_parent_rel(const PlannerInfo *root, const RelOptInfo *rel)
{
#if PG_VERSION_NUM >= 160000
	return rel->parent;
#else
	const AppendRelInfo *link =
		root->append_rel_array != NULL ? root->append_rel_array[rel->relid] : NULL;

	return link != NULL ? root->simple_rel_array[link->parent_relid] : NULL;
#endif
}

/* A RestrictInfo for a clause that is tested where "like" is. */
static inline RestrictInfo *
compat_restriction_like(PlannerInfo *root, Expr *clause, const RestrictInfo *like)
{
#if PG_VERSION_NUM >= 160000
	return make_restrictinfo(root, clause, like->is_pushed_down, like->has_clone, like->is_clone,
							 false, like->security_level, like->required_relids,
							 like->incompatible_relids, like->outer_relids);
#else
	return make_restrictinfo(root, clause, like->is_pushed_down, like->outerjoin_delayed, false,
							 like->security_level, like->required_relids, like->outer_relids,
							 like->nullable_relids);
#endif
}

#endif
