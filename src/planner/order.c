/*
 * order.c
 *		Letting ORDER BY get_ts(id), min() and max() use the order of the id.
 *
 * Rows in order of id are in order of time.  So where no other key must break the time's ties, the
 * query is simply made to sort by the id.  Otherwise its order stays, and each index on the id is
 * offered as a path that is in order of time.  Such a path also serves DISTINCT, GROUP BY and
 * windows.  min() and max() are planned as ORDER BY ... LIMIT 1.
 * The time is still worked out for each row that comes out, even if nothing reads it.  So a value
 * that is no id raises its error, and is never taken for the oldest or the newest.
 */
#include "postgres.h"

#include "catalog/pg_am.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/appendinfo.h"
#include "optimizer/paths.h"
#include "parser/parse_clause.h"
#include "utils/typcache.h"

#include "base/compat.h"
#include "planner/order.h"

static bool
may_help_with_order(const PlannerInfo *root)
{
	const Query *query = root->parse;
	bool may_be_extreme =
		root->parent_root != NULL && root->parent_root->parse->hasAggs && root->limit_tuples == 1;

	/*
	 * PostgreSQL takes min() or max() from an index through a copy of the query, with LIMIT 1. That
	 * fails beside a set-returning function, and in some releases if the query has WITH TIES.
	 */
	if (may_be_extreme && (query->hasTargetSRFs || query->limitOption == LIMIT_OPTION_WITH_TIES))
		return false;
	return query->setOperations == NULL && query->groupingSets == NIL;
}

/* Is the query's ORDER BY about the rows of its tables? */
static bool
sorts_table_rows(const Query *query)
{
	return query->groupClause == NIL && query->distinctClause == NIL && !query->hasAggs &&
		   !query->hasWindowFuncs && query->havingQual == NULL;
}

/* The operator that sorts ids as this one sorts times.  InvalidOid if it is somebody's own. */
static Oid
id_sort_operator(Oid time_operator)
{
	int operators = TYPECACHE_LT_OPR | TYPECACHE_GT_OPR;
	const TypeCacheEntry *times = lookup_type_cache(TIMESTAMPTZOID, operators);
	const TypeCacheEntry *ids = lookup_type_cache(INT8OID, operators);

	if (time_operator == times->lt_opr)
		return ids->lt_opr;
	return time_operator == times->gt_opr ? ids->gt_opr : InvalidOid;
}

/* Under WITH TIES, the keys say which rows tie, and so which come out. */
static bool
id_may_break_ties(const PlannerInfo *root, const TimeOfId *time, SortGroupClause *next_key,
				  Oid id_operator)
{
	if (next_key == NULL)
		return root->parse->limitOption != LIMIT_OPTION_WITH_TIES;
	return next_key->sortop == id_operator &&
		   time_of_id_is_of(time, get_sortgroupclause_expr(next_key, root->processed_tlist));
}

/* Does what the parser would, had the query named the id.  The time stays among its columns. */
static SortGroupClause *
make_id_key(PlannerInfo *root, const TimeOfId *time, SortGroupClause *time_key, Oid id_operator)
{
	SortGroupClause *key = copyObject(time_key);
	TargetEntry *id = NULL;
	ListCell *cell;

	foreach (cell, root->processed_tlist)
		if (time_of_id_is_of(time, (Node *) lfirst_node(TargetEntry, cell)->expr))
			id = lfirst(cell);
	if (id == NULL)
	{
		id = makeTargetEntry(time_of_id_bigint(time),
							 (AttrNumber) (list_length(root->processed_tlist) + 1), NULL, true);
		root->processed_tlist = lappend(root->processed_tlist, id);
	}
	key->tleSortGroupRef = assignSortGroupRef(id, root->processed_tlist);
	key->eqop = lookup_type_cache(INT8OID, TYPECACHE_EQ_OPR)->eq_opr;
	key->sortop = id_operator;
	return key;
}

