/*
 * time_comparison.c
 *		The values that pass a comparison, as a span of one line of integers.
 *
 * Times, dates, intervals and numbers all go on that line, in their own order.  Whatever
 * is too large for it lands on its ends.
 */
#include "postgres.h"

#include <math.h>

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "common/int.h"
#include "utils/array.h"
#include "utils/date.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/rangetypes.h"
#include "utils/timestamp.h"

#include "planner/time_comparison.h"

static const Edge line_start = {PG_INT64_MIN, PG_INT64_MIN};
static const Edge line_end = {PG_INT64_MAX, PG_INT64_MAX};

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

int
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

static int64
sum_on_line(int64 count, int64 unit, int64 rest)
{
	int64 sum;

	if (pg_mul_s64_overflow(count, unit, &sum) || pg_add_s64_overflow(sum, rest, &sum))
		return (float8) count * (float8) unit + (float8) rest < 0 ? PG_INT64_MIN : PG_INT64_MAX;
	return sum;
}

/* Of anything but a number.  A month has 30 days, as it has when intervals are compared. */
int64
line_position(const Operand *operand)
{
	const Interval *span;

	if (operand->type == DATEOID)
		return sum_on_line(DatumGetDateADT(operand->value), USECS_PER_DAY, 0);
	if (operand->type != INTERVALOID)
		return DatumGetTimestamp(operand->value);
	span = DatumGetIntervalP(operand->value);
	return sum_on_line((int64) span->month * DAYS_PER_MONTH + span->day +
						   span->time / USECS_PER_DAY,
					   USECS_PER_DAY, span->time % USECS_PER_DAY);
}

static float8
as_float(const Operand *number)
{
	switch (number->type)
	{
		case INT2OID:
			return DatumGetInt16(number->value);
		case INT4OID:
			return DatumGetInt32(number->value);
		case INT8OID:
			return (float8) DatumGetInt64(number->value);
		case FLOAT4OID:
			return DatumGetFloat4(number->value);
		case FLOAT8OID:
			return DatumGetFloat8(number->value);
		default:
			return DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, number->value));
	}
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
		float8 value = as_float(operand);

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
span_of_comparison(int strategy, const Operand *operand, Passing *span)
{
	if (strategy >= BTEqualStrategyNumber)
		span->from = edge_at(operand, strategy == BTGreaterStrategyNumber);
	if (strategy <= BTEqualStrategyNumber)
		span->until = edge_at(operand, strategy != BTLessStrategyNumber);
}

/* From the least element to the greatest. */
static void
span_of_array(Datum array, Operand element, Passing *span)
{
	ArrayIterator elements = array_create_iterator(DatumGetArrayTypeP(array), 0, NULL);

	*span = (Passing){.from = line_end, .until = line_start, .has_holes = true};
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
span_of_range(const Operand *range, Passing *span)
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
bool
test_span(const char *word, const Operand *operand, Passing *span)
{
	Oid type = operand->type;
	bool is_array = strcmp(word, "in") == 0 && is_on_line(get_element_type(type));
	bool is_range = strcmp(word, "within") == 0 &&
					(type == TSTZRANGEOID || type == TSRANGEOID || type == DATERANGEOID);
	int strategy = test_strategy(word);

	if (!is_array && !is_range && (strategy == InvalidStrategy || !is_on_line(type)))
		return false;

	*span = (Passing){.from = line_start, .until = line_end};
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
