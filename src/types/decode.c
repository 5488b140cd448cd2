/*
 * decode.c
 *		The SQL functions that take an id apart, put one together, bound a time, or spell an id.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "base/compat.h"
#include "base/sql_values.h"
#include "id/alphabet.h"

PG_FUNCTION_INFO_V1(snowflake_get_ts);
PG_FUNCTION_INFO_V1(snowflake_get_shard);
PG_FUNCTION_INFO_V1(snowflake_get_sequence);
PG_FUNCTION_INFO_V1(snowflake_decode_id);
PG_FUNCTION_INFO_V1(snowflake_make_id);
PG_FUNCTION_INFO_V1(snowflake_make_shard);
PG_FUNCTION_INFO_V1(snowflake_min_id);
PG_FUNCTION_INFO_V1(snowflake_max_id);
PG_FUNCTION_INFO_V1(snowflake_id_to_text);
PG_FUNCTION_INFO_V1(snowflake_id_from_text);

/*
 * Is this call site in the expression of a statistics object, as ANALYZE evaluates it?  ANALYZE
 * makes an executor state of its own for that, directly under one of these memory contexts.  A
 * query that the expression may run has another, and so gets its errors as ever.
 */
static bool
is_for_statistics(FunctionCallInfo fcinfo)
{
	MemoryContext maker = fcinfo->flinfo != NULL ? fcinfo->flinfo->fn_mcxt->parent : NULL;

	return maker != NULL && (strcmp(maker->name, "BuildRelationExtStatistics") == 0 ||
							 strcmp(maker->name, "Analyze Expression") == 0);
}

/*
 * Whether the first argument is an id of the layout in the second.  If not, that is an error, but
 * for ANALYZE: one such row would leave its table without any statistics, so it counts as NULL.
 */
static inline bool
can_decode(FunctionCallInfo fcinfo)
{
	if (likely(layout_holds_id(PG_GETARG_LAYOUT(1), PG_GETARG_INT64(0))))
		return true;
	if (!is_for_statistics(fcinfo))
		report_bad_id(PG_GETARG_LAYOUT(1), PG_GETARG_INT64(0));
	return false;
}

Datum
snowflake_get_ts(PG_FUNCTION_ARGS)
{
	if (!can_decode(fcinfo))
		PG_RETURN_NULL();
	PG_RETURN_TIMESTAMPTZ(
		timestamp_from_ms(layout_stamp_ms(PG_GETARG_LAYOUT(1), PG_GETARG_INT64(0))));
}

Datum
snowflake_get_shard(PG_FUNCTION_ARGS)
{
	if (!can_decode(fcinfo))
		PG_RETURN_NULL();
	PG_RETURN_INT32(layout_shard(PG_GETARG_LAYOUT(1), PG_GETARG_INT64(0)));
}

Datum
snowflake_get_sequence(PG_FUNCTION_ARGS)
{
	if (!can_decode(fcinfo))
		PG_RETURN_NULL();
	PG_RETURN_INT32(layout_sequence(PG_GETARG_LAYOUT(1), PG_GETARG_INT64(0)));
}

static Datum
all_fields(FunctionCallInfo fcinfo, const Layout *layout, int64 id)
{
	int32 shard = layout_shard(layout, id);
	bool unsplit = layout->datacenter_bits == 0;
	Datum values[] = {
		TimestampTzGetDatum(timestamp_from_ms(layout_stamp_ms(layout, id))),
		Int32GetDatum(shard),
		Int32GetDatum(shard >> layout_worker_bits(layout)),
		Int32GetDatum(shard & layout_max_worker(layout)),
		Int32GetDatum(layout_sequence(layout, id)),
	};
	bool nulls[] = {false, false, unsplit, unsplit, false};

	return record_result(fcinfo, values, nulls);
}

