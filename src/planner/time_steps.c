/*
 * time_steps.c
 *		Which ids can pass a test that is made some steps away from get_ts(id)?
 *
 * The test is a span with two edges (time_comparison.c).  Each step is undone in turn, from the
 * last to the first, which moves the edges until they are times.  A step that does not quite keep
 * order, such as a zone's repeated hour, leaves doubt about an edge: its earliest and latest
 * positions part.  Moving them further apart is always safe, so a step that cannot be undone
 * just doubts everything, and leaves any error to the query's own condition.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/datetime.h"

#include "base/sql_values.h"
#include "planner/calendar.h"
#include "planner/time_steps.h"

/* One end of an edge, on its way back through a step. */
typedef struct Undoing
{
	int64 at;
	bool latest; /* or the earliest */
	const Operand *operand;
	int sign; /* -1 to subtract the operand */
	Zone zone;
} Undoing;

/* Outside these limits, move further into doubt.  False if that leaves nothing to undo. */
static bool
confine(Undoing *end, int64 least, int64 greatest)
{
	if (end->at < least)
		end->at = end->latest ? least : PG_INT64_MIN;
	else if (end->at > greatest)
		end->at = end->latest ? PG_INT64_MAX : greatest;
	return end->at >= least && end->at <= greatest;
}

static bool
confine_to_calendar(Undoing *end)
{
	return confine(end, CALENDAR_MIN_US, CALENDAR_MAX_US);
}

static bool
confine_to_line(Undoing *end)
{
	return confine(end, -CALENDAR_MAX_US, CALENDAR_MAX_US);
}

static int64
round_up(int64 value, int64 unit)
{
	return (value / unit + (value % unit > 0)) * unit;
}

/* Each of these returns false if it cannot undo the step. */

static bool
undo_local(Undoing *end)
{
	if (confine_to_calendar(end))
	{
		Offsets offsets = zone_offsets_near(&end->zone, end->at);

		end->at -= (end->latest ? offsets.least_s : offsets.greatest_s) * USECS_PER_SEC;
	}
	return true;
}

static bool
undo_instant(Undoing *end)
{
	if (confine_to_calendar(end))
	{
		Offsets offsets = zone_offsets_near(&end->zone, end->at);

		end->at += (end->latest ? offsets.greatest_s : offsets.least_s) * USECS_PER_SEC;
	}
	return true;
}

static bool
undo_shift(Undoing *end, int64 shift_us)
{
	if (shift_us < -CALENDAR_MAX_US || shift_us > CALENDAR_MAX_US)
		return false;
	if (confine_to_line(end))
		end->at -= end->sign * shift_us;
	return true;
}

static bool
undo_days(Undoing *end, int32 days)
{
	return undo_shift(end, line_position(&(Operand){DATEOID, false, Int32GetDatum(days)}));
}

/* PostgreSQL adds the months, then the days, each in local time, and then the rest. */
static bool
undo_interval(Undoing *end)
{
	const Interval *span = DatumGetIntervalP(end->operand->value);

	if (span->month < -CALENDAR_MAX_MONTHS || span->month > CALENDAR_MAX_MONTHS ||
		!undo_shift(end, span->time))
		return false;
	if (span->day != 0 && !(undo_instant(end) && undo_days(end, span->day) && undo_local(end)))
		return false;
	if (span->month != 0 && undo_instant(end) && confine_to_calendar(end))
	{
		end->at = calendar_before_adding(end->sign * span->month, end->at, end->latest);
		return undo_local(end);
	}
	return true;
}

static bool
undo_plus(Undoing *end)
{
	switch (end->operand->type)
	{
		case INTERVALOID:
			return undo_interval(end);
		case INT4OID:
			return undo_days(end, DatumGetInt32(end->operand->value));
		case DATEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return undo_shift(end, line_position(end->operand));
		default:
			return false;
	}
}

static bool
undo_minus(Undoing *end)
{
	end->sign = -1;
	return undo_plus(end);
}

/* The caller swaps the ends and the edges. */
static bool
undo_negate(Undoing *end)
{
	end->at = confine_to_line(end) ? 1 - end->at : ~end->at;
	return true;
}

