/*
 * counted_tests.h
 *		Guarding a list of quals, so that it takes no counted row for older than it can be.
 */
#ifndef SNOWFLAKE_COUNTED_TESTS_H
#define SNOWFLAKE_COUNTED_TESTS_H

#include "nodes/pathnodes.h"

/* What becomes of the rows that pass the quals. */
typedef enum Effect
{
	EFFECT_TAKEN,
	EFFECT_EITHER, /* taken or kept: under NOT EXISTS, say, it is the others that are taken */
	EFFECT_VISIBLE /* as under a policy, which must not fail for a row that the statement ignores */
} Effect;

/* A level of a query, for the lists of quals in its join tree. */
typedef struct Level
{
	List *quals;  /* all of those */
	List *guards; /* to be added to its WHERE clause */
} Level;

extern List *counted_guard_quals(PlannerInfo *root, List *quals, Level *level, Effect effect);

#endif
