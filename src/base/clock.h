/*
 * clock.h
 *		Reading the clocks, and converting Unix milliseconds to and from timestamptz.
 */
#ifndef SNOWFLAKE_CLOCK_H
#define SNOWFLAKE_CLOCK_H

#include <sys/time.h>
#include <time.h>

#include "utils/timestamp.h"

#define POSTGRES_EPOCH_UNIX_MS ((POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * INT64CONST(86400000))

/* How far the clock must be out for a line in the log. */
#define CLOCK_FAR_MS 5000

/* The clock of clock_timestamp(), and on Linux cheaper than clock_gettime(). */
static inline int64
clock_now_ms(void)
{
	struct timeval now;

	gettimeofday(&now, NULL);
	return (int64) now.tv_sec * 1000 + (uint32) now.tv_usec / 1000;
}

static inline int64
clock_monotonic_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64) now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Rounds down.  The infinities land outside every layout, on the proper side. */
static inline int64
timestamp_to_ms(TimestampTz timestamp)
{
	return timestamp / 1000 - (timestamp % 1000 < 0) + POSTGRES_EPOCH_UNIX_MS;
}

static inline int64
millisecond_just_before(TimestampTz timestamp)
{
	return timestamp_to_ms(TIMESTAMP_IS_NOBEGIN(timestamp) ? timestamp : timestamp - 1);
}

static inline TimestampTz
timestamp_from_ms(int64 time_ms)
{
	return (time_ms - POSTGRES_EPOCH_UNIX_MS) * 1000;
}

#endif
