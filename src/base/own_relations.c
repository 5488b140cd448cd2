/*
 * own_relations.c
 *		Finds and locks the relations in which the extension keeps its state.
 *
 * They are the sequence snowflake_horizon, and materialized views in snowflake_internal,
 * which tools neither write, dump nor publish.  They are found whatever search_path and
 * the rights on schemas say.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/lock.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/own_relations.h"

/*
 * InvalidOid if the extension was just dropped.  Release 1.0 lacks the views, and until the
 * update a schema named snowflake_internal may be anyone's.
 */
static Oid
extension_schema(void)
{
	Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
	Oid schema = InvalidOid;
	ScanKeyData name;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&name, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum("snowflake"));
	scan = systable_beginscan(catalog, ExtensionNameIndexId, true, NULL, 1, &name);
	row = systable_getnext(scan);
	if (HeapTupleIsValid(row))
	{
		bool isnull;
		char *version = TextDatumGetCString(
			heap_getattr(row, Anum_pg_extension_extversion, RelationGetDescr(catalog), &isnull));

		if (strcmp(version, "1.0") == 0)
			ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
							errmsg("this database has version 1.0 of extension \"snowflake\""),
							errhint("Run ALTER EXTENSION snowflake UPDATE.")));
		schema = ((Form_pg_extension) GETSTRUCT(row))->extnamespace;
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return schema;
}

const char *
own_schema_name(void)
{
	const char *name = get_namespace_name(extension_schema());

	return name != NULL ? quote_identifier(name) : "public";
}

static Oid
find_relation(Oid schema, const char *name, char kind)
{
	Oid relation = get_relname_relid(name, schema);

	if (get_rel_relkind(relation) != kind)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_TABLE),
				 kind == RELKIND_SEQUENCE
					 ? errmsg("sequence \"%s\" does not exist", name)
					 : errmsg("materialized view \"snowflake_internal.%s\" does not exist", name),
				 errdetail("It was renamed or moved, or the extension was just dropped.")));
	return relation;
}

Oid
own_sequence(void)
{
	return find_relation(extension_schema(), "snowflake_horizon", RELKIND_SEQUENCE);
}

Oid
own_internal_sequence(const char *name)
{
	return find_relation(get_namespace_oid("snowflake_internal", false), name, RELKIND_SEQUENCE);
}

Oid
own_view(const char *name)
{
	bool is_installed = OidIsValid(extension_schema());

	return find_relation(is_installed ? get_namespace_oid("snowflake_internal", true) : InvalidOid,
						 name, RELKIND_MATVIEW);
}

/*
 * DROP EXTENSION ... CASCADE locks our relations before the tables, and an INSERT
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

/* NULL if it is gone, or if locking would mean waiting and "wait" is false. */
Relation
own_relation_open(Oid oid, LOCKMODE mode, bool wait)
{
	Relation relation;

	if (!ConditionalLockRelationOid(oid, mode))
	{
		if (!wait)
			return NULL;
		give_way_to_drop();
		LockRelationOid(oid, mode);
	}
	relation = try_relation_open(oid, NoLock);
	if (relation == NULL)
		UnlockRelationOid(oid, mode);
	return relation;
}

Relation
own_view_open(const char *name, LOCKMODE mode)
{
	Relation view = NULL;

	while (view == NULL)
		view = own_relation_open(own_view(name), mode, true);
	return view;
}

/* The ObjectAddress of everything that depends on an object, such as all that is in a schema. */
List *
dependents_of(Oid catalog_id, Oid object)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	List *members = NIL;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(catalog_id));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(object));
	scan = systable_beginscan(catalog, DependReferenceIndexId, true, NULL, lengthof(keys), keys);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
	{
		Form_pg_depend dependency = (Form_pg_depend) GETSTRUCT(row);
		ObjectAddress *member = palloc(sizeof(ObjectAddress));

		ObjectAddressSet(*member, dependency->classid, dependency->objid);
		members = lappend(members, member);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return members;
}
