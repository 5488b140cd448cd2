/*
 * counted_rows.c
 *		Which values may be old serial ones, and how young their rows can be.
 *
 * Such a "counted" value decodes to the epoch.  All that is known of its row's true time is that it
 * came before the first id that the column generated.  A backfill hides which that was, so it first
 * notes the time in the sequence counted_until.  counted_guards.c puts these functions into plans,
 * where they run only for a counted row.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_type.h"
#include "access/table.h"
#include "nodes/supportnodes.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "base/id_tree.h"
#include "base/locks.h"
#include "base/own_relations.h"
#include "base/sql_values.h"
#include "horizon/store.h"
#include "safeguards/column_layouts.h"
#include "safeguards/counted_rows.h"

#define DAY_MS (INT64_C(1000) * SECS_PER_DAY)

PG_FUNCTION_INFO_V1(snowflake_counted_end);
PG_FUNCTION_INFO_V1(snowflake_at_youngest);
PG_FUNCTION_INFO_V1(snowflake_refuse_counted);
PG_FUNCTION_INFO_V1(snowflake_refuse_any_counted);
PG_FUNCTION_INFO_V1(snowflake_refuse_counted_support);

/* What one call of at_youngest() in a plan finds out when it is first reached. */
typedef struct Youngest
{
	Layout layout;
	IdRange counted;
	bool is_known;
	int64 value;
} Youngest;

/*
 * The values from 0 to just below this may have been counted by a sequence: any integer, and up to
 * a trillion unless that is more than a day of this layout's ids.
 */
int64
counted_end(const Layout *layout)
{
	uint64 in_a_day = layout_id_to_bits(layout, layout_min_id(layout, layout->epoch_ms + DAY_MS));

	return (int64) Max(UINT64_C(1) << 31, Min(UINT64_C(1) << 40, in_a_day));
}

Datum
snowflake_counted_end(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(counted_end(PG_GETARG_LAYOUT(0)));
}

/* The id as a bigint, or its time as a timestamptz. */
static int64
id_as(Oid type, const Layout *layout, int64 id)
{
	id = Min(id, layout_last_id(layout));
	return type == TIMESTAMPTZOID ? timestamp_from_ms(layout_stamp_ms(layout, id)) : id;
}

IdRange
counted_values(const Layout *layout, Oid type)
{
	return (IdRange){id_as(type, layout, 0), id_as(type, layout, counted_end(layout) - 1)};
}

/*
 * Is a number that ids are compared with a cut-off in time?  Only its value can tell, since
 * min_id() may have been folded, or its result kept in a variable.  Among the counted values it is
 * one only at the edge of a tick, and not at a limit such as 2^31 that a person would write.
 */
bool
bound_is_time(const Layout *layout, int64 bound)
{
	int64 edge;

	if (bound <= 0 || bound > counted_end(layout))
		return bound > 0;
	edge = bound + bound % 2; /* max_id() is one short of it */
	return (edge & low_bits(layout_time_shift(layout))) == 0 &&
		   (edge <= PG_INT32_MAX || (edge & (edge - 1)) != 0);
}

static void
scan_member(IdScan *search, Relation table, void *is_read)
{
	*(bool *) is_read &= id_scan_table(search, table);
}

/* False if some of it cannot be read, as a foreign table. */
static bool
scan_hierarchy(IdScan *search, Oid table)
{
	bool is_read = true;

	id_tree_scan(search, table, scan_member, &is_read);
	return is_read;
}

/* No backfilled table has a counted row that is younger.  It is one time for the whole database. */
static int64
counted_until_ms(void)
{
	Relation sequence = table_open(own_internal_sequence("counted_until"), AccessShareLock);
	int64 until_ms = store_read_sequence(sequence);

	table_close(sequence, AccessShareLock);
	return until_ms;
}

/*
 * No counted row is younger than this id.  It comes from the rows that the statement began with, in
 * all partitions.  A row that is gone or cannot be read only makes it later, and so more cautious.
 */
static int64
youngest_id(Oid table, AttrNumber column, const Layout *layout)
{
	int64 now_ms = timestamp_to_ms(GetCurrentTransactionStartTimestamp());
	int64 before_now = layout_max_id(layout, now_ms - layout_tick_ms(layout));
	List *ancestors = get_rel_relispartition(table) ? get_partition_ancestors(table) : NIL;
	IdScan first = {.column = get_attname(table, column, false),
					.low = counted_end(layout),
					.high = Min(before_now, layout_last_id(layout)),
					.wants_least = true,
					.snapshot = GetActiveSnapshot()};

	(void) scan_hierarchy(&first, ancestors != NIL ? llast_oid(ancestors) : table);
	if (!first.found)
		return before_now;

	/* A policy may hide that row, so let the outcome depend on no more than its time. */
	return Max(Min(first.id - 1, layout_min_id(layout, layout_stamp_ms(layout, first.id))),
			   Min(layout_min_id(layout, counted_until_ms()), before_now));
}

