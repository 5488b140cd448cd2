/*
 * shard_list.c
 *		Sets of shards, and their text.
 */
#include "id/shard_list.h"

#include <stdlib.h>

bool
shard_parse(Span text, int32_t *shard)
{
	int64_t number;

	if (!span_to_number(text, &number) || number > INT32_MAX)
		return false;
	*shard = (int32_t) number;
	return true;
}

static bool
parse_range(Span item, ShardRange *range)
{
	Span first;
	bool has_last = span_cut(&item, '-', &first);

	return shard_parse(first, &range->first) &&
		   shard_parse(has_last ? item : first, &range->last) && range->first <= range->last;
}

static int
compare_ranges(const void *a, const void *b)
{
	return ((const ShardRange *) a)->first - ((const ShardRange *) b)->first;
}

static void
sort_and_merge(ShardList *list)
{
	int kept = 1;

	qsort(list->ranges, (size_t) list->count, sizeof(ShardRange), compare_ranges);
	for (int i = 1; i < list->count; i++)
	{
		ShardRange *previous = &list->ranges[kept - 1];

		if (list->ranges[i].first > previous->last)
		{
			list->ranges[kept++] = list->ranges[i];
			continue;
		}
		if (list->named_twice == NO_SHARD)
			list->named_twice = list->ranges[i].first;
		if (list->ranges[i].last > previous->last)
			previous->last = list->ranges[i].last;
	}
	list->count = kept;
}

size_t
shard_list_size(Span text)
{
	/* Each range but the last takes at least a digit and a comma. */
	size_t ranges = text.length > SHARD_LIST_MAX_LENGTH ? 0 : text.length / 2 + 1;

	return sizeof(ShardList) + ranges * sizeof(ShardRange);
}

bool
shard_list_parse(Span text, ShardList *list, Problem *out)
{
	if (!check_length(text, SHARD_LIST_MAX_LENGTH, out))
		return false;

	text = span_trim(text);
	*list = (ShardList){.named_twice = NO_SHARD};
	if (span_is(text, "none"))
		return true;
	if (span_is(text, "all"))
	{
		list->ranges[list->count++] = (ShardRange){0, INT32_MAX};
		return true;
	}

	do
	{
		Span item;
		ShardRange range;

		span_cut(&text, ',', &item);
		if (!parse_range(item, &range))
		{
			problem(out, PROBLEM_SYNTAX, "Item %d is neither a shard nor a rising range of shards.",
					list->count + 1);
			return problem_hint(out, "Write \"all\", \"none\", or a list like \"0-511, 4096\".");
		}
		list->ranges[list->count++] = range;
	} while (text.length > 0);

	sort_and_merge(list);
	return true;
}

/* The nth shard at which the list begins or ceases to hold; after an odd number, it holds. */
static int64_t
edge(const ShardList *list, int n)
{
	if (n == 2 * list->count)
		return INT64_MAX;
	return n % 2 == 0 ? list->ranges[n / 2].first : (int64_t) list->ranges[n / 2].last + 1;
}

static bool
in_result(bool in_a, Combination operation, bool in_b)
{
	return operation == SET_OR ? in_a || in_b : in_a && in_b == (operation == SET_AND);
}

void
shard_list_combine(const ShardList *a, Combination operation, const ShardList *b, ShardList *result)
{
	int passed_a = 0;
	int passed_b = 0;
	bool inside = false;

	*result = (ShardList){.named_twice = NO_SHARD};
	while (passed_a < 2 * a->count || passed_b < 2 * b->count)
	{
		int64_t at = edge(a, passed_a) < edge(b, passed_b) ? edge(a, passed_a) : edge(b, passed_b);

		while (edge(a, passed_a) == at)
			passed_a++;
		while (edge(b, passed_b) == at)
			passed_b++;
		if (inside == in_result(passed_a % 2, operation, passed_b % 2))
			continue;

		inside = !inside;
		if (inside)
			result->ranges[result->count].first = (int32_t) at;
		else
			result->ranges[result->count++].last = (int32_t) (at - 1);
	}
}

static int
compare_shard_to_range(const void *shard, const void *range)
{
	if (*(const int32_t *) shard < ((const ShardRange *) range)->first)
		return -1;
	return *(const int32_t *) shard > ((const ShardRange *) range)->last;
}

const ShardRange *
shard_list_find(const ShardList *list, int32_t shard)
{
	return bsearch(&shard, list->ranges, (size_t) list->count, sizeof(ShardRange),
				   compare_shard_to_range);
}
