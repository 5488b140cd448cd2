/*
 * omitted_layout.c
 *		Refuses a call that omits its layout, where the default could be the wrong one.
 *
 * The DEFAULT of each such argument is a "marker", assumed('instagram').  That is STABLE, so the
 * planner cannot fold the call, and asks our support function.  We check, and put the constant in
 * its place.  The check costs nothing at run time, and works in a connection's first statement.
 *
 * The support function is shown one call, and a folded min_id() is a plain number.  So at the
 * first marker we check the whole statement.  We do so on a copy that the planner's own code has
 * simplified with the markers left in place, in which SQL functions are inlined as in the plan.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "lib/ilist.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lock.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "base/compat.h"
#include "base/sql_values.h"
#include "generator/next_id.h"
#include "id/layout_text.h"
#include "planner/copy_batching.h"
#include "planner/own_calls.h"
#include "safeguards/assumptions.h"
#include "safeguards/column_layouts.h"
#include "safeguards/layouts_in_use.h"
#include "safeguards/omitted_layout.h"
#include "safeguards/stored_calls.h"
#include "shards/citus.h"

PG_FUNCTION_INFO_V1(snowflake_assumed);
PG_FUNCTION_INFO_V1(snowflake_layout_support);

/* A level of a query that has been checked.  It lasts as long as the planner's memory. */
typedef struct CheckedLevel
{
	const PlannerInfo *root;
	int entries;	 /* in its range table, which grows as the planner brings more in */
	List *confirmed; /* see doubt_in_query() */
	dlist_node link;
	MemoryContextCallback on_reset;
} CheckedLevel;

typedef struct Copying
{
	PlannerInfo root;
	List *defaults; /* of the table that the query writes to */
} Copying;

static dlist_head checked_levels = DLIST_STATIC_INIT(checked_levels);

/* By these parameters, the support function knows that it is to leave the markers. */
static ParamListInfoData while_copying;

static Node *simplified_copy(Node *node, void *unused);

Datum
snowflake_assumed(PG_FUNCTION_ARGS)
{
	PG_RETURN_DATUM(PG_GETARG_DATUM(0));
}

static void
refuse(Doubt doubt)
{
	char assumed[LAYOUT_TEXT_SIZE];
	char rival[LAYOUT_TEXT_SIZE];

	if (!OidIsValid(doubt.function))
		return;
	layout_print(&doubt.assumed, assumed);
	layout_print(&doubt.rival, rival);
	ereport(
		ERROR,
		(errcode(ERRCODE_AMBIGUOUS_PARAMETER),
		 errmsg("%s() needs its layout here", get_func_name(doubt.function)),
		 OidIsValid(doubt.table)
			 ? errdetail("It would assume '%s', but column \"%s\" of \"%s\" has '%s'.", assumed,
						 get_attname(doubt.table, doubt.column, false), get_rel_name(doubt.table),
						 rival)
			 : errdetail("It would assume '%s', but this database uses '%s'.", assumed, rival),
		 doubt.is_either
			 ? errhint("Add layout => '%s' or layout => '%s' to the call, whichever the ids have.",
					   assumed, rival)
			 : errhint("Add layout => '%s' to the call, or name another layout, or call the "
					   "function of a bound schema.",
					   rival)));
}

/* A DEFAULT is left out: like an index, it is stored, and must not stop a write. */
static Node *
simplified_part(Node *node, Copying *copying)
{
	if (node == NULL || IsA(node, Query))
		return simplified_copy(node, NULL);
	if (IsA(node, List) || IsA(node, TargetEntry))
		return expression_tree_mutator(node, simplified_part, copying);
	if (exprLocation(node) < 0 && list_member(copying->defaults, node))
		return NULL;
	return simplified_copy(eval_const_expressions(&copying->root, node), NULL);
}

static List *
defaults_of(Oid table)
{
	Relation relation = table_open(table, NoLock);
	List *defaults = NIL;

	for (int column = 1; column <= RelationGetNumberOfAttributes(relation); column++)
		if (!TupleDescAttr(RelationGetDescr(relation), column - 1)->attisdropped)
			defaults = lappend(defaults, build_column_default(relation, column));
	table_close(relation, NoLock);
	return defaults;
}

