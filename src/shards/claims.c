/*
 * claims.c
 *		Stores the claims, and knows a copy of the database from the database itself.
 *
 * They are the one row of a materialized view, written like a catalog.  So they obey
 * transactions and go wherever the files go, but no publication or dump takes them.
 * The row names its home, which gives away a copy made with TEMPLATE.  A dump carries
 * the mark instead, an empty schema that is no member of the extension: a database
 * with the mark and no row was restored.  A table would be published, and a sequence
 * would be reset by tools.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_namespace.h"
#include "commands/comment.h"
#include "commands/dbcommands.h"
#include "commands/extension.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "base/locks.h"
#include "base/own_relations.h"
#include "base/own_rows.h"
#include "horizon/store.h"
#include "shards/citus.h"
#include "shards/claims.h"
#include "shards/invalidation.h"

PG_FUNCTION_INFO_V1(snowflake_secure_mark);

#define MARK "snowflake_claims"

/* The columns of snowflake_internal.claims. */
enum
{
	HOME_SYSTEM,
	HOME_DATABASE,
	HOME_NAME,
	HOME_CITUS_GROUP,
	IS_COPY,
	KEEPS_REST,
	CLAIMED,
	RELEASED,
	COLUMNS
};

/* InvalidOid if there is no mark. */
static Oid
mark_owner(void)
{
	HeapTuple row = SearchSysCache1(NAMESPACENAME, CStringGetDatum(MARK));
	Oid owner;

	if (!HeapTupleIsValid(row))
		return InvalidOid;
	owner = ((Form_pg_namespace) GETSTRUCT(row))->nspowner;
	ReleaseSysCache(row);
	return owner;
}

static bool
may_claim(Oid role)
{
	return has_privs_of_role(role, ROLE_PG_DATABASE_OWNER) || store_may_advance(role);
}

/*
 * A restore may give the mark any owner.  But any role that can create a schema could make
 * one, so theirs does not stop a database that is generating already.  Citus passes a restored
 * mark on to every worker, present or future, but there the coordinator's claims decide.
 */
static bool
is_marked(void)
{
	Oid owner = mark_owner();

	return OidIsValid(owner) && citus_node().group <= CITUS_COORDINATOR &&
		   (may_claim(owner) || !store_is_in_use());
}

/* As a member of any extension, the mark would be left out of dumps. */
static void
drop_dependencies(Oid schema)
{
	CommandCounterIncrement();
	(void) deleteDependencyRecordsFor(NamespaceRelationId, schema, false);
	CommandCounterIncrement();
}

