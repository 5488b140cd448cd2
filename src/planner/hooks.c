/*
 * hooks.c
 *		Where the planner calls us, and where the ranges of ids are added.  Read the README first.
 *
 * The hooks see every query, and show it to the guards.  They do no more unless it involves our
 * functions.  If it does:
 *
 *	- when the planner first meets a table, the quals and the order that bear on it are rewritten;
 *	- when it has made a table's paths, the indexes on the id are offered what stayed as written;
 *	- when the plan is complete, it is made to depend on the partitions that it relies on.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "lib/ilist.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "parser/analyze.h"
#include "utils/memutils.h"
#include "utils/plancache.h"

#include "base/compat.h"
#include "base/settings.h"
#include "planner/hooks.h"
#include "planner/order.h"
#include "planner/pruning.h"
#include "planner/ranges.h"
#include "planner/set_inlining.h"

PG_FUNCTION_INFO_V1(snowflake_get_ts_support);

/* A query that involves us, with its subqueries.  It lasts as long as the planner's memory. */
typedef struct OwnQuery
{
	const PlannerGlobal *planning;
	List *rewritten; /* the range table entries that we have seen to */
	QueryNotes notes;
	dlist_node link;
	MemoryContextCallback on_reset;
} OwnQuery;

static dlist_head own_queries = DLIST_STATIC_INIT(own_queries);

static post_parse_analyze_hook_type previous_parse_hook;
static CompatRelationHook previous_relation_hook;
static set_rel_pathlist_hook_type previous_paths_hook;
static create_upper_paths_hook_type previous_upper_hook;

static const PlannerGuards *guards;
static bool hooks_are_set;
static bool hook_was_called;

static bool
is_generated_time(const PlannerInfo *root, const Var *column)
{
	const RangeTblEntry *entry;

	if (column->vartype != TIMESTAMPTZOID || column->varlevelsup != 0 ||
		(Index) column->varno >= (Index) root->simple_rel_array_size)
		return false;
	entry = root->simple_rte_array[column->varno];
	return entry != NULL && entry->rtekind == RTE_RELATION &&
		   table_generates_time(entry->relid, column->varattno);
}

static bool
involves_us(Node *node, PlannerInfo *root)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return is_generated_time(root, (Var *) node);
	if (IsA(node, FuncExpr))
	{
		OwnFunction function = own_function(((FuncExpr *) node)->funcid);

		if (function == OWN_GET_TS || function == OWN_GET_SHARD)
			return true;
	}
	return expression_tree_walker(node, involves_us, root);
}

/*
 * Does this level of the query call get_ts() or get_shard(), or read a generated time, where that
 * could matter?  By now views are expanded and SQL functions inlined, so one walk tells.  A
 * subquery that was not pulled up is examined when it is planned.
 */
static bool
level_involves_us(PlannerInfo *root)
{
	ListCell *cell;

	foreach (cell, root->parse->rtable)
		if (involves_us((Node *) lfirst_node(RangeTblEntry, cell)->securityQuals, root))
			return true;
	return involves_us((Node *) root->parse->jointree, root) ||
		   involves_us((Node *) root->append_rel_list, root) ||
		   involves_us((Node *) order_keys(root), root);
}

/* A level may have thousands of partitions and arms, and one look at it is enough. */
static bool
was_examined(const PlannerInfo *root, const RelOptInfo *table)
{
	if (table->reloptkind == RELOPT_BASEREL)
		return false; /* this one may have loaded the library */
	for (Index relid = table->relid - 1; relid > 0; relid--)
		if (root->simple_rel_array[relid] != NULL &&
			root->simple_rel_array[relid]->rtekind == RTE_RELATION)
			return true;
	return false;
}

static void
forget_query(void *query)
{
	dlist_delete(&((OwnQuery *) query)->link);
}

static OwnQuery *
remember_query(const PlannerInfo *root)
{
	MemoryContext memory = GetMemoryChunkContext(root->glob);
	OwnQuery *query = MemoryContextAlloc(memory, sizeof(OwnQuery));

	elog(DEBUG1, "snowflake takes part in planning this query");
	*query = (OwnQuery){.planning = root->glob, .on_reset = {.func = forget_query, .arg = query}};
	MemoryContextRegisterResetCallback(memory, &query->on_reset);
	dlist_push_head(&own_queries, &query->link);
	return query;
}

/* NULL, unless the query has been found to involve us. */
static OwnQuery *
find_own_query(const PlannerInfo *root)
{
	dlist_iter each;

	dlist_foreach(each, &own_queries)
	{
		OwnQuery *query = dlist_container(OwnQuery, link, each.cur);

		if (query->planning == root->glob)
			return query;
	}
	return NULL;
}

