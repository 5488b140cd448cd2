/*
 * defaults.h
 *		Which shard a DEFAULT generates ids for.
 */
#ifndef SNOWFLAKE_DEFAULTS_H
#define SNOWFLAKE_DEFAULTS_H

#include "nodes/nodes.h"

extern int32 generated_shard(Node *expression);

#endif
