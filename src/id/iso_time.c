/*
 * iso_time.c
 *		ISO 8601 text for an epoch.
 *
 * The server's date parser will not do here.  It follows DateStyle, TimeZone and
 * timezone_abbreviations and accepts "now", while the same layout text must mean
 * the same thing in every session, for ever.  Nor will the C library's calendar,
 * which ends in 2038 where time_t has 32 bits.
 */
#include "id/iso_time.h"

#define DAY_MS INT64_C(86400000)

/* A time on the Gregorian calendar.  Months and days count from 1. */
typedef struct CivilTime
{
	int year;
	int month;
	int day;
	int hour;
	int minute;
	int second;
	int fraction_ms;
} CivilTime;

static int
days_in_month(int year, int month)
{
	static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
	bool is_leap_year = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);

	return days[month - 1] + (month == 2 && is_leap_year);
}

/* Counted from the year 0, which is a leap year. */
static int
days_before_year(int year)
{
	return year * 365 + (year + 3) / 4 - (year + 99) / 100 + (year + 399) / 400;
}

/* No field is negative, since each was read from digits. */
static bool
civil_is_valid(const CivilTime *civil)
{
	return civil->month >= 1 && civil->month <= 12 && civil->day >= 1 &&
		   civil->day <= days_in_month(civil->year, civil->month) && civil->hour < 24 &&
		   civil->minute < 60 && civil->second < 60;
}

static int64_t
civil_to_ms(const CivilTime *civil)
{
	int days = days_before_year(civil->year) - days_before_year(1970) + civil->day - 1;
	int seconds = (civil->hour * 60 + civil->minute) * 60 + civil->second;

	for (int month = 1; month < civil->month; month++)
		days += days_in_month(civil->year, month);
	return days * DAY_MS + (int64_t) seconds * 1000 + civil->fraction_ms;
}

static CivilTime
civil_from_ms(int64_t time_ms)
{
	int days = (int) (time_ms / DAY_MS) + days_before_year(1970);
	int seconds = (int) (time_ms % DAY_MS / 1000);
	CivilTime civil = {
		.year = days / 366, /* never too late */
		.month = 1,
		.hour = seconds / 3600,
		.minute = seconds / 60 % 60,
		.second = seconds % 60,
		.fraction_ms = (int) (time_ms % 1000),
	};

	while (days_before_year(civil.year + 1) <= days)
		civil.year++;
	civil.day = days - days_before_year(civil.year) + 1;
	while (civil.day > days_in_month(civil.year, civil.month))
		civil.day -= days_in_month(civil.year, civil.month++);
	return civil;
}

static bool
take_digits(Span *text, size_t count, int *value)
{
	int64_t number;

	if (text->length < count || !span_to_number((Span){text->start, count}, &number))
		return false;
	text->start += count;
	text->length -= count;
	*value = (int) number;
	return true;
}

static bool
take_date(Span *text, CivilTime *civil)
{
	return take_digits(text, 4, &civil->year) && span_skip(text, "-") &&
		   take_digits(text, 2, &civil->month) && span_skip(text, "-") &&
		   take_digits(text, 2, &civil->day);
}

/* Digits past the third must be zeros: an epoch is never rounded. */
static bool
take_fraction(Span *text, int *fraction_ms)
{
	size_t length_before = text->length;
	int digit;

	for (int weight = 100; take_digits(text, 1, &digit); weight /= 10)
	{
		if (weight == 0 && digit != 0)
			return false;
		*fraction_ms += digit * weight;
	}
	return text->length < length_before;
}

/* Nothing, or [T]HH:MM[:SS[.fff]]. */
static bool
take_time(Span *text, CivilTime *civil)
{
	bool announced;

	*text = span_trim(*text);
	announced = span_skip(text, "t");
	*text = span_trim(*text);
	if (!take_digits(text, 2, &civil->hour))
		return !announced;
	if (!span_skip(text, ":") || !take_digits(text, 2, &civil->minute))
		return false;
	if (!span_skip(text, ":"))
		return true;
	return take_digits(text, 2, &civil->second) &&
		   (!span_skip(text, ".") || take_fraction(text, &civil->fraction_ms));
}

/* Nothing, Z, UTC, GMT, or a sign and HH[[:]MM]. */
static bool
parse_zone(Span text, int *offset_minutes)
{
	int sign;
	int hours;
	int minutes = 0;

	*offset_minutes = 0;
	if (text.length == 0 || span_is(text, "z") || span_is(text, "utc") || span_is(text, "gmt"))
		return true;

	sign = span_skip(&text, "+") ? 1 : span_skip(&text, "-") ? -1 : 0;
	if (sign == 0 || !take_digits(&text, 2, &hours))
		return false;
	if ((span_skip(&text, ":") || text.length > 0) && !take_digits(&text, 2, &minutes))
		return false;
	*offset_minutes = sign * (hours * 60 + minutes);
	return text.length == 0 && hours < 16 && minutes < 60;
}

bool
iso_time_parse(Span text, int64_t *time_ms)
{
	CivilTime civil = {0};
	int offset_minutes;

	if (!take_date(&text, &civil) || !take_time(&text, &civil) ||
		!parse_zone(span_trim(text), &offset_minutes) || !civil_is_valid(&civil))
		return false;

	*time_ms = civil_to_ms(&civil) - (int64_t) offset_minutes * 60 * 1000;
	return true;
}

static char *
put_digits(char *out, int count, int value, char suffix)
{
	for (int i = count - 1; i >= 0; i--, value /= 10)
		out[i] = (char) ('0' + value % 10);
	out[count] = suffix;
	return out + count + 1;
}

/* For a time from 1970 to 9999. */
void
iso_time_print(int64_t time_ms, char out[ISO_TIME_SIZE])
{
	CivilTime civil = civil_from_ms(time_ms);

	out = put_digits(out, 4, civil.year, '-');
	out = put_digits(out, 2, civil.month, '-');
	out = put_digits(out, 2, civil.day, 'T');
	out = put_digits(out, 2, civil.hour, ':');
	out = put_digits(out, 2, civil.minute, ':');
	out = put_digits(out, 2, civil.second, '.');
	out = put_digits(out, 3, civil.fraction_ms, 'Z');
	*out = '\0';
}
