/*
 * id_types.c
 *		Which types hold an id as a bigint does.  C and SQL both ask here.
 *
 * They are bigint, snowflake_id_str, and domains over either.  We know snowflake_id_str as the
 * server does, by its implicit cast without a function, which only a superuser can create.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "fmgr.h"
#include "parser/parse_coerce.h"
#include "utils/syscache.h"

#include "base/id_types.h"

PG_FUNCTION_INFO_V1(snowflake_id_base_type);

/* Like getBaseType(), but INT8OID for snowflake_id_str, and InvalidOid for a type that is gone. */
Oid
id_base_type(Oid type)
{
	while (type >= FirstGenbkiObjectId)
	{
		HeapTuple row = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
		Oid base;

		if (!HeapTupleIsValid(row))
			return InvalidOid;
		base = ((Form_pg_type) GETSTRUCT(row))->typbasetype;
		ReleaseSysCache(row);
		if (!OidIsValid(base))
			return IsBinaryCoercible(type, INT8OID) ? INT8OID : type;
		type = base;
	}
	return type;
}

Datum
snowflake_id_base_type(PG_FUNCTION_ARGS)
{
	Oid base = id_base_type(PG_GETARG_OID(0));

	fcinfo->isnull = !OidIsValid(base);
	PG_RETURN_OID(base);
}
