/*
 * store.c
 *		The sequence snowflake_horizon, as one durable number.
 *
 * A sequence ignores rollbacks, reaches standbys, and survives pg_dump and
 * pg_upgrade, so the server does all our storage.  It is read and written as its
 * owner: whoever generates ids needs no rights on it.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xlog.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "storage/lmgr.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/resowner.h"

#include "base/compat.h"
#include "horizon/store.h"

/*
 * DROP EXTENSION ... CASCADE locks the sequence before the tables, and an INSERT
 * does the reverse, so waiting for it would deadlock.  It would also be in vain,
 * unless the drop fails.  Only a drop locks the extension itself exclusively.
 */
static void
give_way_to_drop(void)
{
	LOCKTAG extension;

	/* Early minor releases lack ConditionalLockDatabaseObject(). */
	SET_LOCKTAG_OBJECT(extension, MyDatabaseId, ExtensionRelationId,
					   get_extension_oid("snowflake", false), 0);
	if (LockAcquire(&extension, AccessShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		ereport(ERROR, (errcode(ERRCODE_LOCK_NOT_AVAILABLE),
						errmsg("extension \"snowflake\" is being dropped")));
	(void) LockRelease(&extension, AccessShareLock, false);
}

/*
 * Keep DDL off the sequence until the transaction ends, as nextval() does.  False
 * if that would mean waiting and "wait" is false.
 */
bool
store_lock(Oid sequence, bool wait)
{
	ResourceOwner previous = CurrentResourceOwner;
	bool locked;

	CurrentResourceOwner = TopTransactionResourceOwner;
	locked = ConditionalLockRelationOid(sequence, RowExclusiveLock);
	if (!locked && wait)
	{
		give_way_to_drop();
		LockRelationOid(sequence, RowExclusiveLock);
	}
	CurrentResourceOwner = previous;
	return locked || wait;
}

/* The sequence lives beside the function, whatever search_path and schema rights say. */
static Oid
find_sequence(Oid extension_function)
{
	Oid sequence = get_relname_relid("snowflake_horizon", get_func_namespace(extension_function));

	if (!OidIsValid(sequence))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("sequence \"snowflake_horizon\" does not exist"),
						errdetail("It was renamed or moved, or the extension was just dropped.")));
	return sequence;
}

/* Leaves *store alone unless the lock is had. */
bool
store_find_and_lock(Oid extension_function, bool wait, Store *store)
{
	Oid sequence;
	Relation relation;

	/* Look again once the lock is ours, since it may bring news of DDL. */
	do
	{
		sequence = find_sequence(extension_function);
		if (!store_lock(sequence, wait))
			return false;
	} while (sequence != find_sequence(extension_function));

	relation = relation_open(sequence, NoLock);
	if (!RelationIsPermanent(relation))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("sequence \"snowflake_horizon\" is unlogged"),
						errdetail("A crash would reset it, and ids could then repeat."),
						errhint("Use ALTER SEQUENCE ... SET LOGGED.")));
	*store = (Store){sequence, compat_relation_file(relation), relation->rd_rel->relowner};
	relation_close(relation, NoLock);
	return true;
}

/* Call a sequence function; NULL reads as 0.  An abort restores the user by itself. */
static int64
call_as_owner(const Store *store, PGFunction function, short argument_count, int64 value)
{
	LOCAL_FCINFO(fcinfo, 2);
	Oid user;
	int security_context;
	Datum result;

	InitFunctionCallInfoData(*fcinfo, NULL, argument_count, InvalidOid, NULL, NULL);
	fcinfo->args[0] = (NullableDatum){ObjectIdGetDatum(store->sequence), false};
	fcinfo->args[1] = (NullableDatum){Int64GetDatum(value), false};

	GetUserIdAndSecContext(&user, &security_context);
	SetUserIdAndSecContext(store->owner, security_context | SECURITY_LOCAL_USERID_CHANGE);
	result = function(fcinfo);
	SetUserIdAndSecContext(user, security_context);

	return fcinfo->isnull ? 0 : DatumGetInt64(result);
}

int64
store_read(const Store *store)
{
	return call_as_owner(store, pg_sequence_last_value, 1, 0);
}

/* Flush now: the caller may hand out ids and never commit. */
void
store_write(const Store *store, int64 value)
{
	(void) call_as_owner(store, setval_oid, 2, value);
	XLogFlush(XactLastRecEnd);
}
