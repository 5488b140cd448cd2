/*
 * generator.h
 *		Issuing ids.
 */
#ifndef SNOWFLAKE_GENERATOR_H
#define SNOWFLAKE_GENERATOR_H

#include "generator/shortcut.h"

typedef struct Request
{
	Oid function; /* the SQL function of the extension that was called */
	const Layout *layout;
	int64 shard; /* not yet checked */
	int64 count;
} Request;

/* Ids of one tick and shard, with consecutive sequences. */
typedef struct IdRun
{
	int64 first_id;
	int64 count;
} IdRun;

extern IdRun generator_draw(const Request *request, Shortcut *shortcut);
extern uint64 generator_check_again(const Request *request);

#endif
