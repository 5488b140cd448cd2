/*
 * layout_type.c
 *		The SQL type snowflake_layout.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "libpq/pqformat.h"

#include "base/sql_values.h"
#include "id/layout_text.h"

PG_FUNCTION_INFO_V1(snowflake_layout_in);
PG_FUNCTION_INFO_V1(snowflake_layout_out);
PG_FUNCTION_INFO_V1(snowflake_layout_recv);
PG_FUNCTION_INFO_V1(snowflake_layout_send);
PG_FUNCTION_INFO_V1(snowflake_layout_hash);
PG_FUNCTION_INFO_V1(snowflake_layout_info);

static Datum
layout_from_text(Span text, Node *error_context)
{
	Layout *layout = palloc(sizeof(Layout));
	Problem problem;

	if (layout_parse(text, layout, &problem))
		return PointerGetDatum(layout);
	report_problem(error_context, &problem, "snowflake layout", text);
	return (Datum) 0;
}

static char *
layout_to_cstring(const Layout *layout)
{
	char *text = palloc(LAYOUT_TEXT_SIZE);

	layout_print(layout, text);
	return text;
}

Datum
snowflake_layout_in(PG_FUNCTION_ARGS)
{
	return layout_from_text(span_of(PG_GETARG_CSTRING(0)), fcinfo->context);
}

Datum
snowflake_layout_out(PG_FUNCTION_ARGS)
{
	PG_RETURN_CSTRING(layout_to_cstring(PG_GETARG_LAYOUT(0)));
}

/* As with an enum, the binary form is the text, so one parser checks all input. */
Datum
snowflake_layout_recv(PG_FUNCTION_ARGS)
{
	StringInfo message = (StringInfo) PG_GETARG_POINTER(0);
	int length;

	return layout_from_text(
		span_of(pq_getmsgtext(message, message->len - message->cursor, &length)), NULL);
}

Datum
snowflake_layout_send(PG_FUNCTION_ARGS)
{
	char *text = layout_to_cstring(PG_GETARG_LAYOUT(0));
	StringInfoData message;

	pq_begintypsend(&message);
	pq_sendtext(&message, text, (int) strlen(text));
	PG_RETURN_BYTEA_P(pq_endtypsend(&message));
}

/* By epoch, and then by the one-byte fields, so that byte order plays no part. */
static int
compare_layouts(const Layout *a, const Layout *b)
{
	if (a->epoch_ms != b->epoch_ms)
		return a->epoch_ms < b->epoch_ms ? -1 : 1;
	return memcmp((const char *) a + sizeof(a->epoch_ms), (const char *) b + sizeof(b->epoch_ms),
				  sizeof(Layout) - sizeof(a->epoch_ms));
}

#define LAYOUT_COMPARISON(name, result) \
	PG_FUNCTION_INFO_V1(snowflake_layout_##name); \
	Datum snowflake_layout_##name(PG_FUNCTION_ARGS) \
	{ \
		int order = compare_layouts(PG_GETARG_LAYOUT(0), PG_GETARG_LAYOUT(1)); \
		return (result); \
	} \
	extern int no_such_variable

LAYOUT_COMPARISON(cmp, Int32GetDatum(order));
LAYOUT_COMPARISON(eq, BoolGetDatum(order == 0));
LAYOUT_COMPARISON(ne, BoolGetDatum(order != 0));
LAYOUT_COMPARISON(lt, BoolGetDatum(order < 0));
LAYOUT_COMPARISON(le, BoolGetDatum(order <= 0));
LAYOUT_COMPARISON(gt, BoolGetDatum(order > 0));
LAYOUT_COMPARISON(ge, BoolGetDatum(order >= 0));

Datum
snowflake_layout_hash(PG_FUNCTION_ARGS)
{
	return hash_any((const unsigned char *) PG_GETARG_LAYOUT(0), sizeof(Layout));
}

Datum
snowflake_layout_info(PG_FUNCTION_ARGS)
{
	const Layout *layout = PG_GETARG_LAYOUT(0);
	Datum values[] = {
		TimestampTzGetDatum(timestamp_from_ms(layout->epoch_ms)),
		interval_from_ms(layout_tick_ms(layout)),
		Int32GetDatum(layout->time_bits),
		Int32GetDatum(layout->shard_bits),
		Int32GetDatum(layout->datacenter_bits),
		Int32GetDatum(layout->sequence_bits),
		BoolGetDatum(layout->sequence_first),
		BoolGetDatum(layout->is_unsigned),
		Int64GetDatum(layout_ticks_in(layout, 1000) << layout->sequence_bits),
		TimestampTzGetDatum(timestamp_from_ms(layout_last_stamp_ms(layout))),
	};
	bool nulls[lengthof(values)] = {false};

	return record_result(fcinfo, values, nulls);
}
