/*
 * bounds.c
 *		Which ids pass a test of their time?  The SQL functions that answer this within a plan.
 *
 * The test gives a span of values that pass.  Undoing the formula's steps, from the last to the
 * first, makes that a span of times, and the layout makes it a range of ids.  A rewritten condition
 * must not fail where the original did not.  So a bound is NULL where no id qualifies, and the
 * conversions saturate where a cast would overflow, as the comparison operators do.
 */
#include "postgres.h"

#include <math.h>

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "nodes/supportnodes.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/rangetypes.h"

#include "base/compat.h"
#include "base/sql_values.h"
#include "planner/bounds.h"

PG_FUNCTION_INFO_V1(snowflake_lower_bound);
PG_FUNCTION_INFO_V1(snowflake_upper_bound);
PG_FUNCTION_INFO_V1(snowflake_date_instant);
PG_FUNCTION_INFO_V1(snowflake_timestamp_instant);
PG_FUNCTION_INFO_V1(snowflake_first_match);
PG_FUNCTION_INFO_V1(snowflake_last_match);
PG_FUNCTION_INFO_V1(snowflake_range_decides);
PG_FUNCTION_INFO_V1(snowflake_match_support);
PG_FUNCTION_INFO_V1(snowflake_range_decides_support);

/* A filter calls a function for each row, mostly with the same arguments, so keep the answer. */
typedef struct CallCache
{
	const pg_tz *zone; /* NULL if there is no answer to use again */
	MatchingIds matches;
	bool can_compare; /* no argument changes behind its pointer */
	int varying_count;
	int varying[FUNC_MAX_ARGS];
	Operand arguments[FLEXIBLE_ARRAY_MEMBER];
} CallCache;

static const Edge line_start = {PG_INT64_MIN, PG_INT64_MIN};
static const Edge line_end = {PG_INT64_MAX, PG_INT64_MAX};
static const IdRange no_ids = {PG_INT64_MAX, PG_INT64_MIN};

static const char *const comparisons[] = {
	[BTLessStrategyNumber] = "<",	 [BTLessEqualStrategyNumber] = "<=",
	[BTEqualStrategyNumber] = "=",	 [BTGreaterEqualStrategyNumber] = ">=",
	[BTGreaterStrategyNumber] = ">",
};

const char *
test_word(int strategy)
{
	return comparisons[strategy];
}

static int
test_strategy(const char *word)
{
	for (int strategy = 1; strategy <= BTMaxStrategyNumber; strategy++)
		if (strcmp(word, comparisons[strategy]) == 0)
			return strategy;
	return InvalidStrategy;
}

static bool
is_number(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID || type == FLOAT4OID ||
		   type == FLOAT8OID || type == NUMERICOID;
}

bool
is_on_line(Oid type)
{
	return type == TIMESTAMPTZOID || type == TIMESTAMPOID || type == DATEOID ||
		   type == INTERVALOID || is_number(type);
}

static bool
is_whole(const Operand *number, float8 value)
{
	return value == rint(value) &&
		   (number->type != NUMERICOID ||
			DatumGetBool(DirectFunctionCall2(numeric_eq, number->value,
											 NumericGetDatum(int64_to_numeric((int64) value)))));
}

/* The edge just before the operand, or just after.  Only a fraction's is a little vague. */
static Edge
edge_at(const Operand *operand, bool after)
{
	int64 position;
	int64 error = 0;

	if (is_number(operand->type))
	{
		float8 value = number_as_float(operand->type, operand->value);

		/* NaN sorts after everything. */
		if (!(fabs(value) < 9e12))
			return value < 0 ? line_start : (Edge){8 * MILLION * MILLION * MILLION, PG_INT64_MAX};
		if (is_whole(operand, value))
			position = (int64) value * MILLION;
		else
		{
			position = (int64) (value * MILLION);
			error = 2 + (int64) (fabs(value) * 1e-9);
		}
	}
	else
		position = line_position(operand);

	position += after && position != PG_INT64_MAX;
	return (Edge){position - error, position + error};
}

static void
span_of_comparison(int strategy, const Operand *operand, PassingSpan *span)
{
	if (strategy >= BTEqualStrategyNumber)
		span->from = edge_at(operand, strategy == BTGreaterStrategyNumber);
	if (strategy <= BTEqualStrategyNumber)
		span->until = edge_at(operand, strategy != BTLessStrategyNumber);
}