/* eval_const_expressions() stops at each Query, and this goes on from there. */
static Node *
simplified_copy(Node *node, void *unused)
{
	Query *query = (Query *) node;
	Copying *copying;

	if (node == NULL || !IsA(node, Query))
		return expression_tree_mutator(node, simplified_copy, NULL);

	copying = palloc0(sizeof(Copying));
	copying->root = (PlannerInfo){.type = T_PlannerInfo, .parse = query, .query_level = 1};
	copying->root.glob = makeNode(PlannerGlobal);
	copying->root.glob->boundParams = &while_copying;
	if (query->resultRelation != 0)
		copying->defaults = defaults_of(rt_fetch(query->resultRelation, query->rtable)->relid);
	return (Node *) query_tree_mutator(query, simplified_part, copying, 0);
}

static void
forget_level(void *level)
{
	dlist_delete(&((CheckedLevel *) level)->link);
}

static CheckedLevel *
level_of(PlannerInfo *root)
{
	CheckedLevel *level;
	dlist_iter each;

	dlist_foreach(each, &checked_levels)
	{
		level = dlist_container(CheckedLevel, link, each.cur);
		if (level->root == root)
			return level;
	}
	level = MemoryContextAlloc(root->planner_cxt, sizeof(CheckedLevel));
	*level = (CheckedLevel){
		.root = root, .entries = -1, .on_reset = {.func = forget_level, .arg = level}};
	MemoryContextRegisterResetCallback(root->planner_cxt, &level->on_reset);
	dlist_push_head(&checked_levels, &level->link);
	return level;
}

/* The outer levels go first, since they may compare an inner call with a column. */
static CheckedLevel *
check_level(PlannerInfo *root, const LayoutsInUse *in_use)
{
	CheckedLevel *level = level_of(root);
	List *outer_queries = NIL;
	MemoryContext previous;

	if (level->entries == list_length(root->parse->rtable))
		return level;
	previous = MemoryContextSwitchTo(root->planner_cxt);
	if (root->parent_root != NULL)
		level->confirmed =
			list_concat(level->confirmed, check_level(root->parent_root, in_use)->confirmed);
	for (const PlannerInfo *outer = root->parent_root; outer != NULL; outer = outer->parent_root)
		outer_queries = lappend(outer_queries, outer->parse);

	refuse(doubt_in_query((Query *) simplified_copy((Node *) root->parse, NULL), outer_queries,
						  in_use, &level->confirmed));
	level->entries = list_length(root->parse->rtable);
	MemoryContextSwitchTo(previous);
	return level;
}

/* Then a next_id() is taken for that column's DEFAULT, and an INSERT need not ask further. */
static bool
fills_default_column(const Query *query)
{
	ListCell *cell;

	foreach (cell, query->commandType == CMD_INSERT ? query->targetList : NIL)
	{
		const Layout *layout = column_layout(rt_fetch(query->resultRelation, query->rtable)->relid,
											 lfirst_node(TargetEntry, cell)->resno);

		if (layout != NULL && layout_equal(layout, layout_default))
			return true;
	}
	return false;
}

static void
check_in_statement(PlannerInfo *root, const FuncExpr *call)
{
	List **relied_on = &root->glob->relationOids;
	LayoutsInUse in_use;

	/* A restore refreshes materialized views. */
	if ((own_function(call->funcid) == OWN_NEXT_ID && fills_default_column(root->parse)) ||
		(!check_function_bodies && InSecurityRestrictedOperation()))
		return;

	in_use = layouts_in_use();
	*relied_on = list_append_unique_oid(*relied_on, stored_calls_view());
	for (int i = 0; i < in_use.count; i++)
		if (layout_equal(&in_use.witnesses[i].layout, layout_default))
			*relied_on = list_append_unique_oid(*relied_on, in_use.witnesses[i].table);
	if (has_rival(&in_use))
		(void) check_level(root, &in_use);
}

/* Once a function in FROM has been merged into the INSERT that stores its ids. */
void
omitted_layout_check_source(PlannerInfo *root, const RangeTblEntry *entry)
{
	ListCell *cell;

	foreach (cell, root->parse->commandType == CMD_INSERT ? entry->functions : NIL)
	{
		Node *call = lfirst_node(RangeTblFunction, cell)->funcexpr;

		if (is_own_call(call, OWN_WITH_LAYOUT) && assumed_layout((FuncExpr *) call) != NULL)
			check_in_statement(root, (FuncExpr *) call);
	}
}

