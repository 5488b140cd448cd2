/*
 * spans.h
 *		The spans of time in which no id was stamped, as far as they are remembered.
 *
 * Any time outside them counts as used, so forgetting a span is always safe.  One span is
 * current, and begins at the horizon's limit.  That is the first, which has no end, unless a
 * rewind went back into another.  Whoever enters a span must make its start the floor.
 */
#ifndef SNOWFLAKE_SPANS_H
#define SNOWFLAKE_SPANS_H

#include <stdbool.h>
#include <stdint.h>

#define SPAN_COUNT 5

/* The stamps later than from_ms, up to until_ms. */
typedef struct TimeSpan
{
	int64_t from_ms;
	int64_t until_ms;
} TimeSpan;

/* The row of snowflake_internal.spans, as it lies on the page.  Starts as all zeros. */
typedef struct Spans
{
	int64_t chosen_ms;	/* someone has accepted that ids lead the clock up to here */
	int64_t skipped_ms; /* where the limit last came out of ids from before a rewind */
	int64_t current;
	TimeSpan unused[SPAN_COUNT]; /* the latest first; some may be empty */
} Spans;

/* What a dump carries of them, as the values of two sequences. */
typedef struct PackedSpan
{
	int64_t values[2];
} PackedSpan;

extern void spans_reach(Spans *spans, int64_t limit_ms);
extern void spans_jump(Spans *spans, int64_t to_ms, int64_t shortest_ms);
extern void spans_use_all(Spans *spans, int64_t until_ms);
extern void spans_use_between(Spans *spans, int64_t from_ms, int64_t until_ms);
extern bool spans_go_back(Spans *spans, int64_t to_ms);
extern PackedSpan spans_pack(const Spans *spans);
extern void spans_restore(Spans *spans, int64_t last_ms, PackedSpan packed);

static inline int64_t
spans_limit_ms(const Spans *spans)
{
	return spans->unused[spans->current].from_ms;
}

/* No id is later than this, whether from before a rewind or after it. */
static inline int64_t
spans_last_ms(const Spans *spans)
{
	return spans->unused[0].from_ms;
}

static inline TimeSpan
spans_clear(const Spans *spans)
{
	return (TimeSpan){spans->skipped_ms,
					  spans->current > 0 ? spans->unused[spans->current].until_ms : INT64_MAX};
}

#endif
