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

#include "api/arguments.h"
#include "planner/time_steps.h"

PG_FUNCTION_INFO_V1(snowflake_first_match);
PG_FUNCTION_INFO_V1(snowflake_last_match);
PG_FUNCTION_INFO_V1(snowflake_range_decides);

typedef struct Memory
{
	const pg_tz *zone; /* NULL if there is no answer to use again */
	Matches matches;
	bool can_compare; /* no argument changes behind its pointer */
	int varying_count;
	int varying[FUNC_MAX_ARGS];
	Operand arguments[FLEXIBLE_ARRAY_MEMBER];
} Memory;

static Memory *
make_memory(FunctionCallInfo fcinfo, int first)
{
	Memory *memory = MemoryContextAllocZero(
		fcinfo->flinfo->fn_mcxt, offsetof(Memory, arguments) + PG_NARGS() * sizeof(Operand));

	memory->can_compare = true;
	for (int i = first; i < PG_NARGS(); i++)
	{
		memory->arguments[i].type = getBaseType(get_fn_expr_argtype(fcinfo->flinfo, i));
		if (get_fn_expr_arg_stable(fcinfo->flinfo, i))
			continue;
		memory->varying[memory->varying_count++] = i;
		memory->can_compare &= get_typbyval(memory->arguments[i].type);
	}
	return fcinfo->flinfo->fn_extra = memory;
}

static pg_noinline const Matches *
solve(FunctionCallInfo fcinfo, int first)
{
	Memory *memory =
		fcinfo->flinfo->fn_extra ? fcinfo->flinfo->fn_extra : make_memory(fcinfo, first);
	Formula formula = {TextDatumGetCString(required_arg(fcinfo, first + 1, "formula")),
					   memory->arguments + first + 2, PG_NARGS() - first - 2};

	memory->zone = NULL;
	for (int i = first; i < PG_NARGS(); i++)
	{
		memory->arguments[i].value = PG_GETARG_DATUM(i);
		memory->arguments[i].isnull = PG_ARGISNULL(i);
	}
	memory->matches =
		formula_solve(&formula, DatumGetLayout(required_arg(fcinfo, first, "layout")), false);
	memory->zone = memory->can_compare ? session_timezone : NULL;
	return &memory->matches;
}

/* The layout, the formula and its operands are the arguments from the first on. */
static inline const Matches *
matches_of(FunctionCallInfo fcinfo, int first)
{
	const Memory *memory = fcinfo->flinfo->fn_extra;

	if (memory == NULL || memory->zone != session_timezone)
		return solve(fcinfo, first);
	for (int i = 0; i < memory->varying_count; i++)
	{
		int n = memory->varying[i];

		if (memory->arguments[n].value != PG_GETARG_DATUM(n) ||
			memory->arguments[n].isnull != PG_ARGISNULL(n))
			return solve(fcinfo, first);
	}
	return &memory->matches;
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
