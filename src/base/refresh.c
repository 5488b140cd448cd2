/*
 * refresh.c
 *		Gives REFRESH the latest rows of one of our materialized views.
 *
 * The transaction's snapshot may be older than a release or a lease, and REFRESH keeps only
 * what its query returns.  It has locked out the writers, so the latest rows stay the latest.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/tuplestore.h"

#include "base/compat.h"
#include "base/own_relations.h"

PG_FUNCTION_INFO_V1(snowflake_latest_rows);

/* The argument's type names the view. */
Datum
snowflake_latest_rows(PG_FUNCTION_ARGS)
{
	Oid oid = get_typ_typrelid(get_fn_expr_argtype(fcinfo->flinfo, 0));
	char *name = get_rel_name(oid);
	Relation view;
	SysScanDesc scan;
	HeapTuple row;

	if (name == NULL || own_view(name) != oid)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("that is no materialized view of extension \"snowflake\"")));
	if (pg_class_aclcheck(oid, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_MATVIEW, name);

	compat_materialize_result(fcinfo);
	view = relation_open(oid, AccessShareLock);
	scan = systable_beginscan(view, InvalidOid, false, NULL, 0, NULL);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
		tuplestore_puttuple(((ReturnSetInfo *) fcinfo->resultinfo)->setResult, row);
	systable_endscan(scan);
	relation_close(view, NoLock);
	return (Datum) 0;
}