/*
 * For a table that the planner has just met, before it reads the query's order.  The order stays
 * as it is written where the table's own index, or a foreign server's, could give it.
 */
void
order_rewrite(TimeSearch *search)
{
	PlannerInfo *root = search->root;
	List *keys = root->parse->sortClause;
	ListCell *cell;

	if (!may_help_with_order(root) || !sorts_table_rows(root->parse))
		return;
	foreach (cell, keys)
	{
		SortGroupClause *key = lfirst(cell);
		SortGroupClause *next_key = lnext(keys, cell) != NULL ? lfirst(lnext(keys, cell)) : NULL;
		Oid id_operator;
		TimeOfId time;

		if (!time_of_id_find(search, get_sortgroupclause_expr(key, root->processed_tlist), &time))
			continue;
		id_operator = id_sort_operator(key->sortop);
		if (OidIsValid(id_operator) && id_may_break_ties(root, &time, next_key, id_operator) &&
			!(relation_traits(root, search->relid) & (TABLE_USES_TIME | TABLE_IS_FOREIGN)))
			lfirst(cell) = make_id_key(root, &time, key, id_operator);
	}
}

/* What an expression of the query is for a partition, a child or an arm of a UNION ALL. */
static Node *
in_terms_of(PlannerInfo *root, const RelOptInfo *rel, Node *expression)
{
	const RelOptInfo *parent = compat_parent_rel(root, rel);

	if (parent == NULL)
		return expression;
	return adjust_appendrel_attrs(root, in_terms_of(root, parent, expression), 1,
								  &root->append_rel_array[rel->relid]);
}