/* Before the column gets ids from the past.  The write is in WAL before any row that has one. */
void
counted_before_backfill(Oid table, AttrNumber column, const Layout *layout)
{
	Oid sequence = own_internal_sequence("counted_until");
	IdScan counted = {.high = counted_end(layout) - 1, .snapshot = GetActiveSnapshot()};
	int64 until_ms;
	Oid caller;
	int context;

	column_to_generator(&table, &column);
	counted.column = get_attname(table, column, false);
	if (scan_hierarchy(&counted, table) && !counted.found)
		return;
	until_ms =
		layout_stamp_ms(layout, Max(youngest_id(table, column, layout), layout_first_id(layout)));

	LockRelationOid(sequence, RowExclusiveLock);
	lock_take(RENEWAL_LOCK);
	if (until_ms > counted_until_ms())
	{
		GetUserIdAndSecContext(&caller, &context);
		SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, context | SECURITY_LOCAL_USERID_CHANGE);
		(void) DirectFunctionCall2(setval_oid, ObjectIdGetDatum(sequence), Int64GetDatum(until_ms));
		SetUserIdAndSecContext(caller, context);
	}
	lock_release(RENEWAL_LOCK);
}

static const Layout *
required_layout(Oid table, AttrNumber column)
{
	const Layout *layout = column_layout(table, column);

	if (layout == NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("the column has no layout")));
	return layout;
}

/* See sql/extension/core/counted.sql for the arguments of this function and the next two. */
Datum
snowflake_at_youngest(PG_FUNCTION_ARGS)
{
	Youngest *youngest = fcinfo->flinfo->fn_extra;
	Oid table = PG_GETARG_OID(3);
	AttrNumber column = PG_GETARG_INT16(4);
	int64 value;

	if (PG_ARGISNULL(1))
		PG_RETURN_NULL();
	if (youngest == NULL)
	{
		youngest = MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof(Youngest));
		youngest->layout = *required_layout(table, column);
		youngest->counted =
			counted_values(&youngest->layout, get_fn_expr_argtype(fcinfo->flinfo, 1));
		fcinfo->flinfo->fn_extra = youngest;
	}

	value = PG_GETARG_INT64(1);
	if (value < youngest->counted.first || value > youngest->counted.last ||
		(!PG_ARGISNULL(2) && !bound_is_time(&youngest->layout, PG_GETARG_INT64(2))))
		PG_RETURN_INT64(value);
	if (!youngest->is_known)
	{
		column_to_generator(&table, &column);
		youngest->value = id_as(get_fn_expr_argtype(fcinfo->flinfo, 1), &youngest->layout,
								youngest_id(table, column, &youngest->layout));
		youngest->is_known = true;
	}
	PG_RETURN_INT64(Max(value, youngest->value));
}

static int
hint_for(Refusal why, const char *name, long long end)
{
	if (why == REFUSE_TAKING)
		return errhint(
			"To spare such rows, add AND %s >= %lld beside the test of the time. To take "
			"them at any age, add AND %s >= 0.",
			name, end, name);
	if (why == REFUSE_KEEPING)
		return errhint(
			"To count such rows as young, write (... OR %s < %lld) around the test of the "
			"time. To count them as old, add AND %s >= %lld.",
			name, end, name, end);
	if (why == REFUSE_READING)
		return errhint(
			"To count such rows as young, write CASE WHEN %s < %lld THEN max_id(now()) ELSE "
			"%s END for the id. To count them as old, add AND %s >= 0 to the WHERE clause "
			"that reads them.",
			name, end, name, name);
	return errhint(
		"Citus reads these rows apart from the statement. Bound the id beside the test of the time: "
		"AND %s >= %lld leaves such rows out, and AND %s >= 0 counts them as old.",
		name, end, name);
}

void
counted_refuse(Oid table, AttrNumber column, Refusal why)
{
	const char *name = get_attname(table, column, false);
	int64 end = counted_end(required_layout(table, column));

	ereport(ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("the age of an old serial value in %s is unknown",
					quote_qualified_identifier(get_rel_name(table), name)),
			 errdetail("It decodes to the layout's epoch, but its row may be as young as the "
					   "column's first generated id."),
			 hint_for(why, quote_identifier(name), end)));
}

/*
 * The value at stake need not be a row's: it may be the 0 of COALESCE.  So refuse only if the table
 * has a counted row.  That it has none is found out once.
 */
static Datum
refuse_if_any(FunctionCallInfo fcinfo, bool unless_all_read)
{
	Oid table = PG_GETARG_OID(2);
	AttrNumber column = PG_GETARG_INT16(3);
	IdScan counted = {.wants_least = true, .snapshot = GetActiveSnapshot()};

	if (PG_ARGISNULL(1) || !PG_GETARG_BOOL(1) || fcinfo->flinfo->fn_extra != NULL)
		PG_RETURN_BOOL(true);
	counted.column = get_attname(table, column, false);
	counted.high = counted_end(required_layout(table, column)) - 1;
	if ((!scan_hierarchy(&counted, table) && unless_all_read) || counted.found)
		counted_refuse(table, column, (Refusal) PG_GETARG_INT16(4));
	fcinfo->flinfo->fn_extra = fcinfo->flinfo;
	PG_RETURN_BOOL(true);
}

Datum
snowflake_refuse_counted(PG_FUNCTION_ARGS)
{
	return refuse_if_any(fcinfo, true);
}

Datum
snowflake_refuse_any_counted(PG_FUNCTION_ARGS)
{
	return refuse_if_any(fcinfo, false);
}

/* A guard leaves no row out, so it must change no estimate. */
Datum
snowflake_refuse_counted_support(PG_FUNCTION_ARGS)
{
	SupportRequestSelectivity *request = (SupportRequestSelectivity *) PG_GETARG_POINTER(0);

	if (!IsA(request, SupportRequestSelectivity))
		PG_RETURN_POINTER(NULL);
	request->selectivity = 1;
	PG_RETURN_POINTER(request);
}
