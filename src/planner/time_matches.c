/*
 * time_matches.c
 *		The SQL functions that the time rewrite puts into plans for a chain of functions.
 *
 * A filter calls them for every row, mostly with the same arguments, so each call site
 * remembers its last answer.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/sql_values.h"
#include "planner/time_steps.h"

PG_FUNCTION_INFO_V1(snowflake_first_match);
PG_FUNCTION_INFO_V1(snowflake_last_match);
PG_FUNCTION_INFO_V1(snowflake_range_decides);

typedef struct CallCache
{
	const pg_tz *zone; /* NULL if there is no answer to use again */
	Matches matches;
	bool can_compare; /* no argument changes behind its pointer */
	int varying_count;
	int varying[FUNC_MAX_ARGS];
	Operand arguments[FLEXIBLE_ARRAY_MEMBER];
} CallCache;

static CallCache *
make_cache(FunctionCallInfo fcinfo, int first)
{
	CallCache *cache = MemoryContextAllocZero(
		fcinfo->flinfo->fn_mcxt, offsetof(CallCache, arguments) + PG_NARGS() * sizeof(Operand));

	cache->can_compare = true;
	for (int i = first; i < PG_NARGS(); i++)
	{
		cache->arguments[i].type = getBaseType(get_fn_expr_argtype(fcinfo->flinfo, i));
		if (get_fn_expr_arg_stable(fcinfo->flinfo, i))
			continue;
		cache->varying[cache->varying_count++] = i;
		cache->can_compare &= get_typbyval(cache->arguments[i].type);
	}
	return fcinfo->flinfo->fn_extra = cache;
}

static pg_noinline const Matches *
solve(FunctionCallInfo fcinfo, int first)
{
	CallCache *cache =
		fcinfo->flinfo->fn_extra ? fcinfo->flinfo->fn_extra : make_cache(fcinfo, first);
	Formula formula = {TextDatumGetCString(required_arg(fcinfo, first + 1, "formula")),
					   cache->arguments + first + 2, PG_NARGS() - first - 2};

	cache->zone = NULL;
	for (int i = first; i < PG_NARGS(); i++)
	{
		cache->arguments[i].value = PG_GETARG_DATUM(i);
		cache->arguments[i].isnull = PG_ARGISNULL(i);
	}
	cache->matches =
		formula_solve(&formula, DatumGetLayout(required_arg(fcinfo, first, "layout")), false);
	cache->zone = cache->can_compare ? session_timezone : NULL;
	return &cache->matches;
}

/* The layout, the formula and its operands are the arguments from the first on. */
static inline const Matches *
matches_of(FunctionCallInfo fcinfo, int first)
{
	const CallCache *cache = fcinfo->flinfo->fn_extra;

	if (cache == NULL || cache->zone != session_timezone)
		return solve(fcinfo, first);
	for (int i = 0; i < cache->varying_count; i++)
	{
		int n = cache->varying[i];

		if (cache->arguments[n].value != PG_GETARG_DATUM(n) ||
			cache->arguments[n].isnull != PG_ARGISNULL(n))
			return solve(fcinfo, first);
	}
	return &cache->matches;
}

Datum
snowflake_first_match(PG_FUNCTION_ARGS)
{
	const IdRange *ids = &matches_of(fcinfo, 0)->possible;

	fcinfo->isnull = ids->first > ids->last;
	PG_RETURN_INT64(ids->first);
}

Datum
snowflake_last_match(PG_FUNCTION_ARGS)
{
	const IdRange *ids = &matches_of(fcinfo, 0)->possible;

	fcinfo->isnull = ids->first > ids->last;
	PG_RETURN_INT64(ids->last);
}

static inline bool
holds(const IdRange *ids, int64 id)
{
	return id >= ids->first && id <= ids->last;
}

/* True outside the range too, so that a filter may test this before the bounds. */
Datum
snowflake_range_decides(PG_FUNCTION_ARGS)
{
	const Matches *matches = matches_of(fcinfo, 1);

	PG_RETURN_BOOL(PG_ARGISNULL(0) || holds(&matches->certain, PG_GETARG_INT64(0)) ||
				   !holds(&matches->possible, PG_GETARG_INT64(0)));
}
