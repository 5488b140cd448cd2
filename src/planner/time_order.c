/*
 * time_order.c
 *		Lets ORDER BY get_ts(id), min() and max() use the order of id.
 *
 * Rows in order of id are in order of time.  So the planner is told to look for that order,
 * which it then finds through indexes, partitions and joins as it would for ORDER BY id.  At
 * the top, such paths are offered as sorted, or as needing only their ties sorted.  min() and
 * max() take whichever order was looked for.  The query's own sort stays as an alternative.
 *
 * The time is still worked out for each row that comes out, even if nothing reads it.  So a value
 * that is no id raises its error, and is never taken for the oldest or the newest.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planmain.h"
#include "optimizer/tlist.h"
#include "parser/parse_clause.h"
#include "utils/typcache.h"

#include "base/compat.h"
#include "planner/gate.h"
#include "planner/table_facts.h"
#include "planner/time_order.h"
#include "planner/time_source.h"

typedef struct IdOrder
{
	Index relid;
	TargetEntry *time;
	IdTime id_time;
	TargetEntry *id;
	List *pathkeys;
	int position;	 /* of the time in sort_pathkeys, and of the id in pathkeys */
	bool id_follows; /* the query's next key is the id, so pathkeys imply its whole order */
} IdOrder;

static bool
only_sorts(const PlannerInfo *root)
{
	const Query *query = root->parse;

	/* The columns of a set operation belong to no relation. */
	return root->sort_pathkeys != NIL && query->setOperations == NULL &&
		   query->groupClause == NIL && query->groupingSets == NIL &&
		   query->distinctClause == NIL && !query->hasAggs && !query->hasWindowFuncs;
}

/* The order of id that this level of the query looks for in place of its own, or NULL. */
static const IdOrder *
sought_order(const PlannerInfo *root)
{
	ListCell *cell;

	foreach (cell, gate_own_query(root)->id_orders)
		if (((IdOrder *) lfirst(cell))->pathkeys == root->query_pathkeys)
			return lfirst(cell);
	return NULL;
}

/*
 * PostgreSQL takes min() or max() from an index through a copy of the query, with LIMIT 1.  That
 * fails beside a set-returning function, and in some releases if the query has WITH TIES.
 */
static bool
is_doubtful_extreme(const PlannerInfo *root)
{
	const Query *query = root->parse;

	if (root->parent_root == NULL || !root->parent_root->parse->hasAggs || root->limit_tuples != 1)
		return false;
	return query->hasTargetSRFs || query->limitOption == LIMIT_OPTION_WITH_TIES;
}

/* NULL if the key is constant. */
static PathKey *
make_pathkey(PlannerInfo *root, SortGroupClause *key, TargetEntry *column)
{
	List *pathkeys = make_pathkeys_for_sortclauses(root, list_make1(key), list_make1(column));

	return pathkeys != NIL ? linitial(pathkeys) : NULL;
}