/* From the least element to the greatest. */
static void
span_of_array(Datum array, Operand element, PassingSpan *span)
{
	ArrayIterator elements = array_create_iterator(DatumGetArrayTypeP(array), 0, NULL);

	*span = (PassingSpan){.from = line_end, .until = line_start, .has_holes = true};
	while (array_iterate(elements, &element.value, &element.isnull))
	{
		if (element.isnull)
			continue;
		span->from.earliest = Min(span->from.earliest, edge_at(&element, false).earliest);
		span->until.latest = Max(span->until.latest, edge_at(&element, true).latest);
	}
	array_free_iterator(elements);
}

static void
span_of_range(const Operand *range, PassingSpan *span)
{
	TypeCacheEntry *type = lookup_type_cache(range->type, TYPECACHE_RANGE_INFO);
	Oid bound_type = type->rngelemtype->type_id;
	RangeBound lower;
	RangeBound upper;
	bool empty;

	range_deserialize(type, DatumGetRangeTypeP(range->value), &lower, &upper, &empty);
	if (empty)
		span->until = line_start;
	if (!empty && !lower.infinite)
		span->from = edge_at(&(Operand){bound_type, false, lower.val}, !lower.inclusive);
	if (!empty && !upper.infinite)
		span->until = edge_at(&(Operand){bound_type, false, upper.val}, upper.inclusive);
}

/* False if the word is no test, or the operand is not of a type for it. */
static bool
test_span(const char *word, const Operand *operand, PassingSpan *span)
{
	Oid type = operand->type;
	bool is_array = strcmp(word, "in") == 0 && is_on_line(get_element_type(type));
	bool is_range = strcmp(word, "within") == 0 &&
					(type == TSTZRANGEOID || type == TSRANGEOID || type == DATERANGEOID);
	int strategy = test_strategy(word);

	if (!is_array && !is_range && (strategy == InvalidStrategy || !is_on_line(type)))
		return false;

	*span = (PassingSpan){.from = line_start, .until = line_end};
	if (operand->isnull)
		span->until = line_start;
	else if (is_array)
		span_of_array(operand->value, (Operand){.type = get_element_type(type)}, span);
	else if (is_range)
		span_of_range(operand, span);
	else
		span_of_comparison(strategy, operand, span);
	return true;
}

/* Anyone can call the SQL functions that lead here. */
__attribute__((noreturn)) static void
report_invalid(const Formula *formula)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("invalid formula \"%.100s\" for these operands", formula->words)));
}

static IdRange
ids_stamped(const Layout *layout, int64 from_us, int64 until_us)
{
	int64_t first;
	int64_t last;

	if (!layout_first_id_after(layout, millisecond_just_before(from_us), &first) ||
		!layout_last_id_through(layout, millisecond_just_before(until_us), &last) || first > last)
		return no_ids;
	return (IdRange){first, last};
}

/* For (get_ts(id), id) against (time, tie): of the ids of that very time, which pass? */
static IdRange
break_tie(const Layout *layout, int strategy, int64 time_us, const Operand *tie)
{
	bool upward = strategy > BTEqualStrategyNumber;
	bool strict = strategy == BTLessStrategyNumber || strategy == BTGreaterStrategyNumber;
	int64 after_us = time_us + (time_us != PG_INT64_MAX);
	IdRange beyond = upward ? ids_stamped(layout, after_us, PG_INT64_MAX)
							: ids_stamped(layout, PG_INT64_MIN, time_us);
	IdRange tied = ids_stamped(layout, time_us, after_us);
	int64 id = DatumGetInt64(tie->value);

	if (tie->isnull || (upward ? id > tied.last - strict : id < tied.first + strict) ||
		tied.first > tied.last)
		return beyond;
	return upward ? (IdRange){Max(tied.first, id + strict), layout_last_id(layout)}
				  : (IdRange){layout_first_id(layout), Min(tied.last, id - strict)};
}

