/*
 * assumptions.c
 *		The calls in a statement that omit their layout, and the columns that they meet.
 *
 * Values "meet" where they are compared, where one is stored in a column, and where a decoder is
 * applied to one.  Each is traced back to its calls and columns, through expressions, subqueries,
 * CTEs and unions.  A call is in doubt if it meets a column of another layout, or if only other
 * layouts are in use.  So is one that builds an id, unless it meets a column of its own layout:
 * its result may go anywhere.  And so is a decoder of a column without a layout, if rows are to be
 * changed by it.  Nothing is evaluated here, so the tree may be any role's.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "id/layout_text.h"
#include "planner/hooks.h"
#include "planner/own_calls.h"
#include "safeguards/assumptions.h"
#include "safeguards/column_layouts.h"

typedef struct Meeting
{
	List *queries; /* the one that the current expression is in, then those around it */
	List *traced;  /* Vars, of which each needs tracing only once */
	List *calls;
	bool has_default_column;
	bool has_untold_column;
	Doubt other; /* a column of another layout, if "table" is valid */
} Meeting;

typedef struct Survey
{
	List *queries;
	List *calls;
	List *confirmed; /* the calls that meet a column of the default layout */
	List *untold;	 /* those by which rows are changed, and whose column has no layout */
	Doubt doubt;
} Survey;

static bool trace(Node *node, Meeting *meeting);

/* NULL unless this is a call of ours that omits its layout. */
const Layout *
assumed_layout(const FuncExpr *call)
{
	OwnFunction function = own_function(call->funcid);
	OwnCall own;
	ListCell *cell;

	if (function == OWN_NONE || !own_call_is((Node *) call, function, &own))
		return NULL;
	if (function == OWN_NEXT_ID && list_length(own.call->args) == 1)
		return layout_default;
	foreach (cell, own.call->args)
		if (is_own_call(lfirst(cell), OWN_ASSUMED))
			return layout_argument(lfirst(cell), NULL);
	return NULL;
}

/* make_shard() assumes a layout of its own, and cares only how a layout splits its shard. */
static bool
agrees(const Layout *assumed, const Layout *layout)
{
	if (assumed->datacenter_bits == 0)
		return layout_equal(assumed, layout);
	return layout->datacenter_bits == 0 ||
		   layout_worker_bits(layout) == layout_worker_bits(assumed);
}

bool
has_rival(const LayoutsInUse *in_use)
{
	return in_use->count > 1 ||
		   (in_use->count == 1 && !layout_equal(&in_use->witnesses[0].layout, layout_default));
}

/* For a call that meets no column. */
static Doubt
doubt_of_call(const FuncExpr *call, const LayoutsInUse *in_use, bool must_be_sure)
{
	OwnFunction function = own_function(call->funcid);
	const Layout *assumed = assumed_layout(call);
	const Layout *rival = NULL;
	bool is_in_use = false;

	for (int i = 0; i < in_use->count; i++)
	{
		if (agrees(assumed, &in_use->witnesses[i].layout))
			is_in_use = true;
		else if (rival == NULL)
			rival = &in_use->witnesses[i].layout;
	}
	must_be_sure |=
		function == OWN_BUILDS_ID || function == OWN_SETTLED_ID || function == OWN_MAKE_SHARD;
	if (rival == NULL || (is_in_use && !must_be_sure))
		return (Doubt){0};
	return (Doubt){
		.function = call->funcid, .assumed = *assumed, .rival = *rival, .is_either = is_in_use};
}

static bool
reads_id(OwnFunction function)
{
	return function == OWN_GET_TS || function == OWN_GET_SHARD || function == OWN_READS_ID;
}

static bool
is_comparison(const Node *node)
{
	if (IsA(node, OpExpr) || IsA(node, DistinctExpr) || IsA(node, FuncExpr))
		return exprType(node) == BOOLOID;
	return IsA(node, ScalarArrayOpExpr) || IsA(node, RowCompareExpr);
}

static void *
nth_or_null(List *list, int position)
{
	return position >= 0 && position < list_length(list) ? list_nth(list, position) : NULL;
}

static void
meet_column(Meeting *meeting, Oid table, AttrNumber column)
{
	const Layout *layout = column_layout(table, column);

	if (layout != NULL && layout_equal(layout, layout_default))
		meeting->has_default_column = true;
	else if (layout != NULL)
		meeting->other = (Doubt){InvalidOid, *layout_default, *layout, table, column, false};
	else
		meeting->has_untold_column = true;
}

