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
	EFFECT_EITHER_IN_WHERE, /* likewise, where a qual without a column is tested only once */
	EFFECT_VISIBLE /* as under a policy, which must not fail for a row that the statement ignores */
} Effect;

extern List *counted_guard_quals(PlannerInfo *root, List *quals, List *around, Effect effect);

#endif
