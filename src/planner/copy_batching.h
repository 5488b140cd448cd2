/*
 * copy_batching.h
 *		Letting COPY insert in batches under a DEFAULT that calls next_id().
 */
#ifndef SNOWFLAKE_COPY_BATCHING_H
#define SNOWFLAKE_COPY_BATCHING_H

#include "nodes/pathnodes.h"

extern Node *call_for_copy(const PlannerInfo *root, Node *call, Oid support_function);

#endif