static TimeSearch
search_in(OwnQuery *query, PlannerInfo *root, const RelOptInfo *rel)
{
	return (TimeSearch){.root = root, .relid = rel->relid, .rel = rel, .notes = &query->notes};
}

/* We meet a union at each arm, and a table again if the planner starts over without a join. */
static bool
is_first_meeting(OwnQuery *query, const PlannerInfo *root, const RelOptInfo *rel)
{
	RangeTblEntry *entry = root->simple_rte_array[rel->relid];

	if (list_member_ptr(query->rewritten, entry))
		return false;
	query->rewritten = lappend(query->rewritten, entry);
	return true;
}

/*
 * The quals are simplified, but have yet to be given their places and security levels, used for
 * pruning, or estimated.  So the planner treats a range as if the user had written it there.
 */
static void
rewrite_join_tree(TimeSearch *search, Node *node)
{
	Node **quals;
	ListCell *cell;

	check_stack_depth();
	if (IsA(node, FromExpr))
	{
		quals = &((FromExpr *) node)->quals;
		foreach (cell, ((FromExpr *) node)->fromlist)
			rewrite_join_tree(search, lfirst(cell));
	}
	else if (IsA(node, JoinExpr))
	{
		quals = &((JoinExpr *) node)->quals;
		rewrite_join_tree(search, ((JoinExpr *) node)->larg);
		rewrite_join_tree(search, ((JoinExpr *) node)->rarg);
	}
	else
		return;

	if (*quals != NULL && IsA(*quals, List))
		*quals = (Node *) ranges_rewrite(search, (List *) *quals);
}

/* Each list keeps its place, and so its security level. */
static void
rewrite_policies(TimeSearch *search)
{
	ListCell *cell;

	foreach (cell, search->root->simple_rte_array[search->relid]->securityQuals)
		lfirst(cell) = ranges_rewrite(search, lfirst(cell));
}

/* The restriction that is trusted least.  What is derived from the list gets its security level. */
const RestrictInfo *
least_trusted(List *restrictions)
{
	const RestrictInfo *found = NULL;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		const RestrictInfo *restriction = lfirst(cell);

		if (!restriction->pseudoconstant &&
			(found == NULL || restriction->security_level > found->security_level))
			found = restriction;
	}
	return found;
}

static List *
restrictions_like(PlannerInfo *root, List *quals, const RestrictInfo *model)
{
	List *restrictions = NIL;
	ListCell *cell;

	foreach (cell, quals)
		restrictions = lappend(restrictions, compat_restriction_like(root, lfirst(cell), model));
	return restrictions;
}

/*
 * A UNION ALL is no table, so we first hear of it through an arm.  Its quals have left the join
 * tree by then, but that arm and the later ones have yet to copy them.
 */
static void
rewrite_union(TimeSearch *search, RelOptInfo *rel)
{
	List *quals = extract_actual_clauses(rel->baserestrictinfo, false);
	List *rewritten = ranges_rewrite(search, quals);
	List *restrictions;
	ListCell *cell;

	if (rewritten == quals)
		return;
	restrictions = restrictions_like(search->root, rewritten, least_trusted(rel->baserestrictinfo));
	foreach (cell, rel->baserestrictinfo)
		if (lfirst_node(RestrictInfo, cell)->pseudoconstant)
			restrictions = lappend(restrictions, lfirst(cell));
	rel->baserestrictinfo = restrictions;
}

static void
on_relation_info(PlannerInfo *root, COMPAT_RELATION_PARAMETERS(rel))
{
	OwnQuery *query;
	RelOptInfo *parent;
	TimeSearch search;

	hook_was_called = true;
	if (previous_relation_hook != NULL)
		previous_relation_hook(root, COMPAT_RELATION_ARGUMENTS(rel));
	if (rel->rtekind != RTE_RELATION)
		return;
	guards->before_table(root, rel);
	query = find_own_query(root);
	if (query == NULL && settings.enable_time_rewrite && !was_examined(root, rel) &&
		level_involves_us(root))
		query = remember_query(root);
	if (query == NULL)
		return;

	search = search_in(query, root, rel);
	parent = compat_parent_rel(root, rel);
	if (rel->reloptkind == RELOPT_BASEREL && is_first_meeting(query, root, rel))
	{
		rewrite_join_tree(&search, (Node *) root->parse->jointree);
		rewrite_policies(&search);
		order_rewrite(&search);
	}
	else if (parent != NULL && parent->rtekind == RTE_SUBQUERY)
	{
		TimeSearch in_union = search_in(query, root, parent);

		rewrite_policies(&search);
		if (is_first_meeting(query, root, parent))
			rewrite_union(&in_union, parent);
	}
	else if (parent != NULL &&
			 root->simple_rte_array[parent->relid]->relkind == RELKIND_PARTITIONED_TABLE)
	{
		/* A partition is about to copy its parent's quals, which have been rewritten. */
		prune_by_shard(root, parent, rel);
		if (root->simple_rte_array[rel->relid]->relkind == RELKIND_RELATION)
			pruning_withhold_bounds(&query->notes, parent);
		else
			pruning_restore_bounds(&query->notes, parent);
	}
}

