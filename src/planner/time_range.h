/*
 * time_range.h
 *		One condition on the time of an id, as a range of ids.
 */
#ifndef SNOWFLAKE_TIME_RANGE_H
#define SNOWFLAKE_TIME_RANGE_H

#include "planner/time_chain.h"
#include "planner/time_functions.h"

typedef struct Replacement
{
	Expr *lower; /* id >= ..., or NULL */
	Expr *upper;
	List *rest; /* what else must hold */
} Replacement;

typedef struct RangeOptions
{
	TimeFunctions functions;
	bool keep_original; /* as it is, beside the range */
	bool prunes;		/* a range that is known while planning can leave tables out */
	bool reads_few;		/* rows, so that planning is most of the cost */
} RangeOptions;

static inline bool
condition_is_bare(const Condition *condition)
{
	return condition->is_comparison && condition->link_count == 0;
}

extern Replacement range_replace(const RangeOptions *options, const Condition *condition,
								 Expr *qual);
extern void range_forget_pruning(RelOptInfo *parent);
extern bool range_repeats_condition(const RestrictInfo *qual);
extern Expr *range_end(const RangeOptions *options, const IdTime *id_time, bool upper);

#endif
