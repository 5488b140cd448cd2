/*
 * foreign_polls.c
 *		Refuses to follow a foreign table with settled_id().
 *
 * Its rows are read under another server's snapshot, of which ours says nothing.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "planner/own_calls.h"
#include "safeguards/foreign_polls.h"

static bool
calls_settled_id(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, RestrictInfo))
		return calls_settled_id((Node *) ((RestrictInfo *) node)->clause, NULL);
	return is_own_call(node, OWN_SETTLED_ID) ||
		   expression_tree_walker(node, calls_settled_id, NULL);
}

/* By now the planner has inlined a bound schema's function, and given each partition its quals. */
void
foreign_polls_check(const RelOptInfo *rel, const RangeTblEntry *entry)
{
	if (entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_FOREIGN_TABLE &&
		calls_settled_id((Node *) rel->baserestrictinfo, NULL))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("cannot follow foreign table \"%s\" with settled_id()",
						get_rel_name(entry->relid)),
				 errhint("Poll the server that has the rows, and generate their ids there.")));
}
