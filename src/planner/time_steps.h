/*
 * time_steps.h
 *		Which ids can pass a test that is made some steps away from get_ts(id)?
 */
#ifndef SNOWFLAKE_TIME_STEPS_H
#define SNOWFLAKE_TIME_STEPS_H

#include "planner/time_comparison.h"
#include "id/layout.h"

#define MAX_STEPS 32

/* A test of the time: words for the steps, then one for the test, and what each works with. */
typedef struct Formula
{
	const char *words;
	const Operand *operands;
	int operand_count;
} Formula;

typedef struct Matches
{
	IdRange possible;	  /* no other id passes */
	IdRange certain;	  /* each of these does */
	bool exact;			  /* the two are the same */
	bool depends_on_zone; /* on the session's, or on its abbreviations */
} Matches;

extern Matches formula_solve(const Formula *formula, const Layout *layout, bool in_any_zone);

#endif