/* False if the key is sorted by somebody's own operator, or decides nothing. */
static bool
replace_key(PlannerInfo *root, SortGroupClause *key, IdOrder *order)
{
	int operators = TYPECACHE_LT_OPR | TYPECACHE_GT_OPR | TYPECACHE_EQ_OPR;
	const TypeCacheEntry *times = lookup_type_cache(TIMESTAMPTZOID, operators);
	const TypeCacheEntry *ids = lookup_type_cache(INT8OID, operators);
	const PathKey *time_pathkey = make_pathkey(root, key, order->time);
	SortGroupClause *id_key = copyObject(key);
	PathKey *id_pathkey;
	List *rest;
	ListCell *cell;

	if (key->sortop != times->lt_opr && key->sortop != times->gt_opr)
		return false;
	order->id = makeTargetEntry(order->id_time.id,
								(AttrNumber) (list_length(root->processed_tlist) + 1), NULL, true);
	id_key->tleSortGroupRef = assignSortGroupRef(order->id, root->processed_tlist);
	id_key->eqop = ids->eq_opr;
	id_key->sortop = key->sortop == times->lt_opr ? ids->lt_opr : ids->gt_opr;
	id_pathkey = make_pathkey(root, id_key, order->id);
	order->id->ressortgroupref = 0;
	if (id_pathkey == NULL || !list_member_ptr(root->sort_pathkeys, time_pathkey))
		return false;

	order->pathkeys = NIL;
	foreach (cell, root->sort_pathkeys)
	{
		if (lfirst(cell) == time_pathkey)
			break;
		if (lfirst_node(PathKey, cell)->pk_eclass == id_pathkey->pk_eclass)
			return false; /* the id has decided already, and no order may name it twice */
		order->pathkeys = lappend(order->pathkeys, lfirst(cell));
	}
	order->position = list_length(order->pathkeys);
	rest = list_copy_tail(root->sort_pathkeys, order->position + 1);
	order->id_follows = rest != NIL && linitial(rest) == id_pathkey;
	order->pathkeys =
		list_concat(order->pathkeys, order->id_follows ? rest : list_make1(id_pathkey));
	return true;
}

/* Find the first sort key that is the time of an id.  It must be of order->relid. */
static bool
find_id_order(PlannerInfo *root, IdOrder *order)
{
	ListCell *cell;

	foreach (cell, root->parse->sortClause)
	{
		TargetEntry *time = get_sortgroupclause_tle(lfirst(cell), root->processed_tlist);
		int owner;

		order->time = time;
		if (exprType((Node *) time->expr) != TIMESTAMPTZOID ||
			!bms_get_singleton_member(pull_varnos(root, (Node *) time->expr), &owner) ||
			!id_time_find(&(IdTimeSearch){.root = root, .relid = (Index) owner},
						  (Node *) time->expr, &order->id_time))
			continue;
		return order->relid == (Index) owner && replace_key(root, lfirst(cell), order);
	}
	return false;
}

/* Does a path have the order as it is written, as one through a user's index on the time does? */
static bool
has_time_order(const PlannerInfo *root, const RelOptInfo *rel, const IdOrder *order)
{
	List *pathkeys = list_truncate(list_copy(root->sort_pathkeys), order->position + 1);

	return get_cheapest_path_for_pathkeys(rel->pathlist, pathkeys, NULL, TOTAL_COST, false) != NULL;
}

/* A merge of partitions needs the id among their columns.  Others share the old list. */
static bool
look_for_id_order(PlannerInfo *root, const RelOptInfo *rel)
{
	OwnQuery *query = gate_own_query(root);
	IdOrder order = {.relid = rel->relid};

	if (root->query_pathkeys != root->sort_pathkeys || !only_sorts(root) ||
		is_doubtful_extreme(root) || !find_id_order(root, &order) ||
		has_time_order(root, rel, &order))
		return false;
	query->id_orders =
		lappend(query->id_orders, memcpy(palloc(sizeof(order)), &order, sizeof(order)));
	compat_look_for_order(root, order.pathkeys);
	if (tlist_member(order.id->expr, root->processed_tlist) == NULL)
		root->processed_tlist = lappend(list_copy(root->processed_tlist), order.id);
	build_base_rel_tlists(root, list_make1(order.id));
	return true;
}

/* When the planner first looks at a child, it knows the query's order and has made no path. */
void
time_order_for_children(PlannerInfo *root, const RelOptInfo *parent)
{
	(void) look_for_id_order(root, parent);
}

/* Made when the id was not wanted, such a path may lack it. */
static void
visit_heap(PlannerInfo *root, List *paths)
{
	ListCell *cell;

	foreach (cell, paths)
	{
		Path *path = lfirst(cell);

		if (path->pathtype != T_IndexOnlyScan)
			continue;
		path->pathtype = T_IndexScan;
		cost_index((IndexPath *) path, root, 1, path->parallel_aware);
	}
}

