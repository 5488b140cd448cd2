/*
 * counted_rows.h
 *		Which values may be old serial ones, and how young their rows can be.
 */
#ifndef SNOWFLAKE_COUNTED_ROWS_H
#define SNOWFLAKE_COUNTED_ROWS_H

#include "id/layout.h"

extern int64 counted_end(const Layout *layout);
extern IdRange counted_values(const Layout *layout, Oid type);
extern bool bound_is_time(const Layout *layout, int64 bound);

#endif
