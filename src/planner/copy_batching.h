/*
 * copy_batching.h
 *		Letting COPY insert in batches under a DEFAULT that calls next_id().
 */
#ifndef SNOWFLAKE_COPY_BATCHING_H
#define SNOWFLAKE_COPY_BATCHING_H

#include "nodes/supportnodes.h"

extern Expr *copy_batching_simplify(const SupportRequestSimplify *request, Oid support_function);
extern bool copy_batching_is_key(Datum value);

#endif
