/*
 * pruning.c
 *		Leaving out the partitions of other shards and other times.
 *
 * PostgreSQL prunes hash partitions only for whole keys.  But under our operator classes one id of
 * a shard shows where they all go, so a condition on get_shard(id) can prune too.
 *
 * By time it prunes for itself, given a range of ids.  But some bounds are there for that alone, as
 * other quals imply them.  A partition that copied those would estimate and test them for nothing.
 */
#include "postgres.h"

#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/paths.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/sql_values.h"
#include "planner/own_calls.h"
#include "planner/pruning.h"

/* A partitioned table that has bounds which are only for pruning. */
typedef struct PrunedTable
{
	const RelOptInfo *rel;
	List *restrictions; /* with those */
} PrunedTable;

typedef struct Partition
{
	Oid table;
	const RelOptInfo *parent;
	const PartitionBoundSpec *bound; /* once it is needed */
} Partition;

static uint64
remainder_of(const Partition *partition, uint64 id)
{
	Datum hash = FunctionCall2(partition->parent->part_scheme->partsupfunc,
							   Int64GetDatum((int64) id), UInt64GetDatum(HASH_PARTITION_SEED));

	return hash_combine64(0, DatumGetUInt64(hash)) % (uint64) partition->bound->modulus;
}

/* The layout, if this is get_shard() of the key, and the shard alone decides the remainder. */
static const Layout *
deciding_layout(Partition *partition, Node *node)
{
	const FuncExpr *call = (FuncExpr *) node;
	const Const *argument;
	const Layout *layout;

	if (!IsA(node, FuncExpr) || list_length(call->args) != 2 ||
		own_function(call->funcid) != OWN_GET_SHARD)
		return NULL;
	node = linitial(call->args);
	if (IsA(node, RelabelType))
		node = (Node *) ((RelabelType *) node)->arg;
	argument = lsecond(call->args);
	if (!equal(node, linitial(partition->parent->partexprs[0])) || !IsA(argument, Const) ||
		argument->constisnull)
		return NULL;

	layout = DatumGetLayout(argument->constvalue);
	if (partition->bound == NULL)
		partition->bound = (PartitionBoundSpec *) stored_tree_of(RELOID, partition->table,
																 Anum_pg_class_relpartbound);
	if (partition->bound == NULL)
		return NULL; /* it is being detached */
	for (uint64 bit = 1; bit != 0; bit <<= 1)
		if (layout_shard(layout, (int64) bit) == 0 && remainder_of(partition, bit) != 0)
			return NULL;
	return layout;
}

static bool
holds_shard(const Partition *partition, const Layout *layout, Datum shard, Oid type)
{
	int64 number = type == INT8OID	 ? DatumGetInt64(shard)
				   : type == INT4OID ? DatumGetInt32(shard)
									 : DatumGetInt16(shard);

	return remainder_of(partition, (uint64) number << layout_shard_shift(layout)) ==
		   (uint64) partition->bound->remainder;
}

static bool
is_integer_equality(Oid function)
{
	return function == F_INT4EQ || function == F_INT48EQ || function == F_INT42EQ ||
		   function == F_INT84EQ || function == F_INT24EQ;
}

/* The other side is a number, or for IN an array of them. */
static bool
equality_excludes(Partition *partition, Node *call, Node *other)
{
	const Const *shards = (Const *) other;
	const Layout *layout;
	ArrayIterator iterator;
	Oid element_type;
	Datum shard;
	bool isnull;

	if (!IsA(other, Const) || shards->constisnull ||
		(layout = deciding_layout(partition, call)) == NULL)
		return false;
	element_type = get_base_element_type(shards->consttype);
	if (!OidIsValid(element_type))
		return !holds_shard(partition, layout, shards->constvalue, getBaseType(shards->consttype));

	element_type = getBaseType(element_type);
	iterator = array_create_iterator(DatumGetArrayTypeP(shards->constvalue), 0, NULL);
	while (array_iterate(iterator, &shard, &isnull))
		if (!isnull && holds_shard(partition, layout, shard, element_type))
			return false;
	return true;
}

static bool
excludes(Partition *partition, Node *qual)
{
	const OpExpr *op = (OpExpr *) qual;
	const ScalarArrayOpExpr *in = (ScalarArrayOpExpr *) qual;
	ListCell *cell;

	if (IsA(qual, OpExpr) && is_integer_equality(op->opfuncid))
		return equality_excludes(partition, linitial(op->args), lsecond(op->args)) ||
			   equality_excludes(partition, lsecond(op->args), linitial(op->args));
	if (IsA(qual, ScalarArrayOpExpr) && in->useOr && is_integer_equality(in->opfuncid))
		return equality_excludes(partition, linitial(in->args), lsecond(in->args));
	if (!is_orclause(qual) && !is_andclause(qual))
		return false;

	/* All the arms of an OR must, and any of an AND. */
	check_stack_depth();
	foreach (cell, ((BoolExpr *) qual)->args)
		if (excludes(partition, lfirst(cell)) == is_andclause(qual))
			return is_andclause(qual);
	return is_orclause(qual);
}

/* For a partition that the planner has just met. */
void
prune_by_shard(PlannerInfo *root, const RelOptInfo *parent, RelOptInfo *child)
{
	Partition partition = {root->simple_rte_array[child->relid]->relid, parent, NULL};
	PartitionScheme scheme = parent->part_scheme;
	ListCell *cell;

	if (scheme == NULL || scheme->strategy != PARTITION_STRATEGY_HASH || scheme->partnatts != 1 ||
		own_function(scheme->partsupfunc->fn_oid) != OWN_SHARD_HASH)
		return;
	foreach (cell, parent->baserestrictinfo)
		if (excludes(&partition, (Node *) lfirst_node(RestrictInfo, cell)->clause))
			mark_dummy_rel(child);
}

static const PrunedTable *
find_pruned_table(const QueryNotes *notes, const RelOptInfo *rel)
{
	ListCell *cell;

	foreach (cell, notes->pruned_tables)
		if (((PrunedTable *) lfirst(cell))->rel == rel)
			return lfirst(cell);
	return NULL;
}

/* Call this when the partitions have been chosen, and one is about to copy the parent's quals. */
void
pruning_withhold_bounds(QueryNotes *notes, RelOptInfo *parent)
{
	List *needed = NIL;
	ListCell *cell;

	if (notes->pruning_bounds == NIL)
		return;
	if (find_pruned_table(notes, parent) == NULL)
	{
		PrunedTable *table = palloc(sizeof(PrunedTable));

		*table = (PrunedTable){parent, parent->baserestrictinfo};
		notes->pruned_tables = lappend(notes->pruned_tables, table);
	}
	foreach (cell, parent->baserestrictinfo)
		if (!list_member_ptr(notes->pruning_bounds, lfirst_node(RestrictInfo, cell)->clause))
			needed = lappend(needed, lfirst(cell));
	parent->baserestrictinfo = needed;
}

/* They are needed again for a partition that has its own, and to prune when the query starts. */
void
pruning_restore_bounds(const QueryNotes *notes, RelOptInfo *parent)
{
	const PrunedTable *table = find_pruned_table(notes, parent);

	if (table != NULL)
		parent->baserestrictinfo = table->restrictions;
}
