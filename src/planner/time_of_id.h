/*
 * time_of_id.h
 *		Is an expression the time of an id in one of a query's relations?
 */
#ifndef SNOWFLAKE_TIME_OF_ID_H
#define SNOWFLAKE_TIME_OF_ID_H

#include "planner/time_in_tables.h"

/* What one stage of a query's planning leaves for a later one. */
typedef struct QueryNotes
{
	List *parents_relied_on; /* OIDs of tables whose children must go on generating as they do */
	List *pruning_bounds;	 /* quals that others imply, and that only serve to choose partitions */
	List *pruned_tables;	 /* those that pruning.c has withheld such quals from */
} QueryNotes;

/* A search for the times of one relation's ids.  The caller fills in the first four. */
typedef struct TimeSearch
{
	PlannerInfo *root;
	Index relid;
	const RelOptInfo *rel; /* NULL if the planner may not have made it yet */
	QueryNotes *notes;

	/* A query may name the same time thousands of times, so remember the last answers. */
	Oid get_ts;
	const Var *column;
	TimeOfId column_source;
} TimeSearch;

extern Node *time_of_id_unwrap(const TimeSearch *search, Node *expression);
extern bool time_of_id_find(TimeSearch *search, Node *expression, TimeOfId *found);
extern bool time_of_id_is_of(const TimeOfId *time, Node *expression);
extern Expr *time_of_id_bigint(const TimeOfId *time);
extern uint32 relation_traits(PlannerInfo *root, Index relid);

#endif
