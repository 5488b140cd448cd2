/*
 * layout_text.c
 *		Presets, and the text of a layout: "[preset,] key=value, ...".
 *
 * Every Layout comes from layout_parse(), so the rest of the code relies on the
 * limits that it checks.  layout_print() writes text that parses back equal.
 */
#include "id/layout_text.h"

#include <stdio.h>
#include <string.h>

#include "id/iso_time.h"

#define COUNT(array) ((int) (sizeof(array) / sizeof((array)[0])))

/* A released preset never changes: stored ids and indexes depend on it. */
static const struct
{
	const char *name;
	Layout layout;
} presets[] = {
	/* epoch, tick scale, time, shard, datacenter, sequence, sequence first, unsigned */
	{"instagram", {1314220021721, 0, 41, 13, 0, 10, false, false, 0}},
	{"twitter", {1288834974657, 0, 41, 10, 5, 12, false, false, 0}},
	{"leaf", {1288834974657, 0, 41, 10, 0, 12, false, false, 0}},
	{"baidu", {1463673600000, 3, 28, 22, 0, 13, false, false, 0}},
	{"discord", {1420070400000, 0, 42, 10, 5, 12, false, false, 0}},
	{"sonyflake", {1409529600000, 1, 39, 16, 0, 8, true, false, 0}},
	{"mastodon", {0, 0, 48, 0, 0, 16, false, false, 0}},
	{"pgedge", {1672531200000, 0, 41, 10, 0, 12, false, false, 0}},
	{"tsid", {1577836800000, 0, 42, 10, 0, 12, false, false, 0}},
	{"js53", {1767225600000, 0, 41, 4, 0, 8, false, false, 0}},
};

const Layout *const layout_default = &presets[0].layout;

typedef enum Key
{
	KEY_EPOCH,
	KEY_TICK,
	KEY_TIME,
	KEY_SHARD,
	KEY_DATACENTER,
	KEY_SEQUENCE,
	KEY_ORDER,
	KEY_UNSIGNED
} Key;

static const struct
{
	const char *name;
	bool required; /* where there is no preset */
} keys[] = {
	[KEY_EPOCH] = {"epoch", true},
	[KEY_TICK] = {"tick", false},
	[KEY_TIME] = {"time", true},
	[KEY_SHARD] = {"shard", true},
	[KEY_DATACENTER] = {"datacenter", false},
	[KEY_SEQUENCE] = {"sequence", true},
	[KEY_ORDER] = {"order", false},
	[KEY_UNSIGNED] = {"unsigned", false},
};

static const char *const tick_names[LAYOUT_TICK_SCALES] = {"1ms", "10ms", "100ms", "1s"};

static int
find_preset(Span name)
{
	for (int i = 0; i < COUNT(presets); i++)
		if (span_is(name, presets[i].name))
			return i;
	return -1;
}

static int
find_key(Span name)
{
	for (int i = 0; i < COUNT(keys); i++)
		if (span_is(name, keys[i].name))
			return i;
	return -1;
}

static bool
hint_presets(Problem *out)
{
	for (int i = 0; i < COUNT(presets); i++)
	{
		problem_hint(out, i == 0 ? "The presets are " : ", ");
		problem_hint(out, presets[i].name);
	}
	return problem_hint(out, ".");
}

static bool
hint_keys(Problem *out)
{
	for (int i = 0; i < COUNT(keys); i++)
	{
		problem_hint(out, i == 0 ? "The keys are " : ", ");
		problem_hint(out, keys[i].name);
	}
	return problem_hint(out, ".");
}

/* Some generators make this mistake themselves, and their ids then need the epoch in 1970. */
static bool
hint_both_readings(int64_t number, Problem *out)
{
	char epoch[ISO_TIME_SIZE];

	problem_hint(out, "If it counts seconds, write \"epoch=");
	iso_time_print(number * 1000, epoch);
	problem_hint(out, epoch);
	problem_hint(
		out, "\". If your generator subtracts this very number from milliseconds, write \"epoch=");
	iso_time_print(number, epoch);
	problem_hint(out, epoch);
	return problem_hint(out, "\".");
}

