/*
 * partition_fit.c
 *		Does the shard of an id rule it out of a partition, which ids does one take, and which
 *		are coming?
 *
 * Merely loading a partition key into the relation cache runs the functions in it.  So this reads
 * the catalogs, and opens no table.  It judges a key by its first column, if that is hashed by one
 * of our classes or is an integer that can be worked out from get_shard().  Any other key may take
 * any shard.  The SQL functions tell only what anyone can read, so they check no right.
 */
#include "postgres.h"

#include "access/hash.h"
#include "access/htup_details.h"
#include "access/xlog.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_partitioned_table.h"
#include "common/hashfn.h"
#include "nodes/parsenodes.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "admin/partition_fit.h"
#include "admin/stored_expressions.h"
#include "base/sql_values.h"
#include "generator/generator.h"
#include "horizon/horizon.h"

PG_FUNCTION_INFO_V1(snowflake_fits_partition);
PG_FUNCTION_INFO_V1(snowflake_partition_span);
PG_FUNCTION_INFO_V1(snowflake_is_keyed_by_time);
PG_FUNCTION_INFO_V1(snowflake_foresee_stamps);

/* The first column of a table's partition key. */
typedef struct KeyColumn
{
	bool is_whole_key;
	AttrNumber column; /* or InvalidAttrNumber, */
	Node *expression;  /* for this */
	Oid family;
	Oid family_type;
} KeyColumn;

/* False if the table is not partitioned, or has just been dropped. */
static bool
read_key(Oid table, KeyColumn *key)
{
	List *expressions =
		(List *) stored_tree_of(PARTRELID, table, Anum_pg_partitioned_table_partexprs);
	HeapTuple row = SearchSysCache1(PARTRELID, ObjectIdGetDatum(table));
	bool isnull;
	Datum classes;
	Oid class;

	if (!HeapTupleIsValid(row))
		return false;
	classes = SysCacheGetAttr(PARTRELID, row, Anum_pg_partitioned_table_partclass, &isnull);
	class = ((oidvector *) DatumGetPointer(classes))->values[0];
	key->is_whole_key = ((Form_pg_partitioned_table) GETSTRUCT(row))->partnatts == 1;
	key->column = ((Form_pg_partitioned_table) GETSTRUCT(row))->partattrs.values[0];
	ReleaseSysCache(row);

	key->expression =
		key->column == InvalidAttrNumber && expressions != NIL ? linitial(expressions) : NULL;
	return get_opclass_opfamily_and_input_type(class, &key->family, &key->family_type);
}

static PartitionBoundSpec *
read_bound(Oid partition)
{
	return (PartitionBoundSpec *) stored_tree_of(RELOID, partition, Anum_pg_class_relpartbound);
}

static bool
hash_excludes(const PartitionBoundSpec *bound, const KeyColumn *key, Bindings bindings)
{
	Oid function =
		get_opfamily_proc(key->family, key->family_type, key->family_type, HASHEXTENDED_PROC);
	int32 value;
	Datum hashed;
	uint64 hash;

	if (!key->is_whole_key)
		return false;
	if (key->column == bindings.id_column && own_function(function) == OWN_SHARD_HASH)
		hashed = Int64GetDatum(bindings.id);
	else if (function == F_HASHINT4EXTENDED && integer_value(key->expression, bindings, &value))
		hashed = Int32GetDatum(value);
	else
		return false;

	hash = DatumGetUInt64(OidFunctionCall2(function, hashed, UInt64GetDatum(HASH_PARTITION_SEED)));
	return hash_combine64(0, hash) % bound->modulus != (uint64) bound->remainder;
}

/* The first column of one end of a range, with the infinities just outside an integer. */
static int64
bound_value(List *datums)
{
	const PartitionRangeDatum *end = linitial_node(PartitionRangeDatum, datums);

	if (end->kind == PARTITION_RANGE_DATUM_VALUE)
		return DatumGetInt32(castNode(Const, end->value)->constvalue);
	return end->kind == PARTITION_RANGE_DATUM_MINVALUE ? PG_INT64_MIN : PG_INT64_MAX;
}

