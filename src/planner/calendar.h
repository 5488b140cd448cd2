/*
 * calendar.h
 *		What time zones and the calendar do to a limit on a time.
 */
#ifndef SNOWFLAKE_CALENDAR_H
#define SNOWFLAKE_CALENDAR_H

#include "pgtime.h"

/* The times that these functions take: from about the year 1100 to about 97000. */
#define CALENDAR_MIN_US (USECS_PER_DAY * 365 * -900)
#define CALENDAR_MAX_US INT64CONST(3000000000000000000)
#define CALENDAR_MAX_MONTHS 12000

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

extern const Zone any_zone;

extern bool zone_from_name(const char *name, Zone *zone);
extern Offsets zone_offsets_near(const Zone *zone, int64 time_us);
extern int calendar_unit(Datum unit);
extern bool calendar_round_up(Datum unit, int64 *time_us);
extern int64 calendar_before_adding(int32 months, int64 time_us, bool latest);

#endif
