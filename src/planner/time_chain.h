/*
 * time_chain.h
 *		Recognising a condition on the time of an id.
 */
#ifndef SNOWFLAKE_TIME_CHAIN_H
#define SNOWFLAKE_TIME_CHAIN_H

#include "lib/stringinfo.h"

#include "planner/time_source.h"

typedef struct Condition
{
	IdTime id_time;
	Node *subject;		  /* the expression that is tested */
	StringInfoData words; /* and operands: a formula, as time_steps.c reads it */
	List *operands;
	int link_count; /* of functions around the time */
	int step_count;
	int strategy;		/* how the time itself is compared; for a set of values, as by "=" */
	bool is_comparison; /* with one value */
	bool is_weaker;		/* the formula lets more pass than the condition does */
} Condition;

extern bool condition_match(IdTimeSearch *search, Node *qual, Condition *condition);
extern Expr *condition_as_equalities(Node *qual);

#endif
