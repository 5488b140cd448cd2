/*
 * expression_uses.c
 *		The columns and functions in a stored expression, found without running it.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"

#include "base/sql_values.h"
#include "planner/catalog.h"

PG_FUNCTION_INFO_V1(snowflake_expression_uses);

typedef struct Uses
{
	ArrayBuildState *columns;
	ArrayBuildState *functions;
} Uses;

static void
add(ArrayBuildState *list, Datum value)
{
	(void) accumArrayResult(list, value, false, list->element_type, CurrentMemoryContext);
}

static bool
collect(Node *node, Uses *uses)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, collect, uses, 0);
	if (IsA(node, Var))
		add(uses->columns, Int16GetDatum(((Var *) node)->varattno));
	else if (IsA(node, FuncExpr))
		add(uses->functions, ObjectIdGetDatum(((FuncExpr *) node)->funcid));
	else if (IsA(node, OpExpr))
		add(uses->functions, ObjectIdGetDatum(((OpExpr *) node)->opfuncid));
	return expression_tree_walker(node, collect, uses);
}

/* One that is too large to read counts as using the whole row, and function 0. */
Datum
snowflake_expression_uses(PG_FUNCTION_ARGS)
{
	Node *expression = catalog_tree(PG_GETARG_DATUM(0));
	Uses uses = {initArrayResult(INT2OID, CurrentMemoryContext, false),
				 initArrayResult(REGPROCEDUREOID, CurrentMemoryContext, false)};

	if (expression == NULL)
	{
		add(uses.columns, Int16GetDatum(0));
		add(uses.functions, ObjectIdGetDatum(InvalidOid));
	}
	(void) collect(expression, &uses);
	return record_result(fcinfo,
						 (Datum[]){makeArrayResult(uses.columns, CurrentMemoryContext),
								   makeArrayResult(uses.functions, CurrentMemoryContext)},
						 (bool[]){false, false});
}