/* Can a row with this first column be within a list or range bound that is not the DEFAULT? */
static bool
bound_may_hold(const PartitionBoundSpec *bound, const KeyColumn *key, int32 value)
{
	ListCell *cell;

	if (bound->strategy == PARTITION_STRATEGY_RANGE)
		return value >= bound_value(bound->lowerdatums) &&
			   (value < bound_value(bound->upperdatums) ||
				(value == bound_value(bound->upperdatums) && !key->is_whole_key));

	foreach (cell, bound->listdatums)
	{
		const Const *listed = lfirst_node(Const, cell);

		if (!listed->constisnull && DatumGetInt32(listed->constvalue) == value)
			return true;
	}
	return false;
}

static bool
sibling_holds(Oid parent, const KeyColumn *key, int32 value)
{
	ListCell *cell;

	foreach (cell, find_inheritance_children(parent, NoLock))
	{
		const PartitionBoundSpec *bound = read_bound(lfirst_oid(cell));

		if (bound != NULL && !bound->is_default && bound_may_hold(bound, key, value))
			return true;
	}
	return false;
}

static bool
level_excludes(Oid parent, Oid partition, const char *column, int64 id)
{
	const PartitionBoundSpec *bound = read_bound(partition);
	Bindings bindings = {.id_column = get_attnum(parent, column), .id = id};
	KeyColumn key;
	int32 value;

	if (bound == NULL || bindings.id_column == InvalidAttrNumber || !read_key(parent, &key))
		return false;
	if (bound->strategy == PARTITION_STRATEGY_HASH)
		return hash_excludes(bound, &key, bindings);

	if (key.family != INTEGER_BTREE_FAM_OID || key.family_type != INT4OID ||
		!integer_value(key.expression, bindings, &value))
		return false;
	if (bound->is_default)
		return key.is_whole_key && sibling_holds(parent, &key, value);
	return !bound_may_hold(bound, &key, value);
}

/* Anything may be passed: what is no column of a partition excludes nothing. */
static bool
partition_excludes_id(Oid partition, AttrNumber column, int64 id)
{
	const char *name = get_attname(partition, column, true);
	ListCell *cell;

	if (name == NULL)
		return false;
	foreach (cell, get_partition_ancestors(partition))
	{
		if (level_excludes(lfirst_oid(cell), partition, name, id))
			return true;
		partition = lfirst_oid(cell);
	}
	return false;
}

/* The last id before one end of a range of ids, or of times in that layout.  False if none is. */
static bool
last_id_before(List *datums, const Layout *layout, int64_t *id)
{
	const PartitionRangeDatum *end = linitial_node(PartitionRangeDatum, datums);
	int64 value;

	*id = PG_INT64_MAX;
	if (end->kind != PARTITION_RANGE_DATUM_VALUE)
		return end->kind == PARTITION_RANGE_DATUM_MAXVALUE;

	value = DatumGetInt64(castNode(Const, end->value)->constvalue);
	if (value == PG_INT64_MIN)
		return false;
	*id = value - 1;
	return layout == NULL || layout_last_id_through(layout, timestamp_to_ms(value - 1), id);
}

/* Is a table's first key this bigint column, or its get_ts()?  "layout" is set for the latter. */
static bool
is_keyed_by_time(Oid table, const char *column, const Layout **layout)
{
	AttrNumber id_column = get_attnum(table, column);
	KeyColumn key;

	*layout = NULL;
	if (id_column == InvalidAttrNumber || !read_key(table, &key))
		return false;
	if (key.column != InvalidAttrNumber)
		return key.column == id_column && key.family_type == INT8OID;
	*layout = time_of_column_layout(key.expression, id_column);
	return *layout != NULL;
}

