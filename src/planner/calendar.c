/*
 * calendar.c
 *		What time zones and the calendar do to a limit on a time.
 *
 * A zone's offset can jump by a day, either way, and a user can make up a zone that is a
 * week from Greenwich.  So nothing is assumed of a zone: its rules are read near the limit.
 */
#include "postgres.h"

#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/datetime.h"

#include "base/compat.h"
#include "planner/calendar.h"

/* A POSIX zone may be 168 hours out, and one more in summer. */
#define MAX_OFFSET_S (170L * SECS_PER_HOUR)

const Zone any_zone = {.offsets = {-MAX_OFFSET_S, MAX_OFFSET_S}};

/* Reads the name as AT TIME ZONE does.  False if that would fail. */
bool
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

/* Just one, unless the zone changes its clocks within a few days. */
Offsets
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

static int64
add_interval(int64 time_us, Interval span)
{
	return DatumGetTimestamp(DirectFunctionCall2(timestamp_pl_interval, TimestampGetDatum(time_us),
												 IntervalPGetDatum(&span)));
}

/* To the first time that date_trunc() leaves as it is.  False if it would not take the unit. */
bool
calendar_round_up(Datum unit, int64 *time_us)
{
	int token = calendar_unit(unit);

	for (size_t i = 0; i < lengthof(units); i++)
		if (units[i].token == token)
		{
			Datum before =
				DirectFunctionCall2(timestamp_trunc, unit, TimestampGetDatum(*time_us - 1));

			*time_us = add_interval(DatumGetTimestamp(before), units[i].length);
			return true;
		}
	return false;
}

/*
 * From when does adding the months reach the time?  The last days of a long month all land on
 * the last day of a short one, out of order, so there the earliest and latest answers differ.
 */
int64
calendar_before_adding(int32 months, int64 time_us, bool latest)
{
	int64 before_us = add_interval(time_us, (Interval){.month = -months});
	struct pg_tm fields;
	fsec_t fraction;

	(void) timestamp2tm(time_us, NULL, &fields, &fraction, NULL, NULL);
	return latest && fields.tm_mday >= 28 ? before_us + 4 * USECS_PER_DAY : before_us;
}
