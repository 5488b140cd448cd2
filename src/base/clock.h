/*
 * clock.h
 *		Reading the clocks, and telling the log when the wall clock misbehaves.
 */
#ifndef SNOWFLAKE_CLOCK_H
#define SNOWFLAKE_CLOCK_H

#include <sys/time.h>
#include <time.h>

#include "port/atomics.h"

/* How far the clock must be out for a line in the log. */
#define CLOCK_FAR_MS 5000

/* What has been seen of the clock.  In shared memory. */
typedef struct ClockWatch
{
	int64 offset_ms; /* from the monotonic clock; under the renewal lock; 0 if never measured */
	pg_atomic_uint32 lag_logged;
} ClockWatch;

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

extern void clock_watch_lag(ClockWatch *watch, int64 lag_ms);
extern void clock_watch_renewal(ClockWatch *watch, int64 clock_ms, bool caught_up);

#endif
