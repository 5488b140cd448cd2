/*
 * partition_fit.h
 *		Does the shard of an id rule it out of a partition?
 */
#ifndef SNOWFLAKE_PARTITION_FIT_H
#define SNOWFLAKE_PARTITION_FIT_H

#include "access/attnum.h"

#include "id/layout.h"

extern bool partition_id_span(Oid partition, const char *column, IdRange *span);
extern bool partition_excludes_id(Oid partition, AttrNumber column, int64 id);

#endif
