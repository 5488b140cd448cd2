/*
 * controls.h
 *		Moving the horizon on an operator's word.
 */
#ifndef SNOWFLAKE_CONTROLS_H
#define SNOWFLAKE_CONTROLS_H

extern void advance_everywhere(Oid function, int64 stamp_ms);

#endif
