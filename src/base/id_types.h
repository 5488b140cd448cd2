/*
 * id_types.h
 *		Which types hold an id as a bigint does.
 */
#ifndef SNOWFLAKE_ID_TYPES_H
#define SNOWFLAKE_ID_TYPES_H

#include "catalog/pg_type.h"

extern Oid id_base_type(Oid type);

static inline bool
is_id_type(Oid type)
{
	return id_base_type(type) == INT8OID;
}

#endif
