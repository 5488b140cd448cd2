/*
 * time_source.h
 *		Is an expression the time of an id in one of a query's relations?
 */
#ifndef SNOWFLAKE_TIME_SOURCE_H
#define SNOWFLAKE_TIME_SOURCE_H

#include "nodes/pathnodes.h"

/* The expression equals get_ts(id, layout). */
typedef struct IdTime
{
	Expr *id;
	Const *layout;
	Oid get_ts; /* InvalidOid if the expression is a column, and calls nothing */
} IdTime;

typedef struct IdTimeSearch
{
	PlannerInfo *root;
	Index relid;
	Oid get_ts;	   /* once it has been seen */
	List *columns; /* those that have been looked into */
} IdTimeSearch;

extern Node *id_time_unwrap(const IdTimeSearch *search, Node *expression);
extern bool id_time_find(IdTimeSearch *search, Node *expression, IdTime *id_time);
extern bool id_time_may_be_replaced(PlannerInfo *root, const IdTime *id_time);
extern uint32 relation_facts(PlannerInfo *root, Index relid);

#endif