/* In any zone, the answer holds whatever the session's settings are, and so is wider. */
MatchingIds
formula_solve(const Formula *formula, const Layout *layout, bool in_any_zone)
{
	const Step *chain[MAX_STEPS];
	int length = 0;
	int used = 0; /* operands */
	char *word = pstrdup(formula->words);
	MatchingIds matches = {.possible = no_ids, .certain = no_ids};
	PassingSpan span;

	for (char *space; (space = strchr(word, ' ')) != NULL; word = space + 1)
	{
		const Step *step;

		*space = '\0';
		step = step_named(word);
		if (step == NULL || length == MAX_STEPS)
			report_invalid(formula);
		chain[length++] = step;
		used += step->has_operand;
	}
	if (used >= formula->operand_count || !test_span(word, &formula->operands[used], &span))
		report_invalid(formula);

	/* Every step and test is strict. */
	for (int i = 0; i <= used; i++)
		if (formula->operands[i].isnull)
			return matches;

	/* One more operand is the id in a comparison of rows. */
	if (formula->operand_count > used + 1)
	{
		const Operand *row = formula->operands;

		if (length > 0 || row[0].type != TIMESTAMPTZOID || row[1].type != INT8OID)
			report_invalid(formula);
		matches.possible = matches.certain =
			break_tie(layout, test_strategy(word), line_position(&row[0]), &row[1]);
		return matches;
	}

	while (length-- > 0)
	{
		used -= chain[length]->has_operand;
		step_undo(chain[length], &formula->operands[used], in_any_zone, &span);
	}
	matches.possible = ids_stamped(layout, span.from.earliest, span.until.latest);
	if (!span.has_holes)
		matches.certain = ids_stamped(layout, span.from.latest, span.until.earliest);
	matches.depends_on_zone = span.depends_on_zone;
	return matches;
}

/* The smallest id for which get_ts(id) >= ts if inclusive, or > ts if not. */
Datum
snowflake_lower_bound(PG_FUNCTION_ARGS)
{
	TimestampTz ts = PG_GETARG_TIMESTAMPTZ(0);
	int64 after_ms = PG_GETARG_BOOL(1) ? millisecond_just_before(ts) : timestamp_to_ms(ts);
	int64_t id;

	if (!layout_first_id_after(PG_GETARG_LAYOUT(2), after_ms, &id))
		PG_RETURN_NULL();
	PG_RETURN_INT64(id);
}

/* The largest id for which get_ts(id) <= ts if inclusive, or < ts if not. */
Datum
snowflake_upper_bound(PG_FUNCTION_ARGS)
{
	TimestampTz ts = PG_GETARG_TIMESTAMPTZ(0);
	int64 through_ms = PG_GETARG_BOOL(1) ? timestamp_to_ms(ts) : millisecond_just_before(ts);
	int64_t id;

	if (!layout_last_id_through(PG_GETARG_LAYOUT(2), through_ms, &id))
		PG_RETURN_NULL();
	PG_RETURN_INT64(id);
}

Datum
snowflake_date_instant(PG_FUNCTION_ARGS)
{
	PG_RETURN_TIMESTAMPTZ(compat_date_instant(PG_GETARG_DATEADT(0)));
}

Datum
snowflake_timestamp_instant(PG_FUNCTION_ARGS)
{
	PG_RETURN_TIMESTAMPTZ(compat_timestamp_instant(PG_GETARG_TIMESTAMP(0)));
}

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

static pg_noinline const MatchingIds *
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
static inline const MatchingIds *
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
	const MatchingIds *matches = matches_of(fcinfo, 1);

	PG_RETURN_BOOL(PG_ARGISNULL(0) || holds(&matches->certain, PG_GETARG_INT64(0)) ||
				   !holds(&matches->possible, PG_GETARG_INT64(0)));
}

/* The answer is worked out once, unless an operand is a column, so rows are not charged for it. */
Datum
snowflake_match_support(PG_FUNCTION_ARGS)
{
	SupportRequestCost *request = (SupportRequestCost *) PG_GETARG_POINTER(0);

	if (!IsA(request, SupportRequestCost))
		PG_RETURN_POINTER(NULL);
	request->per_tuple = contain_var_clause(request->node) ? 10 * cpu_operator_cost : 0;
	PG_RETURN_POINTER(request);
}

/*
 * In "range_decides(...) OR condition", the bounds beside it already have the selectivity.
 *
 * The negative cost is a trick, and the only one in the planning of queries.  The condition hardly
 * ever runs, but the planner charges every row for both arms of an OR, and has no way to be told
 * otherwise.  It would then start parallel workers for one day's rows, and take up to half as long
 * again.  So this refunds the three operators of a condition such as "get_ts(id)::date = $1".
 * sql/time_queries.sql fails on a server where the cost then differs from that of the bare range.
 */
Datum
snowflake_range_decides_support(PG_FUNCTION_ARGS)
{
	Node *request = (Node *) PG_GETARG_POINTER(0);

	if (IsA(request, SupportRequestSelectivity))
		((SupportRequestSelectivity *) request)->selectivity = 1;
	else if (IsA(request, SupportRequestCost))
		((SupportRequestCost *) request)->per_tuple = -3 * cpu_operator_cost;
	else
		PG_RETURN_POINTER(NULL);
	PG_RETURN_POINTER(request);
}
