/*
 * time_rewrite.h
 *		Lets comparisons on get_ts(id) use the index and partitions on id.
 */
#ifndef SNOWFLAKE_TIME_REWRITE_H
#define SNOWFLAKE_TIME_REWRITE_H

extern void time_rewrite_wake(void);
extern bool time_rewrite_is_hooked(void);

#endif
