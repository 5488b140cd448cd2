/*
 * shard_list.c
 *		The text of a set of shards.
 */
#include "pure/shard_list.h"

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
			list->ranges[kept++] = list->ranges[i];
		else if (list->ranges[i].last > previous->last)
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
	list->count = 0;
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
