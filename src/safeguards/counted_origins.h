/*
 * counted_origins.h
 *		Which column of ids does a value in a statement come from?
 */
#ifndef SNOWFLAKE_COUNTED_ORIGINS_H
#define SNOWFLAKE_COUNTED_ORIGINS_H

#include "nodes/pathnodes.h"

#include "id/layout.h"

typedef struct Origin
{
	Oid table;
	AttrNumber column;
	Layout layout;
	bool is_remote; /* in a table of Citus */
} Origin;

extern bool is_managed_by_citus(Oid table);
extern bool origin_may_be_time(Node *node);
extern bool origin_find(const PlannerInfo *root, Node *value, Origin *found);
extern bool origin_has_time_statistics(const Origin *origin);

static inline bool
origin_equal(const Origin *a, const Origin *b)
{
	return a->table == b->table && a->column == b->column;
}

#endif
