/*
 * conditions.h
 *		Recognising a condition on the time of an id.
 */
#ifndef SNOWFLAKE_CONDITIONS_H
#define SNOWFLAKE_CONDITIONS_H

#include "lib/stringinfo.h"

#include "planner/time_of_id.h"

typedef struct Condition
{
	TimeOfId time;
	Node *subject;		  /* what is tested: the time, within a chain of functions */
	StringInfoData words; /* and operands: a Formula, as bounds.h describes it */
	List *operands;
	int link_count; /* of functions around the time */
	int step_count;
	int strategy;		/* how the time itself is compared; for a set of values, as by "=" */
	bool is_comparison; /* with one value */
	bool is_weaker;		/* the formula lets more pass than the condition does */
} Condition;

extern bool condition_match(TimeSearch *search, Node *qual, Condition *condition);
extern Expr *condition_as_equalities(Node *qual);

#endif
