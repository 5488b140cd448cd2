/*
 * errors.c
 *		The errors that several SQL functions raise.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "base/clock.h"
#include "base/compat.h"
#include "base/errors.h"

/* In ISO style and the session's time zone. */
char *
time_ms_to_cstring(int64 time_ms)
{
	if (time_ms > LAYOUT_MAX_TIME_MS)
		return pstrdup("infinity");
	if (time_ms < timestamp_to_ms(MIN_TIMESTAMP))
		return pstrdup("-infinity");
	return pstrdup(timestamptz_to_str(timestamp_from_ms(time_ms)));
}

void
check_can_write(Oid function)
{
	char *command;

	if (can_write())
		return;
	command = psprintf("%s()", get_func_name(function));
	PreventCommandDuringRecovery(command);
	PreventCommandIfReadOnly(command);
	PreventCommandIfParallelMode(command);
}

void
report_null(const char *name)
{
	ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s must not be null", name)));
}

void
report_bad_id(const Layout *layout, int64 id)
{
	if (id < 0 && !layout->is_unsigned)
		ereport(ERROR,
				(errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				 errmsg("id %lld is negative", (long long) id),
				 layout_id_may_have_wrapped(layout, id)
					 ? errhint("Ids that use all 64 bits need a layout with the \"unsigned\" flag. "
							   "If the id wrapped around, flip its top bit first.")
					 : errhint("No generator of this layout made it. "
							   "Leave such rows out, with a condition such as id >= 0.")));
	ereport(ERROR,
			(errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
			 errmsg("id %lld is too large for its layout", (long long) id),
			 errdetail("The layout's last id is %lld.", (long long) layout_last_id(layout))));
}

void
report_bad_field(const char *field, int64 value, int32 max)
{
	ereport(ERROR, (errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
					errmsg("%s %lld is out of range", field, (long long) value),
					errdetail("This layout has %ss 0 to %d.", field, max)));
}

void
report_time_outside(const Layout *layout, const char *what, int64 time_ms)
{
	if (time_ms < layout->epoch_ms)
		ereport(ERROR, (errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
						errmsg("%s is before the layout's epoch, %s", what,
							   time_ms_to_cstring(layout->epoch_ms))));
	ereport(ERROR, (errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
					errmsg("%s is past the layout's last tick, %s", what,
						   time_ms_to_cstring(layout_last_stamp_ms(layout))),
					errhint("A layout with a later epoch, or an unsigned one, goes further.")));
}

/* As much of a setting's value as is useful in a message. */
const char *
abbreviate(const char *value)
{
	int length = (int) strnlen(value, PARSE_MAX_LENGTH + 1);

	if (length <= PARSE_MAX_LENGTH)
		return value;
	return psprintf("%.*s...", pg_mbcliplen(value, length, PARSE_MAX_LENGTH), value);
}

/*
 * Raise what a pure parser found wrong with the text of a "what".  This returns if the
 * context is that of an input function whose caller asked for soft errors.
 */
void
report_problem(Node *context, const Problem *problem, const char *what, Span text)
{
	if (problem->kind == PROBLEM_TOO_LONG)
		errsave(context, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("%s is too long", what),
						  errdetail_internal("%s", problem->detail)));
	else
		errsave(context,
				(errcode(problem->kind == PROBLEM_RANGE ? ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE
														: ERRCODE_INVALID_TEXT_REPRESENTATION),
				 errmsg("invalid %s: \"%.*s\"", what, SPAN_ARGS(text)),
				 errdetail_internal("%s", problem->detail),
				 problem->hint[0] ? errhint("%s", problem->hint) : 0));
}
