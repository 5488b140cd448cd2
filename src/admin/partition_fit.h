/*
 * partition_fit.h
 *		Which ids a partition takes.
 */
#ifndef SNOWFLAKE_PARTITION_FIT_H
#define SNOWFLAKE_PARTITION_FIT_H

#include "id/layout.h"

extern bool partition_id_span(Oid partition, const char *column, IdRange *span);

#endif