/* Those that this process has open, under a lock that DDL takes. */
static List *
tables_being_altered(void)
{
	const LockData *locks = GetLockStatusData();
	List *tables = NIL;

	for (int i = 0; i < locks->nelements; i++)
	{
		const LockInstanceData *lock = &locks->locks[i];
		Relation table;

		if (lock->pid != MyProcPid || lock->locktag.locktag_type != LOCKTAG_RELATION ||
			lock->holdMask < LOCKBIT_ON(ShareUpdateExclusiveLock))
			continue;
		table = RelationIdGetRelation(lock->locktag.locktag_field2);
		if (table == NULL)
			continue;
		if (table->rd_refcnt > 1)
			tables = lappend(tables, table); /* our caller keeps it open */
		RelationClose(table);
	}
	return tables;
}

/*
 * Outside a query, the call is stored, or being stored, or is an argument of a command such as
 * CALL or PARTITION OF.  What was just typed has a location, unless that was lost in folding.
 */
static void
check_alone(const FuncExpr *call)
{
	List *columns = pull_vars_of_level((Node *) call->args, 0);
	LayoutsInUse in_use;

	if (!check_function_bodies || own_function(call->funcid) == OWN_NEXT_ID)
		return;
	if (columns != NIL
			? exprLocation(linitial(columns)) < 0
			: exprLocation((Node *) call->args) < 0 && stored_calls_may_use(call->funcid))
		return;
	if (columns != NIL)
		stored_calls_check_at_commit();
	in_use = layouts_in_use();
	if (has_rival(&in_use))
		refuse(doubt_in_command(call, tables_being_altered(), &in_use));
}

static Node *
without_marker(const FuncExpr *marked)
{
	FuncExpr *call = palloc(sizeof(FuncExpr));
	bool is_constant_call = true;
	ListCell *cell;

	*call = *marked;
	call->args = list_copy(marked->args);
	foreach (cell, call->args)
	{
		if (is_own_call(lfirst(cell), OWN_ASSUMED))
			lfirst(cell) = linitial(lfirst_node(FuncExpr, cell)->args);
		is_constant_call &= IsA(lfirst(cell), Const);
	}
	if (is_constant_call && func_volatile(call->funcid) == PROVOLATILE_IMMUTABLE)
		return eval_const_expressions(NULL, (Node *) call);
	return (Node *) call;
}

/*
 * Without Citus, node_shard() is a constant, and a row need not pay for a second call.  Creating
 * Citus makes schemas, and the server then plans every statement again.
 */
static Node *
with_constant_shard(Node *node)
{
	FuncExpr *call;

	if (!IsA(node, FuncExpr) || !is_own_call(call_argument((FuncExpr *) node, 0), OWN_NODE_SHARD) ||
		citus_node().group != CITUS_NO_GROUP || citus_node().in_cluster)
		return node;
	call = copyObject((FuncExpr *) node);
	linitial(call->args) = make_constant(INT4OID, Int32GetDatum(citus_node_shard()));
	return (Node *) call;
}

/* The planner's support for every function of ours whose layout can be omitted. */
Datum
snowflake_layout_support(PG_FUNCTION_ARGS)
{
	const SupportRequestSimplify *request = (SupportRequestSimplify *) PG_GETARG_POINTER(0);
	PlannerInfo *root;
	Node *simpler;
	Node *batchable;

	if (!IsA(request, SupportRequestSimplify))
		return snowflake_next_ids_support(fcinfo);
	root = request->root;
	if (root != NULL && root->glob != NULL && root->glob->boundParams == &while_copying)
		PG_RETURN_POINTER(NULL);

	simpler = (Node *) request->fcall;
	if (assumed_layout(request->fcall) != NULL)
	{
		/* The server and other extensions also make up a root for a lone expression. */
		if (root != NULL && root->query_level > 0 && root->parse != NULL && root->glob != NULL)
			check_in_statement(root, request->fcall);
		else
			check_alone(request->fcall);

		/* In FROM, we are first shown only its own subquery.  So keep the marker for later. */
		if (!request->fcall->funcretset)
			simpler = without_marker(request->fcall);
	}
	simpler = with_constant_shard(simpler);
	batchable = call_for_copy(root, simpler, fcinfo->flinfo->fn_oid);
	if (batchable != NULL)
		PG_RETURN_POINTER(batchable);
	PG_RETURN_POINTER(simpler != (Node *) request->fcall ? simpler : NULL);
}
