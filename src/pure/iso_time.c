/*
 * iso_time.c
 *		ISO 8601 text for an epoch.
 *
 * The server's date parser will not do here.  It follows DateStyle, TimeZone and
 * timezone_abbreviations and accepts "now", while the same layout text must mean
 * the same thing in every session, for ever.
 */
#include "pure/iso_time.h"

#include <stdio.h>
#include <time.h>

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
take_date(Span *text, struct tm *tm)
{
	if (!(take_digits(text, 4, &tm->tm_year) && span_skip(text, "-") &&
		  take_digits(text, 2, &tm->tm_mon) && span_skip(text, "-") &&
		  take_digits(text, 2, &tm->tm_mday)))
		return false;
	tm->tm_year -= 1900;
	tm->tm_mon -= 1;
	return true;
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
take_time(Span *text, struct tm *tm, int *fraction_ms)
{
	bool announced;

	*text = span_trim(*text);
	announced = span_skip(text, "t");
	*text = span_trim(*text);
	if (!take_digits(text, 2, &tm->tm_hour))
		return !announced;
	if (!span_skip(text, ":") || !take_digits(text, 2, &tm->tm_min))
		return false;
	if (!span_skip(text, ":"))
		return true;
	return take_digits(text, 2, &tm->tm_sec) &&
		   (!span_skip(text, ".") || take_fraction(text, fraction_ms));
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
	struct tm typed = {0};
	struct tm normal;
	int fraction_ms = 0;
	int offset_minutes;
	int64_t seconds;

	if (!take_date(&text, &typed) || !take_time(&text, &typed, &fraction_ms) ||
		!parse_zone(span_trim(text), &offset_minutes))
		return false;

	/* timegm() turns February 30 into March 2; an overflow changes the field that had it. */
	normal = typed;
	seconds = timegm(&normal);
	if (normal.tm_mon != typed.tm_mon || normal.tm_mday != typed.tm_mday ||
		normal.tm_hour != typed.tm_hour || normal.tm_min != typed.tm_min ||
		normal.tm_sec != typed.tm_sec)
		return false;

	*time_ms = (seconds - (int64_t) offset_minutes * 60) * 1000 + fraction_ms;
	return true;
}

/* For a time that is not before 1970. */
void
iso_time_print(int64_t time_ms, char out[ISO_TIME_SIZE])
{
	time_t seconds = (time_t) (time_ms / 1000);
	struct tm tm;
	size_t used = strftime(out, ISO_TIME_SIZE, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &tm));

	(void) snprintf(out + used, ISO_TIME_SIZE - used, ".%03dZ", (int) (time_ms % 1000));
}
