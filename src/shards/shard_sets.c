/*
 * shard_sets.c
 *		Lists of shards in the current memory context, and as SQL values.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"

#include "base/compat.h"
#include "base/errors.h"
#include "shards/shard_sets.h"

static ShardList *
make_list(int count)
{
	ShardList *list = palloc(sizeof(ShardList) + count * sizeof(ShardRange));

	*list = (ShardList){.count = count, .named_twice = NO_SHARD};
	return list;
}

ShardList *
shards_none(void)
{
	return make_list(0);
}

/* Empty if last is before first. */
ShardList *
shards_between(int32 first, int32 last)
{
	ShardList *list = make_list(1);

	list->ranges[0] = (ShardRange){first, last};
	list->count = first <= last;
	return list;
}

ShardList *
shards_combine(const ShardList *a, Combination operation, const ShardList *b)
{
	ShardList *result = make_list(a->count + b->count);

	shard_list_combine(a, operation, b, result);
	return result;
}

int32
shards_first_common(const ShardList *a, const ShardList *b)
{
	ShardList *common = shards_combine(a, SET_AND, b);

	return common->count > 0 ? common->ranges[0].first : NO_SHARD;
}

/* In a list that moves shards, one that is named twice is more likely a slip than meant. */
ShardList *
shards_from_text(Datum value)
{
	text *written = DatumGetTextPP(value);
	Span span = {VARDATA_ANY(written), VARSIZE_ANY_EXHDR(written)};
	ShardList *list = palloc(shard_list_size(span));
	Problem problem;

	if (!shard_list_parse(span, list, &problem))
		report_problem(NULL, &problem, "list of shards",
					   span_of(abbreviate(pnstrdup(span.start, span.length))));
	if (list->named_twice != NO_SHARD)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the ranges in the list overlap at shard %d", list->named_twice)));
	return list;
}

/* An integer[] with the first and last shard of each range in turn. */
ShardList *
shards_from_array(Datum value)
{
	ArrayType *array = DatumGetArrayTypeP(value);
	ShardList *list = make_list(ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)) / 2);

	memcpy(list->ranges, ARR_DATA_PTR(array), list->count * sizeof(ShardRange));
	return list;
}

Datum
shards_to_array(const ShardList *list)
{
	Datum *ends = palloc(2 * sizeof(Datum) * list->count);
	int count = 0;

	for (int i = 0; i < list->count; i++)
	{
		ends[count++] = Int32GetDatum(list->ranges[i].first);
		ends[count++] = Int32GetDatum(list->ranges[i].last);
	}
	return PointerGetDatum(
		construct_array(ends, count, INT4OID, sizeof(int32), true, TYPALIGN_INT));
}