static List *
implied_restrictions(TimeSearch *search, List *restrictions)
{
	List *ranges = ranges_implied_by(search, extract_actual_clauses(restrictions, false));

	return restrictions_like(search->root, ranges, least_trusted(restrictions));
}

/*
 * Adds the index paths that the table would have, if each condition that stayed as written had its
 * range beside it.  The ranges are then taken away again.  So they are only ever index conditions,
 * the table's estimate is untouched, and every path still tests the conditions themselves.
 */
static void
add_index_paths(TimeSearch *search, RelOptInfo *rel)
{
	List *own = rel->baserestrictinfo;
	List *joins = rel->joininfo;
	List *own_ranges = implied_restrictions(search, own);
	List *join_ranges = NIL;
	bool has_ranges;
	ListCell *cell;

	foreach (cell, joins)
		join_ranges =
			list_concat(join_ranges, implied_restrictions(search, list_make1(lfirst(cell))));
	has_ranges = own_ranges != NIL || join_ranges != NIL;

	if (has_ranges)
	{
		rel->baserestrictinfo = list_concat_copy(own, own_ranges);
		rel->joininfo = list_concat_copy(joins, join_ranges);
		check_index_predicates(search->root, rel);
		create_index_paths(search->root, rel);
	}
	order_add_index_paths(search, rel);
	if (has_ranges)
	{
		rel->baserestrictinfo = own;
		rel->joininfo = joins;
		check_index_predicates(search->root, rel);
	}
}

static void
on_relation_paths(PlannerInfo *root, RelOptInfo *rel, Index relid, RangeTblEntry *entry)
{
	OwnQuery *query = find_own_query(root);

	guards->after_paths(root, rel);
	if (query != NULL && entry->inh)
		pruning_restore_bounds(&query->notes, rel);

	/* We go first, so that another hook finds our paths among the planner's own. */
	if (query != NULL && rel->indexlist != NIL && !entry->inh && entry->tablesample == NULL &&
		!IS_DUMMY_REL(rel))
	{
		TimeSearch search = search_in(query, root, rel);

		add_index_paths(&search, rel);
	}
	if (previous_paths_hook != NULL)
		previous_paths_hook(root, rel, relid, entry);
}

static void
on_upper_paths(PlannerInfo *root, UpperRelationKind stage, RelOptInfo *input, RelOptInfo *output,
			   void *extra)
{
	const OwnQuery *query = find_own_query(root);

	if (stage == UPPERREL_FINAL)
		guards->after_level(root);
	if (query != NULL && stage == UPPERREL_FINAL && root->parent_root == NULL)
		table_depend_on_children(root->glob, query->notes.parents_relied_on);
	if (previous_upper_hook != NULL)
		previous_upper_hook(root, stage, input, output, extra);
}

static void
set_hooks(void)
{
	hooks_are_set = true;
	previous_relation_hook = compat_relation_hook;
	compat_relation_hook = on_relation_info;
	previous_paths_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = on_relation_paths;
	previous_upper_hook = create_upper_paths_hook;
	create_upper_paths_hook = on_upper_paths;
	set_inlining_init();
}

static void
on_parse(ParseState *state, Query *query, COMPAT_JUMBLE_STATE *jumble)
{
	if (previous_parse_hook != NULL)
		previous_parse_hook(state, query, jumble);
	if (!hooks_are_set)
		set_hooks();
}

/* At preload, Citus would replace the hooks without ever calling them.  So wait for a query. */
void
planner_hooks_init(const PlannerGuards *given)
{
	guards = given;
	if (!process_shared_preload_libraries_in_progress)
	{
		set_hooks();
		ResetPlanCache(); /* the guards have not seen the plans that were made so far */
		return;
	}
	previous_parse_hook = post_parse_analyze_hook;
	post_parse_analyze_hook = on_parse;
}

/* A library that is loaded later may take the hook and not pass calls on.  Only a query tells. */
bool
planner_hooks_are_called(void)
{
	hook_was_called = false;
	SPI_connect();
	SPI_execute("SELECT FROM pg_catalog.pg_am", true, 1);
	SPI_finish();
	return hook_was_called;
}

void
planner_relation_changed(Oid relation)
{
	table_forget(relation);
}

/*
 * This exists only to load the library.  Without preload, planner_hook would miss a connection's
 * first query.  But the planner calls this function, or looks up a partition key's hash function,
 * before it reaches any of the hooks that we use.
 */
Datum
snowflake_get_ts_support(PG_FUNCTION_ARGS)
{
	PG_RETURN_POINTER(NULL);
}
