/*
 * set_inlining.h
 *		Inlining a bound schema's next_ids().
 */
#ifndef SNOWFLAKE_SET_INLINING_H
#define SNOWFLAKE_SET_INLINING_H

extern void set_inlining_init(void);

#endif