/* An index on (..., id) is in the order of one on (..., time, id).  Ask for the order of that. */
static List *
pathkeys_with_time(PlannerInfo *root, const IndexOptInfo *index, int id_column, Expr *time,
				   ScanDirection direction)
{
	Oid families[INDEX_MAX_KEYS + 1];
	Oid types[INDEX_MAX_KEYS + 1];
	Oid collations[INDEX_MAX_KEYS + 1];
	bool descending[INDEX_MAX_KEYS + 1];
	bool nulls_first[INDEX_MAX_KEYS + 1];
	IndexOptInfo with_time = *index;

	for (int i = 0; i <= id_column + 1; i++)
	{
		int column = Min(i, id_column);

		families[i] = index->sortopfamily[column];
		types[i] = index->opcintype[column];
		collations[i] = index->indexcollations[column];
		descending[i] = index->reverse_sort[column];
		nulls_first[i] = index->nulls_first[column];
	}
	families[id_column] = lookup_type_cache(TIMESTAMPTZOID, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	types[id_column] = TIMESTAMPTZOID;

	with_time.nkeycolumns = id_column + 2;
	with_time.indextlist = list_insert_nth(list_copy(index->indextlist), id_column,
										   makeTargetEntry(time, 0, NULL, false));
	with_time.opfamily = with_time.sortopfamily = families;
	with_time.opcintype = types;
	with_time.indexcollations = collations;
	with_time.reverse_sort = descending;
	with_time.nulls_first = nulls_first;
	return build_index_pathkeys(root, &with_time, direction);
}

/*
 * The quals that an ordered scan of the index can use.  The planner exports no function that
 * matches them, so have it make the path for a copy of the table that has just this index.
 */
static List *
index_clauses(PlannerInfo *root, const RelOptInfo *rel, const IndexOptInfo *index)
{
	IndexOptInfo only_index = *index;
	RelOptInfo copy = *rel;
	List *clauses = NIL;
	ListCell *cell;

	only_index.amhasgetbitmap = false;
	copy.indexlist = list_make1(&only_index);
	copy.pathlist = NIL;
	copy.consider_parallel = false;
	create_index_paths(root, &copy);

	/* The other paths are for the inside of a nested loop. */
	foreach (cell, copy.pathlist)
		if (bms_equal(PATH_REQ_OUTER((Path *) lfirst(cell)), rel->lateral_relids))
			clauses = list_copy(lfirst_node(IndexPath, cell)->indexclauses);

	/* Before PostgreSQL 17, a list of values for any but the first column breaks the order. */
	foreach (cell, clauses)
	{
		const IndexClause *clause = lfirst(cell);

		if (clause->indexcol > 0 &&
			IsA(linitial_node(RestrictInfo, clause->indexquals)->clause, ScalarArrayOpExpr))
			clauses = foreach_delete_current(clauses, cell);
	}
	return clauses;
}

/* The place of the id among the keys of a btree index that the query may use, or -1. */
static int
find_id_column(const IndexOptInfo *index, const TimeOfId *time)
{
	if (index->relam != BTREE_AM_OID || (index->indpred != NIL && !index->predOK))
		return -1;
	for (int i = 0; i < index->nkeycolumns; i++)
		if (index->sortopfamily[i] == INTEGER_BTREE_FAM_OID &&
			time_of_id_is_of(time, (Node *) list_nth_node(TargetEntry, index->indextlist, i)->expr))
			return i;
	return -1;
}

static void
add_ordered_scan(PlannerInfo *root, RelOptInfo *rel, IndexOptInfo *index, int id_column, Expr *time,
				 ScanDirection direction)
{
	List *pathkeys = truncate_useless_pathkeys(
		root, rel, pathkeys_with_time(root, index, id_column, time, direction));

	if (pathkeys != NIL)
		add_path(rel, (Path *) create_index_path(root, index, index_clauses(root, rel, index), NIL,
												 NIL, pathkeys, direction, false,
												 rel->lateral_relids, 1, false));
}

/* The expressions by which this level of the query sorts or groups rows, each once. */
List *
order_keys(const PlannerInfo *root)
{
	const Query *query = root->parse;
	List *clauses =
		list_concat(list_concat_copy(query->sortClause, query->groupClause), query->distinctClause);
	List *keys = NIL;
	ListCell *cell;

	foreach (cell, query->windowClause)
	{
		clauses = list_concat(clauses, lfirst_node(WindowClause, cell)->partitionClause);
		clauses = list_concat(clauses, lfirst_node(WindowClause, cell)->orderClause);
	}
	foreach (cell, clauses != NIL ? root->processed_tlist : NIL)
	{
		const TargetEntry *target = lfirst(cell);

		if (get_sortgroupref_clause_noerr(target->ressortgroupref, clauses) != NULL)
			keys = lappend(keys, target->expr);
	}
	return keys;
}

/* For a table whose own paths have been made, in a query that still sorts or groups by a time. */
void
order_add_index_paths(TimeSearch *search, RelOptInfo *rel)
{
	PlannerInfo *root = search->root;
	Relids table = IS_OTHER_REL(rel) ? rel->top_parent_relids : rel->relids;
	ListCell *key;
	ListCell *cell;

	if (!may_help_with_order(root))
		return;
	foreach (key, order_keys(root))
	{
		Node *sorted = lfirst(key);
		TimeOfId time;

		/* From PostgreSQL 16 on, this also passes over what an outer join can make NULL. */
		if (exprType(sorted) != TIMESTAMPTZOID || !bms_equal(pull_varnos(root, sorted), table))
			continue;
		sorted = in_terms_of(root, rel, sorted);
		if (!time_of_id_find(search, sorted, &time))
			continue;
		foreach (cell, rel->indexlist)
		{
			int id_column = find_id_column(lfirst(cell), &time);

			if (id_column < 0)
				continue;
			add_ordered_scan(root, rel, lfirst(cell), id_column, (Expr *) sorted,
							 ForwardScanDirection);
			add_ordered_scan(root, rel, lfirst(cell), id_column, (Expr *) sorted,
							 BackwardScanDirection);
		}
	}
}
