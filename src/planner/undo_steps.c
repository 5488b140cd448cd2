/*
 * undo_steps.c
 *		Carrying the span of values that pass a test back through the steps that led to them.
 *
 * To undo a step f is to move each edge e to the least x for which f(x) >= e.  A step that does not
 * quite keep order, such as a zone's repeated hour, leaves doubt about that: the edge's earliest
 * and latest positions part.  Moving them further apart is always safe, so a step that cannot be
 * undone just doubts everything, and leaves any error to the query's own condition.  The server's
 * functions do the calendar's work.  They must not fail, so they get no time near their limits.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/int.h"
#include "parser/scansup.h"
#include "utils/builtins.h"

#include "base/compat.h"
#include "planner/undo_steps.h"

/* The times that we hand to the calendar: from about the year 1100 to about 97000. */
#define CALENDAR_MIN_US (USECS_PER_DAY * 365 * -900)
#define CALENDAR_MAX_US INT64CONST(3000000000000000000)
#define CALENDAR_MAX_MONTHS 12000

/* A user can make up a POSIX zone that is 168 hours from Greenwich, and one more in summer. */
#define MAX_OFFSET_S (170L * SECS_PER_HOUR)

/* Seconds east of Greenwich. */
typedef struct Offsets
{
	long least_s;
	long greatest_s;
} Offsets;

typedef struct Zone
{
	pg_tz *rules; /* or NULL, for any of these: */
	Offsets offsets;
} Zone;

/* One end of an edge, on its way back through a step. */
struct Undoing
{
	int64 at;
	bool latest; /* or the earliest */
	const Operand *operand;
	int sign; /* -1 to subtract the operand */
	Zone zone;
};

static const Zone any_zone = {.offsets = {-MAX_OFFSET_S, MAX_OFFSET_S}};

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

/* The token for a unit of date_trunc() or a field of extract(), or UNKNOWN_FIELD. */
int
calendar_unit(Datum unit)
{
	char *name = TextDatumGetCString(unit);
	int token;

	name = downcase_identifier(name, (int) strlen(name), false, true);
	return DecodeUnits(0, name, &token) == UNITS || DecodeSpecial(0, name, &token) == RESERV
			   ? token
			   : UNKNOWN_FIELD;
}

/* Reads the name as AT TIME ZONE does.  False if that would fail. */
static bool
zone_from_name(const char *name, Zone *zone)
{
	int offset_s = 0;

	*zone = any_zone;
	if (strlen(name) > TZ_STRLEN_MAX)
		return false;
	switch (compat_zone_abbreviation(downcase_identifier(name, (int) strlen(name), false, true),
									 &offset_s))
	{
		case TZ:
		case DTZ:
			zone->offsets = (Offsets){offset_s, offset_s};
			return true;
		case DYNTZ:
			return true; /* it may mean an offset that its zone has at another time */
		default:
			zone->rules = pg_tzset(name);
			return zone->rules != NULL;
	}
}

/*
 * The offsets that can bear on a time, local or not, if none is larger than these.  A
 * conversion moves a time by up to twice that, and PostgreSQL looks for a change from a day
 * before the local time.
 */
static Offsets
narrow_offsets(const pg_tz *rules, pg_time_t time_s, Offsets known)
{
	long reach_s = 3 * Max(labs(known.least_s), labs(known.greatest_s)) + SECS_PER_DAY;
	pg_time_t from_s = time_s - reach_s;
	Offsets found = {MAX_OFFSET_S, -MAX_OFFSET_S};
	int more;

	do
	{
		long offset_s;
		long next_offset_s;
		int is_dst;
		pg_time_t change_s = 0;

		more = pg_next_dst_boundary(&from_s, &offset_s, &is_dst, &change_s, &next_offset_s, &is_dst,
									rules);
		if (more < 0)
			return known;
		found = (Offsets){Min(found.least_s, offset_s), Max(found.greatest_s, offset_s)};
		from_s = change_s;
	} while (more && from_s <= time_s + reach_s);
	return found;
}

/* A zone's offset can jump by a day either way, so assume nothing, and read its rules. */
static Offsets
zone_offsets_near(const Zone *zone, int64 time_us)
{
	pg_time_t time_s = timestamptz_to_time_t(time_us);
	Offsets offsets;

	if (zone->rules == NULL)
		return zone->offsets;
	offsets = narrow_offsets(zone->rules, time_s, any_zone.offsets);
	return offsets.least_s == offsets.greatest_s ? offsets
												 : narrow_offsets(zone->rules, time_s, offsets);
}

static int64
add_interval(int64 time_us, Interval span)
{
	return DatumGetTimestamp(DirectFunctionCall2(timestamp_pl_interval, TimestampGetDatum(time_us),
												 IntervalPGetDatum(&span)));
}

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

/* From a time to its local time. */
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

/* From a local time to the time. */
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

/*
 * The last days of a long month all land on the last day of a short one, and there they are out of
 * order.  So near the end of a month, the latest position is four days on.
 */