Datum
snowflake_decode_id(PG_FUNCTION_ARGS)
{
	if (!can_decode(fcinfo))
		PG_RETURN_NULL();
	return all_fields(fcinfo, PG_GETARG_LAYOUT(1), PG_GETARG_INT64(0));
}

Datum
snowflake_make_id(PG_FUNCTION_ARGS)
{
	const Layout *layout = PG_GETARG_LAYOUT(3);
	int64 time_ms = timestamp_to_ms(PG_GETARG_TIMESTAMPTZ(0));
	int32 shard = checked_field("shard", PG_GETARG_INT64(1), layout_max_shard(layout));
	int32 sequence = checked_field("sequence", PG_GETARG_INT64(2), layout_max_sequence(layout));

	if (!layout_covers(layout, time_ms))
		report_time_outside(layout, psprintf("time %s", time_ms_to_cstring(time_ms)), time_ms);
	PG_RETURN_INT64(layout_pack(layout, time_ms, shard, sequence));
}

Datum
snowflake_make_shard(PG_FUNCTION_ARGS)
{
	const Layout *layout = PG_GETARG_LAYOUT(2);
	int32 datacenter;
	int32 worker;

	if (layout->datacenter_bits == 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("layout does not split its shard into datacenter and worker"),
						errhint("Add the key \"datacenter\" to the layout.")));

	datacenter = checked_field("datacenter", PG_GETARG_INT64(0), layout_max_datacenter(layout));
	worker = checked_field("worker", PG_GETARG_INT64(1), layout_max_worker(layout));
	PG_RETURN_INT32(layout_make_shard(layout, datacenter, worker));
}

Datum
snowflake_min_id(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(layout_min_id(PG_GETARG_LAYOUT(1), timestamp_to_ms(PG_GETARG_TIMESTAMPTZ(0))));
}

Datum
snowflake_max_id(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(layout_max_id(PG_GETARG_LAYOUT(1), timestamp_to_ms(PG_GETARG_TIMESTAMPTZ(0))));
}

static Span
text_span(const text *value)
{
	return (Span){VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
}

static const char *
alphabet_names(void)
{
	const char *names = alphabets[0].name;

	for (int i = 1; i < alphabet_count; i++)
		names =
			psprintf("%s%s%s", names, i < alphabet_count - 1 ? ", " : " and ", alphabets[i].name);
	return names;
}

static const Alphabet *
checked_alphabet(const text *name)
{
	const Alphabet *alphabet = alphabet_find(text_span(name));

	if (alphabet == NULL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("unknown alphabet \"%s\"", text_to_cstring(name)),
						errhint("The alphabets are %s.", alphabet_names())));
	return alphabet;
}

/* The text shows an id's bits, so that an unsigned id reads as the number that its issuer meant. */
Datum
snowflake_id_to_text(PG_FUNCTION_ARGS)
{
	const Alphabet *alphabet = checked_alphabet(PG_GETARG_TEXT_PP(1));
	const Layout *layout = PG_GETARG_LAYOUT(2);
	int64 id = checked_id(layout, PG_GETARG_INT64(0));
	char buffer[ALPHABET_TEXT_SIZE];
	Span digits = alphabet_print(alphabet, layout_id_to_bits(layout, id), buffer);

	PG_RETURN_TEXT_P(cstring_to_text_with_len(digits.start, (int) digits.length));
}

Datum
snowflake_id_from_text(PG_FUNCTION_ARGS)
{
	Span digits = text_span(PG_GETARG_TEXT_PP(0));
	const Alphabet *alphabet = checked_alphabet(PG_GETARG_TEXT_PP(1));
	const Layout *layout = PG_GETARG_LAYOUT(2);
	uint64_t max = layout_id_to_bits(layout, layout_last_id(layout));
	uint64_t bits;
	Problem problem;

	if (!alphabet_parse(alphabet, digits, max, &bits, &problem))
		report_problem(NULL, &problem, psprintf("%s id", alphabet->name), digits);
	PG_RETURN_INT64(layout_bits_to_id(layout, bits));
}
