/*
 * bounds.h
 *		Which ids pass a test of their time?
 */
#ifndef SNOWFLAKE_BOUNDS_H
#define SNOWFLAKE_BOUNDS_H

#include "id/layout.h"
#include "planner/undo_steps.h"

#define MAX_STEPS 32

/*
 * A test of the time: a word for each step from the time to what is tested, then one for the test,
 * and the values that they work with.  "get_ts(id)::date = $1" is "local day =", with $1.
 */
typedef struct Formula
{
	const char *words;
	const Operand *operands;
	int operand_count;
} Formula;

typedef struct MatchingIds
{
	IdRange possible;	  /* no other id passes */
	IdRange certain;	  /* each of these does */
	bool depends_on_zone; /* on the session's, or on its abbreviations */
} MatchingIds;

extern bool is_on_line(Oid type);
extern const char *test_word(int strategy);
extern MatchingIds formula_solve(const Formula *formula, const Layout *layout, bool in_any_zone);

#endif
