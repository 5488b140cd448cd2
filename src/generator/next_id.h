/*
 * next_id.h
 *		What the planner is told of next_ids().
 */
#ifndef SNOWFLAKE_NEXT_ID_H
#define SNOWFLAKE_NEXT_ID_H

#include "fmgr.h"

extern PGDLLEXPORT Datum snowflake_next_ids_support(PG_FUNCTION_ARGS);

#endif
