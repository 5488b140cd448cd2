/*
 * stored_calls.h
 *		Omitted layouts in indexes, constraints, views and the like; and the watch on DDL.
 */
#ifndef SNOWFLAKE_STORED_CALLS_H
#define SNOWFLAKE_STORED_CALLS_H

extern void stored_calls_init(void);
extern void stored_calls_check_at_commit(void);
extern bool stored_calls_may_use(Oid function);
extern Oid stored_calls_view(void);

#endif
