/*
 * shard_list.h
 *		A set of shards, written like "0-511, 4096", "all" or "none".
 */
#ifndef SNOWFLAKE_SHARD_LIST_H
#define SNOWFLAKE_SHARD_LIST_H

#include "id/parsing.h"

/* In bytes.  It has room for 40,000 ranges of the largest shards. */
#define SHARD_LIST_MAX_LENGTH 1048576

#define NO_SHARD (-1)

typedef struct ShardRange
{
	int32_t first;
	int32_t last;
} ShardRange;

typedef struct ShardList
{
	int count;
	int32_t named_twice; /* the lowest shard at which the text overlapped, or NO_SHARD */
	ShardRange ranges[]; /* ascending and disjoint */
} ShardList;

typedef enum Combination
{
	SET_OR,
	SET_AND,
	SET_MINUS
} Combination;

extern bool shard_parse(Span text, int32_t *shard);

/* The list to fill must have shard_list_size() bytes. */
extern size_t shard_list_size(Span text);
extern bool shard_list_parse(Span text, ShardList *list, Problem *out);

/* The result needs room for the ranges of both.  No two of its ranges touch. */
extern void shard_list_combine(const ShardList *a, Combination operation, const ShardList *b,
							   ShardList *result);

/* The range that holds the shard, or NULL. */
extern const ShardRange *shard_list_find(const ShardList *list, int32_t shard);

#endif
