/*
 * shard_ops.c
 *		Hash operator classes that put a row in remainder "shard % modulus".
 *
 * Only hash partitioning gets the shard for a hash, and it is known by its seed.
 * Every other use gets the ordinary integer hash, so a hash join or index that
 * picks one of these classes works as well as with the default.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "common/hashfn.h"
#include "utils/fmgrprotos.h"

#include "id/layout.h"

/* Only the position of the shard matters. */
static const Layout instagram_fields = {.shard_bits = 13, .sequence_bits = 10};
static const Layout twitter_fields = {.shard_bits = 10, .sequence_bits = 12};

/* Takes any integer, id or not: a table may hold old serial values. */
static Datum
hash_by_shard(const Layout *fields, int64 value, Datum seed)
{
	if (DatumGetUInt64(seed) != HASH_PARTITION_SEED)
		return DirectFunctionCall2(hashint8extended, Int64GetDatum(value), seed);

	/* Partitioning takes the remainder of hash_combine64(0, hash), which adds a constant. */
	return UInt64GetDatum((uint64) layout_shard(fields, value) - hash_combine64(0, 0));
}

#define SHARD_HASH(name, fields, get_argument) \
	PG_FUNCTION_INFO_V1(name); \
	Datum name(PG_FUNCTION_ARGS) \
	{ \
		return hash_by_shard(&(fields), get_argument(0), PG_GETARG_DATUM(1)); \
	} \
	extern int no_such_variable

SHARD_HASH(snowflake_shard_hash_int8, instagram_fields, PG_GETARG_INT64);
SHARD_HASH(snowflake_shard_hash_int4, instagram_fields, PG_GETARG_INT32);
SHARD_HASH(snowflake_twitter_shard_hash_int8, twitter_fields, PG_GETARG_INT64);
SHARD_HASH(snowflake_twitter_shard_hash_int4, twitter_fields, PG_GETARG_INT32);
