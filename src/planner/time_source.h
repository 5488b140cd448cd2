/*
 * time_source.h
 *		Is an expression the time of an id in one of a query's relations?
 */
#ifndef SNOWFLAKE_TIME_SOURCE_H
#define SNOWFLAKE_TIME_SOURCE_H

#include "nodes/pathnodes.h"

/* The expression equals get_ts(id, layout). */
typedef struct Stamp
{
	Expr *id;
	Const *layout;
	Oid get_ts; /* InvalidOid if the expression is a column, and calls nothing */
} Stamp;

typedef struct StampSearch
{
	PlannerInfo *root;
	Index relid;
	Oid get_ts;	   /* once it has been seen */
	List *columns; /* those that have been looked into */
} StampSearch;

extern Node *stamp_unwrap(const StampSearch *search, Node *expression);
extern bool stamp_find(StampSearch *search, Node *expression, Stamp *stamp);
extern bool stamp_may_be_replaced(PlannerInfo *root, const Stamp *stamp);
extern uint32 relation_facts(PlannerInfo *root, Index relid);

#endif