/* Dropped rather than taken over, so that nothing is left of what its owner has done to it. */
static void
clear_name_of_mark(void)
{
	Relation unused;
	ObjectAddress schema = get_object_address(OBJECT_SCHEMA, (Node *) makeString(MARK), &unused,
											  AccessExclusiveLock, true);

	if (!OidIsValid(schema.objectId))
		return;
	if (schema_members(schema.objectId) != NIL)
		ereport(ERROR,
				(errcode(ERRCODE_DUPLICATE_SCHEMA),
				 errmsg("schema \"%s\" belongs to role \"%s\", and is not empty", MARK,
						GetUserNameFromId(mark_owner(), false)),
				 errdetail("Extension \"snowflake\" needs that name to know a restored dump."),
				 errhint("Have that role or a superuser rename the schema.")));
	drop_dependencies(schema.objectId);
	performDeletion(&schema, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
	CommandCounterIncrement();
}

/* Its owner could drop it, so that must be the database's.  It is dropped with the extension. */
static void
set_mark(void)
{
	ObjectAddress mark = {NamespaceRelationId, get_namespace_oid(MARK, true), 0};
	ObjectAddress extension = {ExtensionRelationId, get_extension_oid("snowflake", false), 0};

	if (mark_owner() != ROLE_PG_DATABASE_OWNER)
	{
		clear_name_of_mark();
		mark.objectId = NamespaceCreate(MARK, ROLE_PG_DATABASE_OWNER, false);
		CreateComments(mark.objectId, NamespaceRelationId, 0,
					   "makes a restored dump refuse to generate ids until snowflake_claim()");
	}
	drop_dependencies(mark.objectId);
	recordDependencyOn(&mark, &extension, DEPENDENCY_AUTO);
}

static bool
is_home(const Datum *values)
{
	int32 home_group = DatumGetInt32(values[HOME_CITUS_GROUP]);
	bool upgraded = DatumGetInt64(values[HOME_SYSTEM]) != (int64) GetSystemIdentifier();

	/* Citus gives a worker's clone a group of its own. */
	if (home_group > CITUS_COORDINATOR && home_group != citus_node().group)
		return false;
	if (upgraded && !COMPAT_UPGRADE_KEEPS_DATABASE_OID)
		return namestrcmp(DatumGetName(values[HOME_NAME]), get_database_name(MyDatabaseId)) == 0;
	return DatumGetObjectId(values[HOME_DATABASE]) == MyDatabaseId;
}

static Claims
without_row(bool is_copy)
{
	return (Claims){is_copy ? CLAIMS_FOREIGN : CLAIMS_NONE,
					is_copy,
					!is_copy,
					shards_none(),
					shards_none(),
					shards_none()};
}

/*
 * The view cannot gain a column, so the released shards are stored together with -1 - n for each
 * shard n that was handed over.  Release 1.1 takes those for shards that it never meets.
 */
static ShardList *
mirrored(const ShardList *list)
{
	ShardList *image = shards_combine(list, SET_OR, shards_none());

	for (int i = 0; i < list->count; i++)
		image->ranges[list->count - 1 - i] =
			(ShardRange){-1 - list->ranges[i].last, -1 - list->ranges[i].first};
	return image;
}

static Claims
from_row(Relation view, HeapTuple row)
{
	Datum values[COLUMNS];
	bool nulls[COLUMNS];
	ShardList *all = shards_between(0, PG_INT32_MAX);
	ShardList *stored;

	heap_deform_tuple(row, RelationGetDescr(view), values, nulls);
	if (!is_home(values))
		return without_row(true);
	stored = shards_from_array(values[RELEASED]);
	return (Claims){CLAIMS_OWN,
					DatumGetBool(values[IS_COPY]),
					DatumGetBool(values[KEEPS_REST]),
					shards_from_array(values[CLAIMED]),
					shards_combine(stored, SET_AND, all),
					shards_combine(mirrored(stored), SET_AND, all)};
}

/* All that is committed now, whatever the transaction's snapshot, and its own changes. */
Claims
claims_read(void)
{
	Relation view = own_view_open("claims", AccessShareLock);
	SysScanDesc scan;
	HeapTuple row;
	Claims claims;

	watch_relation(WATCHED_CLAIMS, RelationGetRelid(view));

	scan = systable_beginscan(view, InvalidOid, false, NULL, 0, NULL);
	row = systable_getnext(scan);
	claims = HeapTupleIsValid(row) ? from_row(view, row) : without_row(is_marked());
	systable_endscan(scan);
	relation_close(view, AccessShareLock);
	return claims;
}

Claims
claims_lock_and_read(void)
{
	lock_take_for_transaction(CLAIMS_LOCK);
	AcceptInvalidationMessages();
	return claims_read();
}

/* Connections hear of it through the invalidation, at commit. */
void
claims_write(const Claims *claims)
{
	Relation view = own_view_open("claims", RowExclusiveLock);
	SysScanDesc scan = systable_beginscan(view, InvalidOid, false, NULL, 0, NULL);
	HeapTuple old = systable_getnext(scan);
	bool nulls[COLUMNS] = {false};
	Datum values[COLUMNS] = {
		[HOME_SYSTEM] = Int64GetDatum((int64) GetSystemIdentifier()),
		[HOME_DATABASE] = ObjectIdGetDatum(MyDatabaseId),
		[HOME_NAME] = DirectFunctionCall1(namein, CStringGetDatum(get_database_name(MyDatabaseId))),
		[HOME_CITUS_GROUP] = Int32GetDatum(citus_node().group),
		[IS_COPY] = BoolGetDatum(claims->is_copy),
		[KEEPS_REST] = BoolGetDatum(claims->keeps_rest),
		[CLAIMED] = shards_to_array(claims->claimed),
		[RELEASED] = shards_to_array(
			shards_combine(claims->released, SET_OR, mirrored(claims->handed_over))),
	};

	if (HeapTupleIsValid(old))
		own_rows_delete(view, list_make1(&old->t_self));
	systable_endscan(scan);
	own_row_insert(view, heap_form_tuple(RelationGetDescr(view), values, nulls));
	CacheInvalidateRelcache(view);
	relation_close(view, NoLock);

	set_mark();
	ForceSyncCommit();
	CommandCounterIncrement();
}

/* No SQL function has this symbol outside the scripts. */
Datum
snowflake_secure_mark(PG_FUNCTION_ARGS)
{
	if (claims_read().state != CLAIMS_NONE)
		set_mark();
	PG_RETURN_VOID();
}