static void
trace_in(Node *node, List *queries, Meeting *meeting)
{
	List *previous = meeting->queries;

	meeting->queries = queries;
	(void) trace(node, meeting);
	meeting->queries = previous;
}

static void
trace_output(Query *query, AttrNumber column, List *outer_queries, Meeting *meeting)
{
	List *queries = lcons(query, list_copy(outer_queries));
	ListCell *cell;

	check_stack_depth();
	if (query == NULL || query->setOperations == NULL)
	{
		List *output = query == NULL					  ? NIL
					   : query->commandType == CMD_SELECT ? query->targetList
														  : query->returningList;

		trace_in((Node *) get_tle_by_resno(output, column), queries, meeting);
		return;
	}
	foreach (cell, query->rtable)
		trace_output(lfirst_node(RangeTblEntry, cell)->subquery, column, queries, meeting);
}

static void
trace_cte(const RangeTblEntry *entry, AttrNumber column, List *queries, Meeting *meeting)
{
	List *holders = list_copy_tail(queries, (int) entry->ctelevelsup);
	ListCell *cell;

	foreach (cell, holders != NIL ? linitial_node(Query, holders)->cteList : NIL)
	{
		const CommonTableExpr *cte = lfirst(cell);

		if (strcmp(cte->ctename, entry->ctename) == 0)
			trace_output((Query *) cte->ctequery, column, holders, meeting);
	}
}

static void
trace_column(const Var *column, Meeting *meeting)
{
	List *queries = list_copy_tail(meeting->queries, (int) column->varlevelsup);
	List *entries = queries != NIL ? linitial_node(Query, queries)->rtable : NIL;
	const RangeTblEntry *entry = nth_or_null(entries, (int) column->varno - 1);
	int position = column->varattno - 1;
	ListCell *cell;

	if (entry == NULL)
		return;

	/* Go by the kind: Citus keeps numbers of its own in a table's values_lists. */
	if (entry->rtekind == RTE_RELATION)
		meet_column(meeting, entry->relid, column->varattno);
	else if (entry->rtekind == RTE_SUBQUERY)
		trace_output(entry->subquery, column->varattno, queries, meeting);
	else if (entry->rtekind == RTE_CTE)
		trace_cte(entry, column->varattno, queries, meeting);
	else if (entry->rtekind == RTE_FUNCTION)
		trace_in((Node *) entry->functions, queries, meeting);
	else if (entry->rtekind == RTE_JOIN)
		trace_in(nth_or_null(entry->joinaliasvars, position), queries, meeting);
	else if (entry->rtekind == RTE_VALUES)
	{
		foreach (cell, entry->values_lists)
			trace_in(nth_or_null(lfirst(cell), position), queries, meeting);
	}
	else
		trace_in(nth_or_null(compat_grouped_expressions(entry), position), queries, meeting);
}

/* Adds the calls and columns that a value comes from.  No id passes a comparison or a decoder. */
static bool
trace(Node *node, Meeting *meeting)
{
	OwnFunction function =
		node != NULL && IsA(node, FuncExpr) ? own_function(((FuncExpr *) node)->funcid) : OWN_NONE;

	if (node == NULL || is_comparison(node))
		return false;
	if (IsA(node, Query))
		trace_output((Query *) node, 1, meeting->queries, meeting);
	else if (IsA(node, Var) && !list_member_ptr(meeting->traced, node))
	{
		meeting->traced = lappend(meeting->traced, node);
		trace_column((Var *) node, meeting);
	}
	else if (function == OWN_NONE)
		return expression_tree_walker(node, trace, meeting);
	else if (!reads_id(function) && function != OWN_MAKE_SHARD &&
			 assumed_layout((FuncExpr *) node) != NULL)
		meeting->calls = lappend(meeting->calls, node);
	return false;
}

static void
judge(Survey *survey, const Meeting *meeting)
{
	if (meeting->calls != NIL && OidIsValid(meeting->other.table))
	{
		survey->doubt = meeting->other;
		survey->doubt.function = linitial_node(FuncExpr, meeting->calls)->funcid;
	}
	else if (meeting->has_default_column)
		survey->confirmed = list_concat(survey->confirmed, meeting->calls);
}

