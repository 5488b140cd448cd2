/*
 * spans.c
 *		Keeps the unused spans as the horizon moves, and packs one of them for a dump.
 */
#include <string.h>

#include "id/spans.h"

#define DAY_MS INT64_C(86400000)

/* One packed value is the start and a checksum, and the other the end and these flags. */
#define CHECKSUM_BITS 16
#define FLAG_BITS 3
#define IS_PACKED 1
#define IS_CURRENT 2
#define LEAD_IS_CHOSEN 4
#define LAST_PACKED_MS (INT64_MAX >> (CHECKSUM_BITS + 1))

static int64_t
later(int64_t a, int64_t b)
{
	return a > b ? a : b;
}

/* Returns the span that holds this time, or else the next one. */
static TimeSpan *
move_on(Spans *spans, int64_t time_ms)
{
	while (spans->current > 0 && time_ms > spans->unused[spans->current].until_ms)
		spans->skipped_ms = spans->unused[--spans->current].from_ms;
	return &spans->unused[spans->current];
}

/* Raise the limit.  If that takes it out of the current span, it may end up higher. */
void
spans_reach(Spans *spans, int64_t limit_ms)
{
	TimeSpan *span = move_on(spans, limit_ms);

	span->from_ms = later(span->from_ms, limit_ms);
}

/*
 * If a span was left by a wrong clock, the right one is in it for as long as the span is longer
 * than the time that has passed since.  The span before the first id is long by mere chance.
 */
static int64_t
worth_ms(const Spans *spans, int index)
{
	const TimeSpan *span = &spans->unused[index];
	int64_t length_ms = span->from_ms == 0 ? DAY_MS : span->until_ms - span->from_ms;

	if (span->from_ms == span->until_ms)
		return INT64_MIN;
	return length_ms - later(spans_limit_ms(spans) - span->until_ms, 0);
}

/* Raise the limit, past a time that stays unused.  That is remembered unless it is short. */
void
spans_jump(Spans *spans, int64_t to_ms, int64_t shortest_ms)
{
	TimeSpan skipped = {move_on(spans, to_ms)->from_ms, to_ms};
	int least = 0;

	spans_reach(spans, to_ms);
	if (skipped.until_ms - skipped.from_ms < shortest_ms)
		return;

	for (int i = 1; i < SPAN_COUNT; i++)
		if (i != spans->current && (least == 0 || worth_ms(spans, i) <= worth_ms(spans, least)))
			least = i;

	/* Close the hole that the least one leaves, and open one after the current span. */
	memmove(&spans->unused[least], &spans->unused[least + 1],
			(size_t) (SPAN_COUNT - 1 - least) * sizeof(TimeSpan));
	if (least < spans->current)
		spans->current--;
	for (int64_t i = SPAN_COUNT - 1; i > spans->current + 1; i--)
		spans->unused[i] = spans->unused[i - 1];
	spans->unused[spans->current + 1] = skipped;
}

/* Ids from elsewhere may have any stamp up to this one. */
void
spans_use_all(Spans *spans, int64_t until_ms)
{
	spans_reach(spans, until_ms);
	for (int64_t i = spans->current + 1; i < SPAN_COUNT; i++)
	{
		TimeSpan *span = &spans->unused[i];

		span->from_ms = until_ms < span->until_ms ? later(span->from_ms, until_ms) : span->until_ms;
	}
}

/* The same for ids that are stamped only from a time on. */
void
spans_use_between(Spans *spans, int64_t from_ms, int64_t until_ms)
{
	spans_reach(spans, until_ms);
	for (int64_t i = spans->current + 1; i < SPAN_COUNT; i++)
		if (spans->unused[i].until_ms >= from_ms)
			spans->unused[i].until_ms = later(spans->unused[i].from_ms, from_ms - 1);
}

/* Lower the limit to the first unused time from this one on.  False if there is none. */
bool
spans_go_back(Spans *spans, int64_t to_ms)
{
	for (int i = SPAN_COUNT - 1; i > spans->current; i--)
		if (later(spans->unused[i].from_ms, to_ms) < spans->unused[i].until_ms)
		{
			spans->current = i;
			spans_reach(spans, to_ms);
			if (spans->skipped_ms > spans_limit_ms(spans))
				spans->skipped_ms = spans_limit_ms(spans);
			return true;
		}
	return false;
}

/* Other tools write to sequences.  Only the start moves often, so it shares a value with this. */
static int64_t
checksum(int64_t from_ms, int64_t second_value)
{
	uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);

	return (int64_t) ((((uint64_t) from_ms * odd) ^ (uint64_t) second_value) * odd >>
					  (64 - CHECKSUM_BITS));
}

/* The current span after a rewind, and otherwise the one that a rewind would most likely want. */
PackedSpan
spans_pack(const Spans *spans)
{
	int64_t flags = IS_PACKED;
	int best = 1;
	int64_t second;
	TimeSpan span;

	/* A new database must leave them as a dump without them does. */
	if (spans_last_ms(spans) == 0)
		return (PackedSpan){{0, 0}};

	for (int i = 2; i < SPAN_COUNT; i++)
		if (worth_ms(spans, i) > worth_ms(spans, best))
			best = i;
	span = spans->unused[spans->current > 0 ? spans->current : best];
	if (span.until_ms > LAST_PACKED_MS)
		span = (TimeSpan){0, 0};
	if (spans->current > 0)
		flags |= IS_CURRENT;
	if (spans_limit_ms(spans) - spans->chosen_ms < DAY_MS &&
		(spans->current == 0 || span.until_ms > 0))
		flags |= LEAD_IS_CHOSEN;

	second = span.until_ms << FLAG_BITS | flags;
	return (PackedSpan){{span.from_ms << CHECKSUM_BITS | checksum(span.from_ms, second), second}};
}

/* Add the ids of a dump, which are no later than last_ms. */
void
spans_restore(Spans *spans, int64_t last_ms, PackedSpan packed)
{
	PackedSpan own = spans_pack(spans);
	TimeSpan span = {packed.values[0] >> CHECKSUM_BITS, packed.values[1] >> FLAG_BITS};
	int64_t flags = packed.values[1];

	if (memcmp(&packed, &own, sizeof(own)) == 0)
		flags = LEAD_IS_CHOSEN; /* an earlier release's dump, which has not set them */
	else if (packed.values[0] % (1 << CHECKSUM_BITS) != checksum(span.from_ms, packed.values[1]))
		flags = 0;

	span.from_ms = later(span.from_ms, spans_last_ms(spans));
	if ((flags & IS_PACKED) && span.from_ms < span.until_ms && span.until_ms <= last_ms)
	{
		spans_use_all(spans, span.from_ms);
		spans->current = 0;
		spans_jump(spans, span.until_ms, 1);
		spans_reach(spans, last_ms);
		if (flags & IS_CURRENT)
			spans->current = 1;
		last_ms = spans_limit_ms(spans);
	}
	else
		spans_use_all(spans, last_ms);

	if (flags & LEAD_IS_CHOSEN)
		spans->chosen_ms = later(spans->chosen_ms, last_ms);
}
