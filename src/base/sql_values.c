/*
 * sql_values.c
 *		Conversions and errors that several SQL functions share.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"

#include "base/sql_values.h"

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

/* In days and a time, as the difference of two timestamps is. */
Datum
interval_from_ms(int64 span_ms)
{
	return DirectFunctionCall2(timestamp_mi, TimestampGetDatum(span_ms * 1000),
							   TimestampGetDatum(0));
}

Datum
record_result(FunctionCallInfo fcinfo, Datum *values, bool *nulls)
{
	/* Working out the row type costs more than the rest of a call, so keep it. */
	if (fcinfo->flinfo->fn_extra == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
		TupleDesc row_type;

		if (get_call_result_type(fcinfo, NULL, &row_type) != TYPEFUNC_COMPOSITE)
			elog(ERROR, "return type must be a row type");
		fcinfo->flinfo->fn_extra = BlessTupleDesc(row_type);
		MemoryContextSwitchTo(previous);
	}
	return HeapTupleGetDatum(heap_form_tuple(fcinfo->flinfo->fn_extra, values, nulls));
}

void
check_can_write(Oid function)
{
	char *command = psprintf("%s()", get_func_name(function));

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
				 errhint("Ids that use all 64 bits need a layout with the \"unsigned\" flag. "
						 "If the id wrapped around, flip its top bit first.")));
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

/* Raise what a pure parser found wrong with the text of a "what". */
void
report_problem(const Problem *problem, const char *what, Span text)
{
	if (problem->kind == PROBLEM_TOO_LONG)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("%s is too long", what),
						errdetail_internal("%s", problem->detail)));
	ereport(ERROR, (errcode(problem->kind == PROBLEM_RANGE ? ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE
														   : ERRCODE_INVALID_TEXT_REPRESENTATION),
					errmsg("invalid %s: \"%.*s\"", what, SPAN_ARGS(text)),
					errdetail_internal("%s", problem->detail),
					problem->hint[0] ? errhint("%s", problem->hint) : 0));
}