/* A table on its own has had its indexes tried for the order as it is written. */
static void
try_id_order(PlannerInfo *root, RelOptInfo *rel)
{
	int columns = list_length(rel->reltarget->exprs);

	if (!look_for_id_order(root, rel))
		return;
	if (list_length(rel->reltarget->exprs) > columns)
		visit_heap(root, list_concat_copy(rel->pathlist, rel->partial_pathlist));
	create_index_paths(root, rel);
}

/* A child's indexes were tried only for the order of id, so try the order as written too. */
static void
try_time_order(PlannerInfo *root, RelOptInfo *rel, Oid table)
{
	List *id_pathkeys = root->query_pathkeys;

	if (sought_order(root) == NULL || !(table_facts(table, false) & TABLE_INDEXES_TIME))
		return;
	compat_look_for_order(root, root->sort_pathkeys);
	create_index_paths(root, rel);
	compat_look_for_order(root, id_pathkeys);
}

/*
 * If that gives the parent the order as it is written, we must step back.  The planner may
 * free a path that needs no sort, and leave it in the list that time_order_finish() reads.
 */
static void
yield_to_time_order(PlannerInfo *root, const RelOptInfo *parent)
{
	const IdOrder *order = sought_order(root);

	if (order != NULL && order->relid == parent->relid && has_time_order(root, parent, order))
		compat_look_for_order(root, root->sort_pathkeys);
}

void
time_order_for_table(PlannerInfo *root, RelOptInfo *rel)
{
	const RangeTblEntry *entry = root->simple_rte_array[rel->relid];
	bool is_base = rel->reloptkind == RELOPT_BASEREL;

	if (entry->inh && is_base)
		yield_to_time_order(root, rel);
	if (entry->inh || rel->indexlist == NIL || entry->tablesample != NULL)
		return;
	if (is_base)
		try_id_order(root, rel);
	else
		try_time_order(root, rel, entry->relid);
}

static void
forget_order(List *pathkeys, List *paths)
{
	ListCell *cell;

	foreach (cell, paths)
	{
		Path *path = lfirst(cell);

		if (pathkeys_contained_in(pathkeys, path->pathkeys))
			path->pathkeys = NIL;
	}
}

/*
 * Nor may the last join have the order as it is written, as a merge on the time does.  Here it
 * is the merge that yields, since it has to sort that table whole.
 */
void
time_order_for_join(PlannerInfo *root, RelOptInfo *join)
{
	Relids tables = IS_OTHER_REL(join) ? join->top_parent_relids : join->relids;

	if (sought_order(root) == NULL || !bms_is_subset(root->all_baserels, tables))
		return;
	forget_order(root->sort_pathkeys, join->pathlist);
	forget_order(root->sort_pathkeys, join->partial_pathlist);
}

void
time_order_finish(PlannerInfo *root, const RelOptInfo *input, RelOptInfo *ordered)
{
	PathTarget *target = ((Path *) linitial(ordered->pathlist))->pathtarget;
	const IdOrder *order = sought_order(root);
	ListCell *cell;

	if (order == NULL)
		return;

	foreach (cell, input->pathlist)
	{
		Path *path = lfirst(cell);
		int sorted_keys;

		Assert(!pathkeys_contained_in(root->sort_pathkeys, path->pathkeys));
		(void) pathkeys_count_contained_in(order->pathkeys, path->pathkeys, &sorted_keys);
		if (sorted_keys <= order->position)
			continue;
		sorted_keys += order->id_follows;
		if (sorted_keys < list_length(root->sort_pathkeys))
		{
			if (!enable_incremental_sort)
				continue;
			path = (Path *) create_incremental_sort_path(root, ordered, path, root->sort_pathkeys,
														 sorted_keys, root->limit_tuples);
		}

		/* A path's own keys say how to merge its inputs, so the label goes on one above it. */
		path = (Path *) create_projection_path(root, path->parent, path, target);
		path->pathkeys = root->sort_pathkeys;
		add_path(ordered, path);
	}
}
