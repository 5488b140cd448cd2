/*
 * counted_rows.h
 *		Which values may be old serial ones, and how young their rows can be.
 */
#ifndef SNOWFLAKE_COUNTED_ROWS_H
#define SNOWFLAKE_COUNTED_ROWS_H

#include "id/layout.h"

/* Why a counted row is refused, which decides the hint.  The values are passed in plans. */
typedef enum Refusal
{
	REFUSE_TAKING,
	REFUSE_KEEPING,
	REFUSE_READING,
	REFUSE_REMOTE
} Refusal;

extern int64 counted_end(const Layout *layout);
extern IdRange counted_values(const Layout *layout, Oid type);
extern bool bound_is_time(const Layout *layout, int64 bound);
extern void counted_before_backfill(Oid table, AttrNumber column, const Layout *layout);
extern void counted_refuse(Oid table, AttrNumber column, Refusal why);

#endif
