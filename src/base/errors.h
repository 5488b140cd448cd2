/*
 * errors.h
 *		The errors that several SQL functions raise.
 */
#ifndef SNOWFLAKE_ERRORS_H
#define SNOWFLAKE_ERRORS_H

#include "access/xact.h"

#include "id/layout.h"
#include "id/parsing.h"

#define REPORTS_ERROR __attribute__((noreturn, cold)) extern

REPORTS_ERROR void report_null(const char *name);
REPORTS_ERROR void report_bad_id(const Layout *layout, int64 id);
REPORTS_ERROR void report_bad_field(const char *field, int64 value, int32 max);
REPORTS_ERROR void report_time_outside(const Layout *layout, const char *what, int64 time_ms);

extern void report_problem(Node *context, const Problem *problem, const char *what, Span text);
extern char *time_ms_to_cstring(int64 time_ms);
extern const char *abbreviate(const char *value);
extern void check_can_write(Oid function);

/* A transaction on a standby is read-only. */
static inline bool
can_write(void)
{
	return !IsInParallelMode() && !XactReadOnly;
}

/* Reject rather than mask: a masked id would decode as some other id. */
static inline int64
checked_id(const Layout *layout, int64 id)
{
	if (unlikely(!layout_holds_id(layout, id)))
		report_bad_id(layout, id);
	return id;
}

/* Likewise, a masked shard would issue another shard's ids. */
static inline int32
checked_field(const char *field, int64 value, int32 max)
{
	if (unlikely((uint64) value > (uint64) max))
		report_bad_field(field, value, max);
	return (int32) value;
}

#endif