static bool
undo_multiple(Undoing *end, int64 unit)
{
	if (confine_to_line(end))
		end->at = round_up(end->at, unit);
	return true;
}

static bool
undo_day(Undoing *end)
{
	return undo_multiple(end, USECS_PER_DAY);
}

static bool
undo_floor(Undoing *end)
{
	return undo_multiple(end, MILLION);
}

static bool
undo_bin(Undoing *end)
{
	int64 stride_us;

	if (end->operand->type != INTERVALOID || DatumGetIntervalP(end->operand->value)->month != 0)
		return false;
	stride_us = line_position(end->operand);
	return stride_us > 0 && stride_us <= CALENDAR_MAX_US && undo_multiple(end, stride_us);
}

static bool
undo_trunc(Undoing *end)
{
	return end->operand->type == TEXTOID &&
		   (!confine_to_calendar(end) || calendar_round_up(end->operand->value, &end->at));
}

/* A half may go either way. */
static bool
undo_nearest(Undoing *end, int64 unit)
{
	if (confine_to_line(end))
		end->at = round_up(end->at, unit) - unit / 2 + end->latest;
	return true;
}

static bool
undo_round(Undoing *end)
{
	return undo_nearest(end, MILLION);
}

static bool
undo_precision(Undoing *end)
{
	static const int64 units_us[] = {1000000, 100000, 10000, 1000, 100, 10, 1};
	uint32 digits = DatumGetUInt32(end->operand->value);

	return end->operand->type == INT4OID && digits < lengthof(units_us) &&
		   undo_nearest(end, units_us[digits]);
}

/* A double precision number is a few parts in 2^53 out. */
static bool
undo_float(Undoing *end)
{
	if (confine_to_line(end))
		end->at += (end->latest ? 1 : -1) * (Max(end->at, -end->at) >> 49);
	return true;
}

static bool
undo_epoch(Undoing *end)
{
	return undo_shift(end, POSTGRES_EPOCH_UNIX_MS * 1000);
}

static bool
undo_year(Undoing *end)
{
	if (confine(end, 1200 * MILLION, 90000 * MILLION))
		end->at =
			(date2j((int) (round_up(end->at, MILLION) / MILLION), 1, 1) - POSTGRES_EPOCH_JDATE) *
			USECS_PER_DAY;
	return true;
}

static bool
undo_day_count(Undoing *end)
{
	if (confine(end, -CALENDAR_MAX_US / SECS_PER_DAY, CALENDAR_MAX_US / SECS_PER_DAY))
		end->at *= SECS_PER_DAY;
	return true;
}

typedef enum StepZone
{
	NO_ZONE,
	SESSION_ZONE,
	OPERAND_ZONE
} StepZone;

typedef struct Step
{
	const char *word;
	bool (*undo)(Undoing *end);
	bool has_operand;
	StepZone zone;
} Step;

static const Step steps[] = {
	{"local", undo_local, false, SESSION_ZONE},	  {"instant", undo_instant, false, SESSION_ZONE},
	{"local_in", undo_local, true, OPERAND_ZONE}, {"instant_in", undo_instant, true, OPERAND_ZONE},
	{"plus", undo_plus, true, NO_ZONE},			  {"minus", undo_minus, true, NO_ZONE},
	{"later", undo_plus, true, SESSION_ZONE},	  {"earlier", undo_minus, true, SESSION_ZONE},
	{"negate", undo_negate, false, NO_ZONE},	  {"day", undo_day, false, NO_ZONE},
	{"trunc", undo_trunc, true, NO_ZONE},		  {"bin", undo_bin, true, NO_ZONE},
	{"precision", undo_precision, true, NO_ZONE}, {"epoch", undo_epoch, false, NO_ZONE},
	{"year", undo_year, false, NO_ZONE},		  {"day_count", undo_day_count, false, NO_ZONE},
	{"floor", undo_floor, false, NO_ZONE},		  {"round", undo_round, false, NO_ZONE},
	{"float", undo_float, false, NO_ZONE},
};

/* Anyone can call the SQL functions that lead here. */
static void
require(bool condition, const Formula *formula)
{
	if (!condition)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("invalid formula \"%.100s\" for these operands", formula->words)));
}