/* Read as milliseconds, these mistakes would silently put the epoch near 1970. */
static bool
check_epoch_number(Span value, int64_t number, Problem *out)
{
	if (number >= 100000000 && number < 100000000000)
	{
		problem(out, PROBLEM_RANGE, "Epoch %.*s looks like seconds, not milliseconds.",
				SPAN_ARGS(value));
		return hint_both_readings(number, out);
	}
	if ((number >= 1970 && number <= 2200) || (number >= 19700101 && number <= 22001231))
	{
		problem(out, PROBLEM_RANGE, "Epoch %.*s looks like a date, not milliseconds.",
				SPAN_ARGS(value));
		return problem_hint(out, "Write a date as 2026-01-01.");
	}
	return true;
}

static bool
parse_epoch(Span value, int64_t *epoch_ms, Problem *out)
{
	if (span_to_number(value, epoch_ms))
	{
		if (!check_epoch_number(value, *epoch_ms, out))
			return false;
	}
	else if (!iso_time_parse(value, epoch_ms))
	{
		problem(out, PROBLEM_SYNTAX,
				"Epoch \"%.*s\" is neither Unix milliseconds nor a valid ISO 8601 time.",
				SPAN_ARGS(value));
		return problem_hint(out, "Name a fixed millisecond, such as 1767225600000, 2026-01-01 or "
								 "2026-01-01T09:00:00+09:00.");
	}
	return (*epoch_ms >= 0 && *epoch_ms <= LAYOUT_MAX_EPOCH_MS) ||
		   problem(out, PROBLEM_RANGE, "Epoch %.*s is outside the years 1970 to 9999.",
				   SPAN_ARGS(value));
}

static bool
parse_tick(Span value, uint8_t *tick_scale, Problem *out)
{
	Span unit = value;
	Span digits = span_take_digits(&unit);
	int64_t unit_ms = span_is(span_trim(unit), "ms") ? 1 : span_is(span_trim(unit), "s") ? 1000 : 0;
	int64_t count;

	if (span_to_number(digits, &count) && count <= 1000)
		for (*tick_scale = 0; *tick_scale < LAYOUT_TICK_SCALES; (*tick_scale)++)
			if (count * unit_ms == tick_scale_ms(*tick_scale))
				return true;
	return problem(out, PROBLEM_SYNTAX, "Tick \"%.*s\" is not 1ms, 10ms, 100ms or 1s.",
				   SPAN_ARGS(value));
}

static bool
parse_width(Key key, Span value, int min, int max, uint8_t *bits, Problem *out)
{
	int64_t number;
	bool is_number = span_to_number(value, &number);

	if (!is_number || number < min || number > max)
		return problem(out, is_number ? PROBLEM_RANGE : PROBLEM_SYNTAX,
					   "Key \"%s\" takes a width of %d to %d bits, not \"%.*s\".", keys[key].name,
					   min, max, SPAN_ARGS(value));
	*bits = (uint8_t) number;
	return true;
}

static bool
parse_value(Key key, bool has_value, Span value, Layout *layout, Problem *out)
{
	if (has_value != (key != KEY_UNSIGNED))
		return problem(out, PROBLEM_SYNTAX, "Key \"%s\" %s value.", keys[key].name,
					   has_value ? "takes no" : "needs a");

	switch (key)
	{
		case KEY_EPOCH:
			return parse_epoch(value, &layout->epoch_ms, out);
		case KEY_TICK:
			return parse_tick(value, &layout->tick_scale, out);
		case KEY_TIME:
			return parse_width(key, value, 1, 63, &layout->time_bits, out);
		case KEY_SHARD:
			return parse_width(key, value, 0, LAYOUT_MAX_SHARD_BITS, &layout->shard_bits, out);
		case KEY_DATACENTER:
			return parse_width(key, value, 0, LAYOUT_MAX_SHARD_BITS, &layout->datacenter_bits, out);
		case KEY_SEQUENCE:
			return parse_width(key, value, 1, LAYOUT_MAX_SEQUENCE_BITS, &layout->sequence_bits,
							   out);
		case KEY_ORDER:
			layout->sequence_first = span_is(value, "sequence_first");
			return layout->sequence_first || span_is(value, "shard_first") ||
				   problem(out, PROBLEM_SYNTAX,
						   "Order \"%.*s\" is not shard_first or sequence_first.",
						   SPAN_ARGS(value));
		case KEY_UNSIGNED:
			layout->is_unsigned = true;
			break;
	}
	return true;
}