/* The planner renumbers what an UPDATE assigns, so go by the name. */
static void
survey_assignments(Survey *survey, const Query *query)
{
	Oid table = rt_fetch(query->resultRelation, query->rtable)->relid;
	List *assignments = NIL;
	ListCell *cell;

	foreach (cell, compat_merge_actions(query))
		assignments = list_concat(assignments, ((MergeAction *) lfirst(cell))->targetList);
	assignments = list_concat(assignments, query->targetList);
	if (query->onConflict != NULL)
		assignments = list_concat(assignments, query->onConflict->onConflictSet);
	foreach (cell, assignments)
	{
		TargetEntry *assignment = lfirst(cell);
		Meeting meeting = {.queries = survey->queries};

		(void) trace((Node *) assignment, &meeting);
		if (meeting.calls != NIL && assignment->resname != NULL)
			meet_column(&meeting, table, get_attnum(table, assignment->resname));
		judge(survey, &meeting);
	}
}

static bool
any_changes_rows(List *queries)
{
	ListCell *cell;

	foreach (cell, queries)
		if (changes_rows(lfirst(cell)))
			return true;
	return false;
}

static bool
survey_node(Node *node, Survey *survey)
{
	Meeting meeting = {.queries = survey->queries};

	if (node == NULL)
		return false;
	if (IsA(node, Query))
	{
		survey->queries = lcons(node, list_copy(survey->queries));
		if (((Query *) node)->resultRelation != 0)
			survey_assignments(survey, (Query *) node);
		(void) query_tree_walker((Query *) node, survey_node, survey, QTW_IGNORE_JOINALIASES);
		survey->queries = meeting.queries;
		return false;
	}

	if (is_comparison(node))
		(void) expression_tree_walker(node, trace, &meeting);
	else if (IsA(node, FuncExpr) && assumed_layout((FuncExpr *) node) != NULL)
	{
		OwnFunction function = own_function(((FuncExpr *) node)->funcid);
		OwnCall own;

		survey->calls = lappend(survey->calls, node);
		if (reads_id(function) && own_call_is(node, function, &own))
		{
			Node *id = call_argument(own.call, 0);

			meeting.calls = list_make1(node);
			(void) trace(id, &meeting);
			if (meeting.has_untold_column && any_changes_rows(survey->queries))
				survey->untold = lappend(survey->untold, node);

			/* snowflake_advance(max_id(time)) means that time, whichever layout both assume. */
			if (exprType(node) == VOIDOID && is_own_call(id, OWN_BUILDS_ID) &&
				list_length(meeting.calls) == 2)
				meeting.has_default_column = true;
		}
	}
	judge(survey, &meeting);
	return expression_tree_walker(node, survey_node, survey);
}

/*
 * The planner copies subqueries, and takes them apart before it plans the inner ones.  So a call
 * also counts as confirmed if an equal one was, here or in what *confirmed lists from before.
 */
Doubt
doubt_in_query(Query *query, List *outer_queries, const LayoutsInUse *in_use, List **confirmed)
{
	Survey survey = {.queries = outer_queries, .confirmed = *confirmed};
	ListCell *cell;

	(void) survey_node((Node *) query, &survey);
	*confirmed = survey.confirmed;
	foreach (cell, survey.calls)
	{
		Doubt doubt =
			doubt_of_call(lfirst(cell), in_use, list_member_ptr(survey.untold, lfirst(cell)));

		CHECK_FOR_INTERRUPTS();
		if (!OidIsValid(survey.doubt.function) && OidIsValid(doubt.function) &&
			!list_member_ptr(survey.confirmed, lfirst(cell)) &&
			!list_member(survey.confirmed, lfirst(cell)))
			return doubt;
	}
	return survey.doubt;
}

/* For a call in DDL.  One that builds an id is taken to meet every column of the tables. */
Doubt
doubt_in_command(const FuncExpr *call, List *tables, const LayoutsInUse *in_use)
{
	OwnFunction function = own_function(call->funcid);
	Meeting meeting = {0};
	ListCell *cell;

	foreach (cell, tables)
	{
		Relation table = lfirst(cell);
		RangeTblEntry entry = {.type = T_RangeTblEntry, .relid = RelationGetRelid(table)};
		Query query = {.type = T_Query, .rtable = list_make1(&entry)};

		meeting.traced = NIL;
		if (reads_id(function))
			trace_in(linitial(call->args), list_make1(&query), &meeting);

		/* A new table's DEFAULT may not be visible yet.  The commit will tell. */
		if (reads_id(function) && table->rd_createSubid != InvalidSubTransactionId)
			meeting.has_default_column = true;
		for (int i = 1; function == OWN_BUILDS_ID && i <= RelationGetNumberOfAttributes(table); i++)
			meet_column(&meeting, entry.relid, (AttrNumber) i);
	}
	meeting.other.function = call->funcid;
	if (OidIsValid(meeting.other.table))
		return meeting.other;
	return meeting.has_default_column ? (Doubt){0} : doubt_of_call(call, in_use, false);
}
