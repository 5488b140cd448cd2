/*
 * sql_values.c
 *		The arguments and results of SQL functions.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/builtins.h"

#include "base/sql_values.h"

/* In days and a time, as the difference of two timestamps is. */
Datum
interval_from_ms(int64 span_ms)
{
	return DirectFunctionCall2(timestamp_mi, TimestampGetDatum(span_ms * 1000),
							   TimestampGetDatum(0));
}

/* Of any built-in type of number. */
float8
number_as_float(Oid type, Datum number)
{
	switch (type)
	{
		case INT2OID:
			return DatumGetInt16(number);
		case INT4OID:
			return DatumGetInt32(number);
		case INT8OID:
			return (float8) DatumGetInt64(number);
		case FLOAT4OID:
			return DatumGetFloat4(number);
		case FLOAT8OID:
			return DatumGetFloat8(number);
		default:
			return DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, number));
	}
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

/* A required and finite timestamptz, rounded down. */
int64
time_arg_ms(FunctionCallInfo fcinfo, int n, const char *name)
{
	TimestampTz time = DatumGetTimestampTz(required_arg(fcinfo, n, name));

	if (TIMESTAMP_NOT_FINITE(time))
		ereport(ERROR,
				(errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE), errmsg("%s must be finite", name)));
	return timestamp_to_ms(time);
}