/* Apply one "key=value" or flag, and mark its key as seen. */
static bool
parse_item(Span item, bool seen[], Layout *layout, Problem *out)
{
	Span name;
	bool has_value = span_cut(&item, '=', &name);
	int key = find_key(name);

	if (key < 0 && has_value)
	{
		problem(out, PROBLEM_SYNTAX, "Key \"%.*s\" is unknown.", SPAN_ARGS(name));
		return hint_keys(out);
	}
	if (key < 0 && find_preset(name) >= 0)
		return problem(out, PROBLEM_SYNTAX, "Preset \"%.*s\" must come first, and only one can.",
					   SPAN_ARGS(name));
	if (key < 0)
	{
		problem(out, PROBLEM_SYNTAX, "\"%.*s\" is neither a preset nor a key.", SPAN_ARGS(name));
		hint_presets(out);
		problem_hint(out, " ");
		return hint_keys(out);
	}
	if (seen[key])
		return problem(out, PROBLEM_SYNTAX, "Key \"%s\" is repeated.", keys[key].name);
	seen[key] = true;
	return parse_value((Key) key, has_value, item, layout, out);
}

static bool
check_complete(const bool seen[], Problem *out)
{
	for (int key = 0; key < COUNT(keys); key++)
	{
		if (keys[key].required && !seen[key])
		{
			problem(out, PROBLEM_SYNTAX, "Without a preset, key \"%s\" is required.",
					keys[key].name);
			return hint_presets(out);
		}
	}
	return true;
}

static bool
check_fields_agree(const Layout *layout, Problem *out)
{
	int total_bits = layout->time_bits + layout_time_shift(layout);

	if (total_bits > 64)
		return problem(out, PROBLEM_RANGE,
					   "Time, shard and sequence take %d bits together, and an id has 64.",
					   total_bits);
	if (layout->is_unsigned && total_bits != 64)
		return problem(out, PROBLEM_RANGE,
					   "An unsigned layout must use all 64 bits, and this one uses %d.",
					   total_bits);
	if (layout->datacenter_bits > layout->shard_bits)
		return problem(out, PROBLEM_RANGE, "A datacenter of %d bits does not fit a shard of %d.",
					   layout->datacenter_bits, layout->shard_bits);
	if (layout->epoch_ms % layout_tick_ms(layout) != 0)
		return problem(out, PROBLEM_RANGE, "The epoch is not a multiple of the tick, %s.",
					   tick_names[layout->tick_scale]);
	return true;
}

bool
layout_parse(Span text, Layout *layout, Problem *out)
{
	bool seen[COUNT(keys)] = {false};
	Span after_first = text;
	Span item;
	int preset;

	if (!check_length(text, PARSE_MAX_LENGTH, out))
		return false;

	span_cut(&after_first, ',', &item);
	preset = find_preset(item);
	*layout = preset >= 0 ? presets[preset].layout : (Layout){0};
	if (preset >= 0)
		text = after_first;

	while (text.length > 0)
	{
		span_cut(&text, ',', &item);
		if (item.length > 0 && !parse_item(item, seen, layout, out))
			return false;
	}
	return (preset >= 0 || check_complete(seen, out)) && check_fields_agree(layout, out);
}

void
layout_print(const Layout *layout, char out[LAYOUT_TEXT_SIZE])
{
	char epoch[ISO_TIME_SIZE];
	char datacenter[24] = "";

	for (int i = 0; i < COUNT(presets); i++)
	{
		if (memcmp(layout, &presets[i].layout, sizeof(Layout)) == 0)
		{
			(void) snprintf(out, LAYOUT_TEXT_SIZE, "%s", presets[i].name);
			return;
		}
	}

	iso_time_print(layout->epoch_ms, epoch);
	if (layout->datacenter_bits > 0)
		(void) snprintf(datacenter, sizeof(datacenter), ", datacenter=%d", layout->datacenter_bits);
	(void) snprintf(
		out, LAYOUT_TEXT_SIZE, "epoch=%s, tick=%s, time=%d, shard=%d%s, sequence=%d%s%s", epoch,
		tick_names[layout->tick_scale], layout->time_bits, layout->shard_bits, datacenter,
		layout->sequence_bits, layout->sequence_first ? ", order=sequence_first" : "",
		layout->is_unsigned ? ", unsigned" : "");
}
