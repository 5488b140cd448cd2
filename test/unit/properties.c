/*
 * properties.c
 *		Seeded properties of the pure code, over random layouts.  Prints TAP.
 */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "id/alphabet.h"
#include "id/counter.h"
#include "id/iso_time.h"
#include "id/layout_text.h"
#include "id/shard_list.h"
#include "id/spans.h"

#define ROUNDS 50000

#define REQUIRE(condition) \
	do \
	{ \
		if (!(condition)) \
		{ \
			printf("# line %d: %s\n", __LINE__, #condition); \
			return false; \
		} \
	} while (0)

static uint64_t state = 1025;

static uint64_t
random_bits(void)
{
	uint64_t high;

	state = state * 6364136223846793005U + 1;
	high = state >> 32;
	state = state * 6364136223846793005U + 1;
	return high << 32 | state >> 32;
}

/* Inclusive, and one time in four at an end, where the faults are. */
static int64_t
between(int64_t low, int64_t high)
{
	uint64_t choice = random_bits() % 8;

	if (choice < 2)
		return choice == 0 ? low : high;
	return low + (int64_t) (random_bits() % ((uint64_t) (high - low) + 1));
}

static Layout
random_layout(void)
{
	Layout layout = {0};

	layout.tick_scale = (uint8_t) between(0, LAYOUT_TICK_SCALES - 1);
	layout.epoch_ms = between(0, LAYOUT_MAX_EPOCH_MS);
	layout.epoch_ms -= layout.epoch_ms % layout_tick_ms(&layout);
	layout.shard_bits = (uint8_t) between(0, LAYOUT_MAX_SHARD_BITS);
	layout.datacenter_bits = (uint8_t) between(0, layout.shard_bits);
	layout.sequence_bits = (uint8_t) between(1, LAYOUT_MAX_SEQUENCE_BITS);
	layout.time_bits = (uint8_t) between(1, 64 - layout_time_shift(&layout));
	layout.sequence_first = between(0, 1);
	layout.is_unsigned = layout.time_bits + layout_time_shift(&layout) == 64 && between(0, 1);
	return layout;
}

static int64_t
random_time(const Layout *layout)
{
	return between(layout->epoch_ms, layout_last_stamp_ms(layout) + layout_tick_ms(layout) - 1);
}

static int64_t
random_id_at(const Layout *layout, int64_t time_ms)
{
	int32_t shard = (int32_t) between(0, layout_max_shard(layout));

	return layout_pack(layout, time_ms, shard, (int32_t) between(0, layout_max_sequence(layout)));
}

static bool
packing_and_decoding_are_inverses(const Layout *layout)
{
	int64_t time_ms = random_time(layout);
	int32_t shard = (int32_t) between(0, layout_max_shard(layout));
	int32_t sequence = (int32_t) between(0, layout_max_sequence(layout));
	int64_t id = layout_pack(layout, time_ms, shard, sequence);

	REQUIRE(layout_covers(layout, time_ms) && layout_holds_id(layout, id));
	REQUIRE(layout->is_unsigned || id >= 0);
	REQUIRE(layout_stamp_ms(layout, id) == time_ms - time_ms % layout_tick_ms(layout));
	REQUIRE(layout_shard(layout, id) == shard && layout_sequence(layout, id) == sequence);
	return true;
}

static bool
only_ids_are_held(const Layout *layout)
{
	int64_t first = layout_first_id(layout);
	int64_t last = layout_last_id(layout);

	REQUIRE(layout_holds_id(layout, first) && layout_holds_id(layout, last));
	REQUIRE(first == INT64_MIN || !layout_holds_id(layout, first - 1));
	REQUIRE(last == INT64_MAX || !layout_holds_id(layout, last + 1));
	REQUIRE(layout_stamp_ms(layout, last) <= LAYOUT_MAX_TIME_MS);
	return true;
}

static bool
order_follows_time(const Layout *layout)
{
	int64_t a = random_id_at(layout, random_time(layout));
	int64_t b = random_id_at(layout, random_time(layout));

	REQUIRE(layout_stamp_ms(layout, a) >= layout_stamp_ms(layout, b) || a < b);
	return true;
}

static bool
bounds_are_exact(const Layout *layout)
{
	int64_t id = random_id_at(layout, random_time(layout));
	int64_t stamp_ms = layout_stamp_ms(layout, id);
	int64_t time_ms = stamp_ms + between(-2, 2) * layout_tick_ms(layout) + between(-1, 1);
	int64_t bound;

	REQUIRE((layout_first_id_after(layout, time_ms, &bound) && id >= bound) ==
			(stamp_ms > time_ms));
	REQUIRE((layout_last_id_through(layout, time_ms, &bound) && id <= bound) ==
			(stamp_ms <= time_ms));
	if (layout_covers(layout, time_ms))
		REQUIRE((layout_min_id(layout, time_ms) <= id && id <= layout_max_id(layout, time_ms)) ==
				(stamp_ms <= time_ms && time_ms < stamp_ms + layout_tick_ms(layout)));
	REQUIRE(layout_min_id(layout, INT64_MIN) == layout_first_id(layout));
	REQUIRE(layout_max_id(layout, INT64_MAX) == INT64_MAX);
	return true;
}

static bool
layout_text_reads_back(const Layout *layout)
{
	char text[LAYOUT_TEXT_SIZE];
	Layout parsed;
	Problem problem;

	layout_print(layout, text);
	REQUIRE(layout_parse(span_of(text), &parsed, &problem));
	REQUIRE(memcmp(&parsed, layout, sizeof(Layout)) == 0);
	return true;
}

static bool
is_written_as(int64_t time_ms, const char *text)
{
	char printed[ISO_TIME_SIZE];
	int64_t parsed_ms;

	iso_time_print(time_ms, printed);
	return strcmp(printed, text) == 0 && iso_time_parse(span_of(text), &parsed_ms) &&
		   parsed_ms == time_ms;
}

/* Where 32 bits of seconds run out, and around leap days.  The C library may not reach so far. */
static bool
times_follow_the_calendar(const Layout *layout)
{
	static const struct
	{
		int64_t time_ms;
		const char *text;
	} known[] = {
		{0, "1970-01-01T00:00:00.000Z"},
		{951868799999, "2000-02-29T23:59:59.999Z"},
		{2147483648000, "2038-01-19T03:14:08.000Z"},
		{2208988800000, "2040-01-01T00:00:00.000Z"},
		{2240611199999, "2040-12-31T23:59:59.999Z"},
		{4107542400000, "2100-03-01T00:00:00.000Z"},
		{4294967296000, "2106-02-07T06:28:16.000Z"},
		{LAYOUT_MAX_EPOCH_MS, "9999-12-31T23:59:59.999Z"},
	};
	static const char *const impossible[] = {
		"2100-02-29", "2041-02-29", "2040-04-31",		"2040-00-01",		"2040-13-01",
		"2040-01-00", "2040-01-32", "2040-01-01T24:00", "2040-01-01T00:60", "2040-01-01T00:00:60"};
	int64_t sample = between(0, sizeof(known) / sizeof(*known) - 1);
	int64_t time_ms =
		between(0, sizeof(time_t) > 4 ? LAYOUT_MAX_EPOCH_MS / 1000 : INT32_MAX) * 1000;
	time_t seconds = (time_t) (time_ms / 1000);
	char text[ISO_TIME_SIZE];

	REQUIRE(is_written_as(known[sample].time_ms, known[sample].text));
	REQUIRE(strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S.000Z", gmtime(&seconds)) > 0);
	REQUIRE(is_written_as(time_ms, text));
	sample = between(0, sizeof(impossible) / sizeof(*impossible) - 1);
	REQUIRE(!iso_time_parse(span_of(impossible[sample]), &time_ms));
	return true;
}

static bool
id_text_reads_back(const Layout *layout)
{
	const Alphabet *alphabet = &alphabets[between(0, alphabet_count - 1)];
	uint64_t bits = layout_id_to_bits(layout, random_id_at(layout, random_time(layout)));
	char buffer[ALPHABET_TEXT_SIZE];
	Span text = alphabet_print(alphabet, bits, buffer);
	uint64_t parsed;
	Problem problem;

	REQUIRE(strlen(alphabet->digits) == alphabet->radix);
	REQUIRE(alphabet_parse(alphabet, text, bits, &parsed, &problem) && parsed == bits);
	REQUIRE(bits == 0 || !alphabet_parse(alphabet, text, bits - 1, &parsed, &problem));
	return true;
}

static bool
hex_and_base36_agree_with_libc_in_any_case(const Layout *layout)
{
	const Alphabet *alphabet = alphabet_find(span_of(between(0, 1) ? "hex" : "base36"));
	uint64_t bits = layout_id_to_bits(layout, random_id_at(layout, random_time(layout)));
	char buffer[ALPHABET_TEXT_SIZE];
	Span printed = alphabet_print(alphabet, bits, buffer);
	char text[ALPHABET_TEXT_SIZE + 1];
	uint64_t parsed;
	Problem problem;

	(void) snprintf(text, sizeof(text), "%.*s", SPAN_ARGS(printed));
	REQUIRE(strtoull(text, NULL, (int) alphabet->radix) == bits);
	REQUIRE(text[0] != '0' || strcmp(text, "0") == 0);
	for (char *at = text; *at != '\0'; at++)
	{
		REQUIRE(!isupper(*at));
		if (between(0, 1))
			*at = (char) toupper(*at);
	}
	REQUIRE(alphabet_parse(alphabet, span_of(text), bits, &parsed, &problem) && parsed == bits);
	return true;
}

/* Whatever the clock does, a step rises, is never stamped early, and leaves room for a burst. */
static bool
counter_steps_rise(const Layout *layout)
{
	int bits = layout->sequence_bits;
	int64_t tick = between(3, word_last_tick(bits) - 3);
	uint64_t word = (uint64_t) tick << bits | (uint64_t) between(0, layout_max_sequence(layout));
	int64_t now_tick = tick + between(-3, 3);
	int64_t wanted = between(1, INT64_C(2) << bits);
	Window window = {.sequence_bits = bits, .now_tick = now_tick, .secret = random_bits()};
	uint64_t first;
	uint64_t last;

	(void) window_step(&window, word, between(0, layout_max_shard(layout)), &first);
	last = word_run_end(first, wanted, bits);
	REQUIRE(first == word + 1 || word_tick(word + 1, bits) < now_tick);
	REQUIRE(first > word && word_tick(first, bits) >= now_tick);
	REQUIRE(word_tick(first, bits) == word_step_tick(word, now_tick, bits));
	REQUIRE(word_step_borrows(word, now_tick, bits) ==
			(word_tick(first, bits) > tick && word_tick(first, bits) > now_tick));
	REQUIRE(now_tick <= tick || word_sequence(first, bits) <= layout_max_sequence(layout) / 2);
	REQUIRE(last >= first && word_tick(last, bits) == word_tick(first, bits));
	REQUIRE((int64_t) (last - first) + 1 == wanted ||
			((int64_t) (last - first) < wanted &&
			 word_sequence(last, bits) == layout_max_sequence(layout)));
	return true;
}

/* A burst that fills each tick, and then waits for the next, gets every id of it. */
static bool
bursts_get_whole_ticks(const Layout *layout)
{
	int bits = layout->sequence_bits;
	Window window = {.sequence_bits = bits, .now_tick = between(1, word_last_tick(bits))};
	uint64_t tick_start = (uint64_t) window.now_tick << bits;
	uint64_t first;

	window.secret = random_bits();
	(void) window_step(&window, tick_start - 1, between(0, layout_max_shard(layout)), &first);
	REQUIRE(first == tick_start);
	return true;
}

/* Pearson's statistic has a mean of n - 1, and this allows more than six deviations over that. */
static bool
is_even(const int64_t *values, int count, int stride, int n)
{
	int seen[512] = {0};
	double expected = (double) count / stride / n;
	double statistic = 0;

	for (int i = 0; i < count; i += stride)
		seen[values[i] % n]++;
	for (int bucket = 0; bucket < n; bucket++)
		statistic += (seen[bucket] - expected) * (seen[bucket] - expected) / expected;
	return statistic < 1.4 * n + 50;
}

/* Each id opens a tick.  Its neighbours are the id before it, and that of the next shard. */
static bool
slow_ids_are_even_and_show_no_count(const Layout *layout)
{
	static int64_t ids[1 << 16], steps[1 << 16], across[1 << 16];
	int count = sizeof(ids) / sizeof(*ids);
	int bits = layout->sequence_bits;
	Packer packer = packer_make(layout);
	Window window = {.sequence_bits = bits, .now_tick = layout->epoch_ms};
	uint64_t word = 0;

	for (int i = 0; i < count; i++)
	{
		uint64_t before = word;
		uint64_t beside;

		window.now_tick += between(1, 100);
		window.secret = random_bits();
		(void) window_step(&window, 0, 1, &beside);
		(void) window_step(&window, before, 0, &word);
		ids[i] = packer_id(&packer, word, 0);
		steps[i] = (int64_t) (word - before);
		across[i] = (int64_t) ((word - beside) & low_bits(bits));
	}
	REQUIRE(is_even(steps, count, 1, 512) && is_even(across, count, 1, 512));
	for (int n = 2; n <= 512; n++)
		for (int stride = 1; stride <= 16; stride++)
			REQUIRE(is_even(ids, count, stride, n));
	return true;
}

/* Near enough to the clock for every order of the limits to come up. */
static int64_t
near(const Layout *layout, int64_t clock_ms)
{
	int64_t time_ms = clock_ms + between(-3, 6) * layout_tick_ms(layout) + between(-1, 1);

	return time_ms < 0 ? 0 : time_ms;
}

/*
 * The shortcut steps from the word as it is found, and asks only window_step().  It must
 * accept just what the generator would issue with no limit to deal with, and the same id.
 * The limits are worked out afresh here, in milliseconds.
 */
static bool
shortcut_and_generator_agree(const Layout *layout)
{
	int bits = layout->sequence_bits;
	int64_t tick_ms = layout_tick_ms(layout);
	int64_t clock_ms = random_time(layout);
	int64_t burst_ms = between(0, 5 * tick_ms);
	int64_t lead_ms = between(0, 5 * tick_ms);
	int64_t limit_ms = near(layout, clock_ms);
	Horizon horizon = {between(0, 3) ? 0 : limit_ms, limit_ms,
					   between(0, 3) ? limit_ms : limit_ms / 2};
	int64_t replicated_ms = between(0, 3) ? limit_ms : near(layout, clock_ms);
	int64_t found_tick = near(layout, clock_ms) / tick_ms;
	uint64_t found =
		found_tick > word_last_tick(bits)
			? 0
			: (uint64_t) found_tick << bits | (uint64_t) between(0, layout_max_sequence(layout));
	int32_t shard = (int32_t) between(0, layout_max_shard(layout));

	Window window =
		window_make(layout, &horizon, clock_ms, burst_ms, lead_ms, replicated_ms, random_bits());
	Packer packer = packer_make(layout);
	uint64_t word = word_unless_rewound(found, bits, tick_ms, &horizon);
	int64_t tick = word_step_tick(word, window.now_tick, bits);
	int64_t stamp_ms = tick * tick_ms;
	bool passed[LIMIT_COUNT] = {
		[LIMIT_LAYOUT] = stamp_ms > layout_last_stamp_ms(layout) || tick > word_last_tick(bits),
		[LIMIT_BURST] = stamp_ms > clock_ms + burst_ms,
		[LIMIT_LEAD] = stamp_ms > clock_ms + lead_ms,
		[LIMIT_RENEWAL] = stamp_ms > horizon.renew_ms,
		[LIMIT_STANDBY] = stamp_ms > replicated_ms,
	};
	bool any_passed = false;
	uint64_t by_generator;
	uint64_t by_shortcut;

	for (int limit = 0; limit < LIMIT_COUNT; limit++)
	{
		REQUIRE((tick > window.last_tick[limit]) == passed[limit]);
		any_passed |= passed[limit];
	}
	REQUIRE(stamp_ms > horizon.floor_ms && stamp_ms + tick_ms > clock_ms);
	REQUIRE(window_step(&window, word, shard, &by_generator) == !any_passed);
	REQUIRE(window_step(&window, found, shard, &by_shortcut) == (!any_passed && word == found));
	REQUIRE(word != found || by_shortcut == by_generator);
	REQUIRE(passed[LIMIT_LAYOUT] ||
			packer_id(&packer, by_generator, shard) ==
				layout_pack(layout, stamp_ms, shard, word_sequence(by_generator, bits)));
	return true;
}

/* Shards from "base" on, as a list that has room for any other, and as bits. */
typedef struct Sample
{
	ShardList *list;
	uint64_t members;
	uint64_t named_twice;
} Sample;

static Sample
random_shards(int32_t base)
{
	char text[512] = "";
	Sample sample = {malloc(shard_list_size((Span){text, sizeof(text)})), 0, 0};
	Problem problem;

	for (int64_t count = between(1, 12); count > 0; count--)
	{
		int first = (int) between(0, 57);
		int last = first + (int) between(0, 6);
		uint64_t range = low_bits(last - first + 1) << first;

		(void) snprintf(text + strlen(text), 30, "%d-%d, ", base + first, base + last);
		sample.named_twice |= sample.members & range;
		sample.members |= range;
	}
	if (!shard_list_parse(span_of(text), sample.list, &problem))
		abort();
	return sample;
}

static uint64_t
members_of(const ShardList *list, int32_t base)
{
	uint64_t found = 0;

	for (int shard = 0; shard < 64; shard++)
		found |= (uint64_t) (shard_list_find(list, base + shard) != NULL) << shard;
	return found;
}

static bool
shard_lists_hold_their_ranges(const Layout *layout)
{
	Sample sample = random_shards(0);
	uint64_t found = members_of(sample.list, 0);
	int32_t named_twice = sample.list->named_twice;

	free(sample.list);
	REQUIRE(found == sample.members);
	REQUIRE(named_twice == (sample.named_twice ? __builtin_ctzll(sample.named_twice) : NO_SHARD));
	return true;
}

static bool
shard_lists_combine_like_bits(const Layout *layout)
{
	int32_t base = between(0, 1) ? 0 : INT32_MAX - 63;
	Sample a = random_shards(base);
	Sample b = random_shards(base);
	Sample result = random_shards(base);
	Combination how = (Combination) between(SET_OR, SET_MINUS);
	uint64_t wanted[] = {[SET_OR] = a.members | b.members,
						 [SET_AND] = a.members & b.members,
						 [SET_MINUS] = a.members & ~b.members};
	int ranges;

	shard_list_combine(a.list, how, b.list, result.list);
	result.members = members_of(result.list, base);
	ranges = result.list->count;
	free(a.list);
	free(b.list);
	free(result.list);
	REQUIRE(result.members == wanted[how]);
	REQUIRE(ranges == __builtin_popcountll(wanted[how] & ~(wanted[how] << 1)));
	return true;
}

/* Time has 63 steps here, and a bit of "used" for each. */
static bool
spans_hold_no_used_time(const Layout *layout)
{
	Spans spans = {0};
	uint64_t used = 0;

	(void) layout;
	for (int step = 0; step < 24; step++)
	{
		int64_t limit = spans_limit_ms(&spans);
		int64_t last = spans_last_ms(&spans);
		int64_t later = limit + between(0, (62 - limit) / 4);
		PackedSpan packed = spans_pack(&spans);

		switch (random_bits() % 12)
		{
			case 0:
				later = between(0, later);
				spans_use_all(&spans, later);
				used |= low_bits((int) later + 1);
				break;
			case 1: /* a dump, which a tool may have spoiled */
				packed.values[1] += 8 * (int64_t) (random_bits() % 2);
				spans = (Spans){0};
				spans_restore(&spans, last, packed);
				break;
			case 2:
			case 3:
				(void) spans_go_back(&spans, between(0, limit));
				break;
			case 6:
				last = between(1, later + 1);
				spans_use_between(&spans, last, later);
				used |= low_bits((int) later + 1) & ~low_bits((int) last);
				break;
			case 4:
			case 5:
				spans_reach(&spans, later);
				used |= UINT64_C(1) << spans_limit_ms(&spans);
				break;
			default:
				spans_jump(&spans, later, 1);
				spans_reach(&spans, spans_limit_ms(&spans) + (spans_limit_ms(&spans) < 62));
				used |= UINT64_C(1) << spans_limit_ms(&spans);
		}

		REQUIRE(used >> spans_last_ms(&spans) <= 1);
		for (int i = 1; i < SPAN_COUNT; i++)
		{
			const TimeSpan *span = &spans.unused[i];

			REQUIRE(span->from_ms <= span->until_ms);
			REQUIRE(span->until_ms <= spans.unused[i - 1].from_ms);
			REQUIRE((used & low_bits((int) span->until_ms + 1)) >> span->from_ms <= 1);
		}
	}
	return true;
}

static bool
check(const char *name, bool (*property)(const Layout *))
{
	for (int round = 0; round < ROUNDS; round++)
	{
		Layout layout = random_layout();
		char text[LAYOUT_TEXT_SIZE];

		if (!property(&layout))
		{
			layout_print(&layout, text);
			printf("not ok - %s\n# round %d, layout %s\n", name, round, text);
			return false;
		}
	}
	printf("ok - %s\n", name);
	return true;
}

static bool
check_preset(const char *name, bool (*property)(const Layout *), const char *preset)
{
	Layout layout;
	Problem problem;
	bool passed = layout_parse(span_of(preset), &layout, &problem) && property(&layout);

	printf("%s - %s, in %s\n", passed ? "ok" : "not ok", name, preset);
	return passed;
}

#define CHECK_PRESET(property, preset) (passed &= check_preset(#property, property, preset))
#define CHECK(property) (passed &= check(#property, property))

int
main(void)
{
	bool passed = true;

	printf("1..17\n");
	CHECK(packing_and_decoding_are_inverses);
	CHECK(only_ids_are_held);
	CHECK(order_follows_time);
	CHECK(bounds_are_exact);
	CHECK(layout_text_reads_back);
	CHECK(times_follow_the_calendar);
	CHECK(id_text_reads_back);
	CHECK(hex_and_base36_agree_with_libc_in_any_case);
	CHECK(counter_steps_rise);
	CHECK(bursts_get_whole_ticks);
	CHECK_PRESET(slow_ids_are_even_and_show_no_count, "instagram");
	CHECK_PRESET(slow_ids_are_even_and_show_no_count, "twitter");
	CHECK_PRESET(slow_ids_are_even_and_show_no_count, "mastodon");
	CHECK(shortcut_and_generator_agree);
	CHECK(spans_hold_no_used_time);
	CHECK(shard_lists_hold_their_ranges);
	CHECK(shard_lists_combine_like_bits);
	return passed ? 0 : 1;
}
