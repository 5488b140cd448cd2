/*
 * next_id.c
 *		The SQL functions that generate ids.
 *
 * None is STRICT: a NULL shard must be an error, and not a NULL key.
 */
#include "postgres.h"

#include <math.h>

#include "funcapi.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "utils/float.h"

#include "base/sql_values.h"
#include "generator/generator.h"
#include "generator/next_id.h"
#include "id/layout_text.h"

PG_FUNCTION_INFO_V1(snowflake_next_id_int2);
PG_FUNCTION_INFO_V1(snowflake_next_id_int4);
PG_FUNCTION_INFO_V1(snowflake_next_id_float8);
PG_FUNCTION_INFO_V1(snowflake_next_ids);
PG_FUNCTION_INFO_V1(snowflake_next_ids_support);

static Shortcut shortcut;

/* The shortcut takes no hold, so it must not outlast that of the transaction. */
static void
end_shortcut(XactEvent event, void *unused)
{
	shortcut.window.end_word = 0;
}

/* Out of line, so that the shortcut builds no DrawRequest. */
static pg_noinline IdRun
draw(FunctionCallInfo fcinfo, const Layout *layout, int64 shard, int64 count)
{
	static bool is_registered;

	if (!is_registered)
		RegisterXactCallback(end_shortcut, NULL);
	is_registered = true;
	return generator_draw(&(DrawRequest){fcinfo->flinfo->fn_oid, layout, shard, count}, &shortcut);
}

static pg_noinline int64
resume_or_draw(FunctionCallInfo fcinfo, const Layout *layout, int64 shard)
{
	int64 id;

	if (generator_resume(&shortcut, layout) && shortcut_next_id(&shortcut, layout, shard, &id))
		return id;
	return draw(fcinfo, layout, shard, 1).first_id;
}

static pg_attribute_always_inline Datum
next_id(FunctionCallInfo fcinfo, const Layout *layout, int64 shard)
{
	int64 id;

	if (unlikely(!shortcut_next_id(&shortcut, layout, shard, &id)))
		id = resume_or_draw(fcinfo, layout, shard);
	PG_RETURN_INT64(id);
}

Datum
snowflake_next_id_int2(PG_FUNCTION_ARGS)
{
	int16 shard = DatumGetInt16(required_arg(fcinfo, 0, "shard"));

	return next_id(fcinfo, layout_default, shard);
}

Datum
snowflake_next_id_int4(PG_FUNCTION_ARGS)
{
	int32 shard = DatumGetInt32(required_arg(fcinfo, 0, "shard"));
	const Layout *layout = DatumGetLayout(required_arg(fcinfo, 1, "layout"));

	return next_id(fcinfo, layout, shard);
}

Datum
snowflake_next_id_float8(PG_FUNCTION_ARGS)
{
	float8 shard = DatumGetFloat8(required_arg(fcinfo, 0, "shard"));
	const Layout *layout = DatumGetLayout(required_arg(fcinfo, 1, "layout"));

	if (unlikely(shard != rint(shard)))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("shard %s is not a whole number", float8out_internal(shard))));
	if (unlikely(!FLOAT8_FITS_IN_INT64(shard)))
		ereport(ERROR, (errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
						errmsg("shard %s is out of range", float8out_internal(shard))));
	return next_id(fcinfo, layout, (int64) shard);
}

/* What next_ids() has yet to return. */
typedef struct PendingIds
{
	IdRun drawn;
	int64 undrawn;
	uint64 horizon_version; /* a release changes it, and ends a run that is drawn already */
	int64 stride;			/* from one id of a run to the next */
} PendingIds;

static pg_noinline void
start_pending(FunctionCallInfo fcinfo)
{
	int64 count = DatumGetInt64(required_arg(fcinfo, 1, "count"));
	const Layout *layout = DatumGetLayout(required_arg(fcinfo, 2, "layout"));
	FuncCallContext *call;
	PendingIds *pending;

	(void) required_arg(fcinfo, 0, "shard");
	if (count < 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("count %lld is negative", (long long) count)));
	if (count == 0)
		(void) draw(fcinfo, layout, PG_GETARG_INT64(0), 0);

	call = SRF_FIRSTCALL_INIT();
	pending = MemoryContextAlloc(call->multi_call_memory_ctx, sizeof(PendingIds));
	*pending =
		(PendingIds){.undrawn = count, .stride = INT64CONST(1) << layout_sequence_shift(layout)};
	call->user_fctx = pending;
}

/* One row a call, and one swap a tick, so neither memory nor the clock is spent per id. */
Datum
snowflake_next_ids(PG_FUNCTION_ARGS)
{
	FuncCallContext *call;
	PendingIds *pending;
	int64 id;

	if (SRF_IS_FIRSTCALL())
		start_pending(fcinfo);
	call = SRF_PERCALL_SETUP();
	pending = call->user_fctx;

	if (pending->drawn.count == 0)
	{
		if (pending->undrawn == 0)
			SRF_RETURN_DONE(call);
		pending->drawn = draw(fcinfo, PG_GETARG_LAYOUT(2), PG_GETARG_INT64(0), pending->undrawn);
		pending->undrawn -= pending->drawn.count;
		pending->horizon_version = shortcut.horizon_version;
	}
	else if (unlikely(horizon_version(shortcut.state) != pending->horizon_version))
		pending->horizon_version = generator_check_again(
			&(DrawRequest){fcinfo->flinfo->fn_oid, PG_GETARG_LAYOUT(2), PG_GETARG_INT64(0), 0});

	id = pending->drawn.first_id;
	if (--pending->drawn.count > 0)
		pending->drawn.first_id += pending->stride;
	SRF_RETURN_NEXT(call, Int64GetDatum(id));
}

/* Tells the planner that next_ids() returns "count" rows. */
Datum
snowflake_next_ids_support(PG_FUNCTION_ARGS)
{
	SupportRequestRows *request = (SupportRequestRows *) PG_GETARG_POINTER(0);
	Node *count;

	if (!IsA(request, SupportRequestRows) || !IsA(request->node, FuncExpr))
		PG_RETURN_POINTER(NULL);
	count = estimate_expression_value(request->root, lsecond(((FuncExpr *) request->node)->args));
	if (!IsA(count, Const) || ((Const *) count)->constisnull)
		PG_RETURN_POINTER(NULL);
	request->rows = (double) DatumGetInt64(((Const *) count)->constvalue);
	PG_RETURN_POINTER(request);
}
