/*
 * lock_table.c
 *		LOCK TABLE, but by OID, and also for an owner who has given up the right to change rows.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/compat.h"

PG_FUNCTION_INFO_V1(snowflake_lock_table);

static LOCKMODE
mode_named(const char *name)
{
	static const char *const names[] = {[ShareUpdateExclusiveLock] = "SHARE UPDATE EXCLUSIVE",
										[ShareLock] = "SHARE",
										[ShareRowExclusiveLock] = "SHARE ROW EXCLUSIVE",
										[ExclusiveLock] = "EXCLUSIVE",
										[AccessExclusiveLock] = "ACCESS EXCLUSIVE"};

	for (LOCKMODE mode = ShareUpdateExclusiveLock; mode <= AccessExclusiveLock; mode++)
		if (strcmp(name, names[mode]) == 0)
			return mode;
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("unknown lock mode")));
}

Datum
snowflake_lock_table(PG_FUNCTION_ARGS)
{
	Oid table = PG_GETARG_OID(0);
	LOCKMODE mode = mode_named(text_to_cstring(PG_GETARG_TEXT_PP(1)));
	char kind = get_rel_relkind(table);

	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("relation %u is not a table", table)));
	if (!compat_may_use_schema(get_rel_namespace(table), GetUserId()) ||
		(!compat_owns_relation(table, GetUserId()) &&
		 pg_class_aclcheck(table, GetUserId(), ACL_UPDATE | ACL_DELETE | ACL_TRUNCATE) !=
			 ACLCHECK_OK))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(table));

	LockRelationOid(table, mode);
	if (PG_GETARG_BOOL(2))
		(void) find_all_inheritors(table, mode, NULL);
	PG_RETURN_VOID();
}
