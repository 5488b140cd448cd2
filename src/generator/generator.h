/*
 * generator.h
 *		Issuing ids.
 */
#ifndef SNOWFLAKE_GENERATOR_H
#define SNOWFLAKE_GENERATOR_H

#include "fmgr.h"

#include "pure/layout.h"

/* Ids of one tick and shard, with consecutive sequences. */
typedef struct IdRun
{
	int64 first_id;
	int64 count;
} IdRun;

/* "fcinfo" is the call of one of the extension's SQL functions. */
extern IdRun generator_claim(FunctionCallInfo fcinfo, const Layout *layout, int64 shard,
							 int64 wanted);

#endif
