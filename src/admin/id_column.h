/*
 * id_column.h
 *		A column of any integer type, or of a domain over one.
 */
#ifndef SNOWFLAKE_ID_COLUMN_H
#define SNOWFLAKE_ID_COLUMN_H

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

typedef struct IdColumn
{
	AttrNumber number;
	Oid type; /* under its domains */
} IdColumn;

static inline IdColumn
id_column(Relation table, const char *name)
{
	AttrNumber number = get_attnum(RelationGetRelid(table), name);
	Oid type = number > 0 ? getBaseType(get_atttype(RelationGetRelid(table), number)) : InvalidOid;

	if (type != INT2OID && type != INT4OID && type != INT8OID)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_COLUMN),
						errmsg("table \"%s\" has no integer column \"%s\"",
							   RelationGetRelationName(table), name)));
	return (IdColumn){number, type};
}

static inline int64
id_column_value(IdColumn column, Datum value)
{
	if (column.type == INT2OID)
		return DatumGetInt16(value);
	return column.type == INT4OID ? DatumGetInt32(value) : DatumGetInt64(value);
}

#endif