static bool
undo_months(Undoing *end, int32 months)
{
	struct pg_tm fields;
	fsec_t fraction;

	if (!confine_to_calendar(end))
		return true;
	(void) timestamp2tm(end->at, NULL, &fields, &fraction, NULL, NULL);
	end->at = add_interval(end->at, (Interval){.month = -end->sign * months});
	if (end->latest && fields.tm_mday >= 28)
		end->at += 4 * USECS_PER_DAY;
	return true;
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
	return span->month == 0 ||
		   (undo_instant(end) && undo_months(end, span->month) && undo_local(end));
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

/* Moves to the first time from here on that date_trunc() leaves as it is. */
static bool
undo_truncation(Undoing *end, Datum unit)
{
	static const struct
	{
		int token;
		Interval length;
	} units[] = {
		{DTK_MICROSEC, {.time = 1}},
		{DTK_MILLISEC, {.time = 1000}},
		{DTK_SECOND, {.time = USECS_PER_SEC}},
		{DTK_MINUTE, {.time = USECS_PER_MINUTE}},
		{DTK_HOUR, {.time = USECS_PER_HOUR}},
		{DTK_DAY, {.day = 1}},
		{DTK_WEEK, {.day = 7}},
		{DTK_MONTH, {.month = 1}},
		{DTK_QUARTER, {.month = 3}},
		{DTK_YEAR, {.month = 12}},
		{DTK_DECADE, {.month = 120}},
		{DTK_CENTURY, {.month = 1200}},
		{DTK_MILLENNIUM, {.month = 12000}},
	};
	int token = calendar_unit(unit);

	if (!confine_to_calendar(end))
		return true;
	for (size_t i = 0; i < lengthof(units); i++)
		if (units[i].token == token)
		{
			Datum before =
				DirectFunctionCall2(timestamp_trunc, unit, TimestampGetDatum(end->at - 1));

			end->at = add_interval(DatumGetTimestamp(before), units[i].length);
			return true;
		}
	return false;
}

static bool
undo_trunc(Undoing *end)
{
	return end->operand->type == TEXTOID && undo_truncation(end, end->operand->value);
}

/* From a local time to its date. */
static bool
undo_day(Undoing *end)
{
	if (confine_to_calendar(end))
	{
		Datum day_before = DirectFunctionCall1(timestamp_date, TimestampGetDatum(end->at - 1));

		end->at = DatumGetTimestamp(
			DirectFunctionCall1(date_timestamp, DateADTGetDatum(DatumGetDateADT(day_before) + 1)));
	}
	return true;
}

static int64
round_up(int64 value, int64 unit)
{
	return (value / unit + (value % unit > 0)) * unit;
}

static bool
undo_multiple(Undoing *end, int64 unit)
{
	if (confine_to_line(end))
		end->at = round_up(end->at, unit);
	return true;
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
	return undo_shift(end, -SetEpochTimestamp());
}

static bool
undo_year(Undoing *end)
{
	if (confine(end, 1200 * MILLION, 90000 * MILLION))
	{
		struct pg_tm new_year = {
			.tm_year = (int) (round_up(end->at, MILLION) / MILLION), .tm_mon = 1, .tm_mday = 1};

		(void) tm2timestamp(&new_year, 0, NULL, &end->at);
	}
	return true;
}

/* From the time between two dates to the number of days. */
static bool
undo_day_count(Undoing *end)
{
	if (confine(end, -CALENDAR_MAX_US / SECS_PER_DAY, CALENDAR_MAX_US / SECS_PER_DAY))
		end->at *= SECS_PER_DAY;
	return true;
}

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

/* NULL if there is none. */
const Step *
step_named(const char *word)
{
	for (size_t i = 0; i < lengthof(steps); i++)
		if (strcmp(steps[i].word, word) == 0)
			return &steps[i];
	return NULL;
}

/* The zone in which the step works.  False if the operand names none. */
static bool
find_zone(const Step *step, const Operand *operand, Zone *zone, bool *depends_on_session)
{
	const Interval *span = step->has_operand && operand->type == INTERVALOID
							   ? DatumGetIntervalP(operand->value)
							   : NULL;
	bool is_hours = span != NULL && span->month == 0 && span->day == 0;
	char *name;

	*zone = (Zone){0};
	*depends_on_session = step->zone == SESSION_ZONE && !is_hours;
	if (*depends_on_session)
		zone->rules = session_timezone;
	if (step->zone != OPERAND_ZONE)
		return true;

	if (is_hours && span->time > -USECS_PER_DAY && span->time < USECS_PER_DAY)
	{
		zone->offsets.least_s = zone->offsets.greatest_s = (long) (span->time / USECS_PER_SEC);
		return true;
	}
	if (operand->type != TEXTOID)
		return false;

	/* Any other name is an abbreviation, or could be one under other settings. */
	name = TextDatumGetCString(operand->value);
	*depends_on_session =
		strchr(name, '/') == NULL && !(COMPAT_UTC_IS_FIXED && pg_strcasecmp(name, "UTC") == 0);
	return zone_from_name(name, zone);
}

/* In any zone, the new span holds whatever the session's settings are, and so is wider. */
void
step_undo(const Step *step, const Operand *operand, bool in_any_zone, PassingSpan *span)
{
	int64 *ends[] = {&span->from.earliest, &span->from.latest, &span->until.earliest,
					 &span->until.latest};
	bool depends_on_session;
	Zone zone;
	bool undone = find_zone(step, operand, &zone, &depends_on_session);

	span->depends_on_zone |= depends_on_session;
	if (depends_on_session && in_any_zone)
		zone = any_zone;
	for (int i = 0; i < 4 && undone; i++)
	{
		Undoing end = {
			.at = *ends[i], .latest = i % 2, .operand = operand, .sign = 1, .zone = zone};

		undone = step->undo(&end);
		*ends[i] = end.at;
	}

	if (!undone)
		span->from = span->until = (Edge){PG_INT64_MIN, PG_INT64_MAX};
	else if (step->undo == undo_negate)
	{
		Edge from = span->from;

		span->from = (Edge){span->until.latest, span->until.earliest};
		span->until = (Edge){from.latest, from.earliest};
	}
}