/* False unless it is a range of the column or of its get_ts(), and some id is in it. */
bool
partition_id_span(Oid partition, const char *column, IdRange *span)
{
	const PartitionBoundSpec *bound = read_bound(partition);
	List *ancestors = get_partition_ancestors(partition);
	const Layout *layout;
	int64_t before;

	if (bound == NULL || bound->lowerdatums == NIL || ancestors == NIL ||
		!is_keyed_by_time(linitial_oid(ancestors), column, &layout))
		return false;

	if (!last_id_before(bound->upperdatums, layout, &span->last))
		return false;
	span->first = PG_INT64_MIN;
	if (!last_id_before(bound->lowerdatums, layout, &before))
		return true;
	if (before >= span->last)
		return false;
	span->first = before + 1;
	return true;
}

Datum
snowflake_fits_partition(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(
		!partition_excludes_id(PG_GETARG_OID(0), PG_GETARG_INT16(1), PG_GETARG_INT64(2)));
}

Datum
snowflake_partition_span(PG_FUNCTION_ARGS)
{
	IdRange span;

	if (!partition_id_span(PG_GETARG_OID(0), NameStr(*PG_GETARG_NAME(1)), &span))
		PG_RETURN_NULL();
	return record_result(fcinfo, (Datum[]){Int64GetDatum(span.first), Int64GetDatum(span.last)},
						 (bool[]){false, false});
}

Datum
snowflake_is_keyed_by_time(PG_FUNCTION_ARGS)
{
	const Layout *layout;

	PG_RETURN_BOOL(is_keyed_by_time(PG_GETARG_OID(0), NameStr(*PG_GETARG_NAME(1)), &layout));
}

/* The stamp that the next id of a counter would get. */
static int64
next_stamp_ms(Counter *counter, const Layout *layout, int64 earliest_ms)
{
	uint64 word = generator_peek(counter, layout_family(layout));

	return Max(earliest_ms,
			   word_step_tick(word, 0, layout->sequence_bits) * layout_tick_ms(layout));
}

/* After the year 9999 it is infinity, so that callers can add to it. */
static Datum
stamp_datum(int64 stamp_ms)
{
	return TimestampTzGetDatum(stamp_ms > LAYOUT_MAX_EPOCH_MS ? DT_NOEND
															  : timestamp_from_ms(stamp_ms));
}

/* A standby has no counters, and gives the lead that a promotion would find.  Changes nothing. */
Datum
snowflake_foresee_stamps(PG_FUNCTION_ARGS)
{
	const Layout *layout = DatumGetLayout(required_arg(fcinfo, 0, "layout"));
	int64 clock_ms = clock_now_ms();
	Counter *counters = NULL;
	int64 earliest_ms;
	int64 latest_ms;
	int64 own_ms;
	int64 last_ms;

	if (RecoveryInProgress())
		earliest_ms = last_ms = clock_ms + horizon_unexplained_lead_ms(clock_ms);
	else
	{
		PublishedHorizon next = horizon_foresee(clock_ms);

		earliest_ms = horizon_earliest_ms(&next.horizon, layout_tick_ms(layout), clock_ms);
		last_ms = Max(next.last_ms, earliest_ms);
		counters = shared_family(layout_family(layout), false);
	}

	own_ms = latest_ms = earliest_ms;
	for (int slot = 0; counters != NULL && slot < COUNTERS_PER_FAMILY; slot++)
	{
		int64 stamp_ms = next_stamp_ms(&counters[slot], layout, earliest_ms);

		latest_ms = Max(latest_ms, stamp_ms);
		if (!PG_ARGISNULL(1) && slot == counter_slot(PG_GETARG_INT32(1)))
			own_ms = stamp_ms;
	}
	return record_result(fcinfo,
						 (Datum[]){stamp_datum(own_ms), stamp_datum(earliest_ms),
								   stamp_datum(latest_ms), stamp_datum(last_ms)},
						 (bool[]){PG_ARGISNULL(1), false, false, false});
}
