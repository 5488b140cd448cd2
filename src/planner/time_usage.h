/*
 * time_usage.h
 *		Does a table's definition use get_ts()?
 */
#ifndef SNOWFLAKE_TIME_USAGE_H
#define SNOWFLAKE_TIME_USAGE_H

extern void time_usage_init(void);
extern bool table_uses_get_ts(Oid table, bool with_children);

#endif