static const Step *
find_step(const char *word, const Formula *formula)
{
	const Step *step = steps;

	while (strcmp(step->word, word) != 0)
		require(++step < steps + lengthof(steps), formula);
	return step;
}

typedef struct Solving
{
	Passing span;
	bool in_any_zone;
	bool depends_on_zone;
} Solving;

static bool
find_zone(Solving *solving, const Step *step, const Operand *operand, Zone *zone)
{
	const Interval *span = step->has_operand && operand->type == INTERVALOID
							   ? DatumGetIntervalP(operand->value)
							   : NULL;
	bool is_hours = span != NULL && span->month == 0 && span->day == 0;
	char *name;

	*zone = (Zone){0};
	if (step->zone == NO_ZONE || (step->zone == SESSION_ZONE && is_hours))
		return true;

	if (step->zone == SESSION_ZONE)
		zone->rules = session_timezone;
	else if (is_hours && span->time > -USECS_PER_DAY && span->time < USECS_PER_DAY)
	{
		zone->offsets.least_s = zone->offsets.greatest_s = (long) (span->time / USECS_PER_SEC);
		return true;
	}
	else if (operand->type != TEXTOID ||
			 !zone_from_name(name = TextDatumGetCString(operand->value), zone))
		return false;
	else if (strchr(name, '/') != NULL || pg_strcasecmp(name, "UTC") == 0)
		return true; /* any other name is an abbreviation, or could be under other settings */

	solving->depends_on_zone = true;
	if (solving->in_any_zone)
		*zone = any_zone;
	return true;
}

static bool
undo_step(Solving *solving, const Step *step, const Operand *operand)
{
	Passing *span = &solving->span;
	int64 *ends[] = {&span->from.earliest, &span->from.latest, &span->until.earliest,
					 &span->until.latest};
	Zone zone;

	if (!find_zone(solving, step, operand, &zone))
		return false;
	for (int i = 0; i < 4; i++)
	{
		Undoing end = {
			.at = *ends[i], .latest = i % 2, .operand = operand, .sign = 1, .zone = zone};

		if (!step->undo(&end))
			return false;
		*ends[i] = end.at;
	}
	if (step->undo == undo_negate)
		*span = (Passing){.from = {span->until.latest, span->until.earliest},
						  .until = {span->from.latest, span->from.earliest},
						  .has_holes = span->has_holes};
	return true;
}

static const IdRange no_ids = {PG_INT64_MAX, PG_INT64_MIN};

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
Matches
formula_solve(const Formula *formula, const Layout *layout, bool in_any_zone)
{
	const Step *chain[MAX_STEPS];
	int length = 0;
	int used = 0; /* operands */
	char *word = pstrdup(formula->words);
	Solving solving = {.in_any_zone = in_any_zone};
	Matches matches = {.possible = no_ids, .certain = no_ids, .exact = true};
	const Passing *span = &solving.span;

	for (char *space; (space = strchr(word, ' ')) != NULL; word = space + 1)
	{
		*space = '\0';
		require(length < MAX_STEPS, formula);
		chain[length] = find_step(word, formula);
		used += chain[length++]->has_operand;
	}
	require(used < formula->operand_count &&
				test_span(word, &formula->operands[used], &solving.span),
			formula);
	for (int i = 0; i <= used; i++)
		if (formula->operands[i].isnull)
			return matches;

	if (formula->operand_count > used + 1)
	{
		const Operand *time = formula->operands;

		require(length == 0 && time[0].type == TIMESTAMPTZOID && time[1].type == INT8OID, formula);
		matches.possible = matches.certain =
			break_tie(layout, test_strategy(word), line_position(&time[0]), &time[1]);
		return matches;
	}

	while (length-- > 0)
	{
		used -= chain[length]->has_operand;
		if (!undo_step(&solving, chain[length], &formula->operands[used]))
			solving.span.from = solving.span.until = (Edge){PG_INT64_MIN, PG_INT64_MAX};
	}
	matches.possible = ids_stamped(layout, span->from.earliest, span->until.latest);
	if (!span->has_holes)
		matches.certain = ids_stamped(layout, span->from.latest, span->until.earliest);
	matches.exact = memcmp(&matches.possible, &matches.certain, sizeof(IdRange)) == 0;
	matches.depends_on_zone = solving.depends_on_zone;
	return matches;
}
